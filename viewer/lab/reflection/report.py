"""A reflection loop with its views: for the page, and as a report."""

import asyncio
from pathlib import Path
from typing import Any

from aiohttp import web

from introspection.reflection.loop import Loop, load_loop
from introspection.reflection.views import Views, total, views_of
from proxy.records import Json
from viewer.context import SITE, given, json_response
from viewer.lab.reflection.figures import Chart, charts_of
from viewer.reports.render import Page, ReportQuery, file_name, render_page, templates

_ENDINGS = {
    "converged": "Converged after {}.",
    "cycle": "Found a cycle after {}.",
    "limit": "Reached its limit of {}.",
    "cancelled": "Stopped after {}.",
    "error": "Failed after {}.",
}
_ABOUT_THE_LAST = {
    "settled": "The last answer had settled.",
    "refining": "The last answer was still being reworded.",
    "exploring": "The last answer was still changing.",
}


async def get_loop(request: web.Request) -> web.Response:
    loop = await request.app[SITE].readers.run(load_loop, request.match_info["id"])
    return json_response(await asyncio.to_thread(_for_the_page, loop))


async def get_report(request: web.Request) -> web.Response:
    query = ReportQuery.model_validate(given(request))
    loop = await request.app[SITE].readers.run(load_loop, request.match_info["id"])
    return await (await asyncio.to_thread(_report, loop)).download(query.format)


def write_report(loop: Loop, target: Path, browser: str | None = None) -> Path:
    """`target` is a .html or .pdf file, or a folder, in which the file is named after the question."""
    return _report(loop).write(target, browser)


def _for_the_page(loop: Loop) -> Json:
    views = views_of(loop)
    parts: Any = templates().get_template("reflect_parts.html").module
    iterations = [str(parts.iteration(step, turn, False)) for step, turn in zip(views.steps, loop.turns, strict=True)]
    return {
        "id": loop.job.id,
        "question": _question(loop),
        "stopped": loop.stopped,
        "views": views,
        "charts": _charts(loop, views),
        "html": {"summary": str(parts.summary(_facts(loop, views), _verdict(loop, views))), "iterations": iterations},
    }


def _report(loop: Loop) -> Page:
    views = views_of(loop)
    answers = [(number, turn.answer) for number, turn in enumerate(loop.turns, 1) if turn.answer.strip()]
    ends = [("First answer", *answers[0])] if len(answers) > 1 else []
    values = {
        "question": _question(loop),
        "verdict": _verdict(loop, views),
        "facts": _facts(loop, views),
        "answers": ends + [("Last answer", *last) for last in answers[-1:]],
        "charts": _charts(loop, views),
        "steps": list(zip(views.steps, loop.turns, strict=True)),
    }
    name, sheets = (
        file_name("reflection", _question(loop)),
        ["templates/lab_report.css", "static/pages/reflect/loop.css"],
    )
    return render_page(name, "reflect_report.html", values, sheets=sheets, has_figures=True)


def _question(loop: Loop) -> str:
    return str(loop.job.state["question"] or loop.job.title)


def _charts(loop: Loop, views: Views) -> list[Chart]:
    return charts_of(views, loop.job.state["threshold"]) if views.steps else []


def _verdict(loop: Loop, views: Views) -> str:
    count = len(views.steps)
    ending = _ENDINGS.get(loop.stopped or "", "Running, with {} so far.").format(
        f"{count} iteration{'s' * (count != 1)}"
    )
    if loop.stopped == "cycle":
        earlier, later = loop.job.state["cycle"]
        return f"{ending} Iteration {later} came back to iteration {earlier}."
    phase = views.steps[-1].phase if count and loop.stopped == "limit" else None
    return f"{ending} {_ABOUT_THE_LAST[phase]}" if phase else ending


def _facts(loop: Loop, views: Views) -> list[tuple[str, str]]:
    """Those that are known."""
    state, steps = loop.job.state, views.steps
    if not steps:
        return []
    drift = views.similarities[0][-1] if len(steps) > 1 else None
    prompt, output = total([step.use.prompt for step in steps]), total([step.use.output for step in steps])
    times = [step.use.seconds for step in steps]
    facts = {
        "Model": state["model"] or loop.turns[-1].model,
        "Template": state["template"],
        "Compared": "answers" if state["compare"] == "answer" else "reasoning and answers",
        "First against last": None if drift is None else f"{drift:.2f} similar",
        "Tokens": None if prompt is None or output is None else f"{prompt:,} prompt, {output:,} output",
        "Time": None if None in times else f"{sum(filter(None, times)):.1f} s",
    }
    return [(name, value) for name, value in facts.items() if value]
