"""`/report`: turns as one printable page that needs nothing else."""

from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from aiohttp import web
from sqlite_utils import Database

from introspection.mcp_server.wording import work_lines
from proxy.analysis.agent.summary.build import is_agents_work, summarise
from proxy.analysis.checks.registry import FLAG_LABELS
from proxy.analysis.risk.headline import claim_lines, headline_fields
from proxy.received import call_remarks, received, round_outcomes
from proxy.records import WHY_NO_PROBS, Round, Turn
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import count_turns, each_turn
from viewer.context import SITE, given
from viewer.reports.render import Page, render_page
from viewer.reports.shades import LEGEND, Prose, Run, pieces_of, shaded_runs
from viewer.wording import explain, with_plain_failures

routes = web.RouteTableDef()
MOST_TURNS = 200
_FILTER_NAMES = {"q": "search", "prompt_hash": "system prompt", "parent_id": "made from", "measured": "has confidence"}


class ReportFilter(TurnFilter):
    markdown: bool = False


class Report(NamedTuple):
    page: Page
    shown: int
    # Empty unless turns were left out.
    notice: str

    @property
    def html(self) -> str:
        return self.page.html


@routes.get("/report")
async def get_report(request: web.Request) -> web.Response:
    # A link may have picked up other parameters, such as utm_source.
    known = {name: value for name, value in given(request).items() if name in ReportFilter.model_fields}
    query = ReportFilter.model_validate(known)
    wanted = TurnFilter(**query.model_dump(exclude={"markdown"}))
    report = await request.app[SITE].readers.run(build_report, wanted, query.markdown)
    return report.page.response()


def build_report(db: Database, wanted: TurnFilter, markdown: bool = False) -> Report:
    """An empty filter stands for the starred turns. With `markdown`, text is rendered instead of shaded."""
    starred = TurnFilter(starred=True)
    wanted = starred if wanted == TurnFilter() else wanted
    total = count_turns(db, wanted)
    shown, notice = min(total, MOST_TURNS), ""
    if total > shown:
        notice = (
            f"Only the oldest {shown} of {total:,} matching turns are in this report. "
            "For the others, narrow the filter, for example with since and until."
        )
    values = {
        "turns": map(with_plain_failures, islice(each_turn(db, wanted, context=False), shown)),
        "shown": shown,
        "notice": notice,
        "filters": {} if wanted == starred else _filters_in_words(wanted),
        "explain": explain,
        "is_shaded": not markdown,
        "runs": _runs,
        "work_of": _work_of,
        "headline_fields": headline_fields,
        "claim_lines": claim_lines,
        "received": received,
        "round_outcomes": round_outcomes,
        "call_remarks": call_remarks,
        "legend": LEGEND,
        "why_no_probs": WHY_NO_PROBS,
    }
    sheets, scripts = ["static/pages/report/page.css"], ["static/pages/report/main.js"]
    return Report(render_page("thinktap-report", "report.html", values, sheets=sheets, scripts=scripts), shown, notice)


def _filters_in_words(wanted: TurnFilter) -> dict[str, object]:
    given = wanted.model_dump(mode="json", exclude_defaults=True)
    for name in given.keys() & {"flag", "warning", "status", "second_look", "origin"}:
        given[name] = FLAG_LABELS.get(given[name], given[name].replace("_", " "))
    for name in given.keys() & {"since", "until"}:
        given[name] = f"{getattr(wanted, name).astimezone():%Y-%m-%d at %H:%M %Z}"
    return {_FILTER_NAMES.get(name, name.replace("_", " ")): value for name, value in given.items()}


def _work_of(turn: Turn) -> list[str]:
    """Without its warnings, which are explained among the flags."""
    return work_lines(replace(summarise([turn]), findings=[]), 20) if is_agents_work(turn) else []


def _runs(round_: Round, part: Prose) -> list[Run]:
    """Empty if nothing in the part was measured."""
    pieces = pieces_of(round_, part)
    return shaded_runs(pieces) if any(chance is not None for _, chance in pieces) else []
