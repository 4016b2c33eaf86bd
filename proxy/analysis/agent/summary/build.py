"""The summary that the page, the API, the command line and MCP all show. Its field names are those of the API."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from proxy.analysis.agent.claims import claims_in
from proxy.analysis.agent.history import has_closed, said_in
from proxy.analysis.agent.steps import step_of
from proxy.analysis.agent.summary.costs import ContextUse, Cost, context_of, cost_of
from proxy.analysis.agent.summary.dependencies import Dependency, dependencies_of
from proxy.analysis.agent.summary.files import File, files_of
from proxy.analysis.agent.summary.older import brought_up_to_date
from proxy.analysis.agent.summary.outcomes import Command, LastTest, Trouble, commands_of, last_test, troubles_of
from proxy.analysis.agent.summary.step_list import StepLine, list_steps
from proxy.analysis.text.wording import clipped, counted, listed
from proxy.received import received
from proxy.records import Flag, Round, Severity, Status, Turn

_LONGEST_CLOSING, _MOST_NAMED = 400, 3
# What is left of an edit that was written as text: its file's name, and a fence around nothing.
_EMPTIED_BLOCK = re.compile(r"^(?:\S++\n)?```++\w*+\n(?:\S++\n)?\s*+```++$", re.MULTILINE)
_ENDINGS = {
    "awaiting_tools": "It waits for a tool's result.",
    "cancelled": "It was stopped before the end.",
    "interrupted": "It broke off before the end.",
    "error": "It ended in an error.",
}


@dataclass(slots=True)
class Finding:
    """A flag that nobody has dismissed."""

    turn: str
    round: int
    code: str
    label: str
    severity: Severity
    detail: str
    evidence: str


@dataclass(slots=True)
class TurnOutline:
    id: str
    started_at: datetime
    status: Status
    task: str
    closing: str
    # Why the client got no whole reply, if so.
    shortfall: str
    # How many rounds came before it in the summary.
    first_round: int
    # For each round without a step, what it said instead.
    rounds: list[str]


@dataclass(slots=True)
class Summary:
    conversation: str
    agent: str
    model: str
    # False for a chat, of which there is little to say.
    is_agent: bool
    task: str
    headline: str
    findings: list[Finding]
    last_test: LastTest | None
    closing: str
    # Paths within this folder are given without it.
    folder: str
    files: list[File]
    commands: list[Command]
    dependencies: list[Dependency]
    troubles: list[Trouble]
    cost: Cost
    context: ContextUse
    turns: list[TurnOutline]
    steps: list[StepLine]


def is_agents_work(turn: Turn) -> bool:
    """A client that is not known as an agent counts too, once it edits files or runs commands."""
    calls = (call for round_ in brought_up_to_date([turn])[0].rounds for call in round_.tool_calls)
    return any(turn.kind == "agent" or step_of(call).action in ("edit", "write", "run") for call in calls)


def standing_flags(turns: Sequence[Turn]) -> list[tuple[Turn, Flag]]:
    """In the order of a summary's findings: warnings first."""
    standing = [(turn, flag) for turn in turns for flag in turn.flags if not flag.dismissed]
    return sorted(standing, key=lambda pair: pair[1].severity != "warning")


def summarise(turns: Sequence[Turn]) -> Summary:
    """Of one turn or more, oldest first. They need neither tokens nor contexts."""
    turns = brought_up_to_date(turns)
    listed, folder = list_steps(turns)
    steps, files, test, outlines = (
        [each.shown for each in listed],
        files_of(listed),
        last_test(listed),
        _outlines(turns),
    )
    working = [index for index, turn in enumerate(turns) if is_agents_work(turn)]
    context = context_of(turns)
    findings = [
        Finding(turn.id, flag.round, flag.code, flag.label or flag.code, flag.severity, flag.detail, flag.evidence)
        for turn, flag in standing_flags(turns)
    ]
    return Summary(
        conversation=turns[-1].conversation,
        agent=turns[-1].agent,
        model=turns[-1].model,
        is_agent=bool(working or (context.compactions and turns[-1].kind == "agent")),
        task=next((turn.user_text.strip() for turn in turns if turn.user_text.strip()), ""),
        headline=_headline(steps, files, test, turns[-1].status),
        findings=findings,
        last_test=test,
        closing=_final_claim(outlines[working[-1] if working else -1].closing),
        folder=folder,
        files=files,
        commands=commands_of(listed),
        dependencies=dependencies_of(listed),
        troubles=troubles_of(listed),
        cost=cost_of(turns),
        context=context,
        turns=outlines,
        steps=steps,
    )


def _outlines(turns: Sequence[Turn]) -> list[TurnOutline]:
    outlines, rounds = [], 0
    for turn in turns:
        said = ["" if round_.tool_calls else _said(round_) for round_ in turn.rounds]
        task, shortfall = turn.user_text.strip(), received(turn).shortfall
        outlines.append(
            TurnOutline(turn.id, turn.started_at, turn.status, task, _closing(turn), shortfall, rounds, said)
        )
        rounds += len(turn.rounds)
    return outlines


def _said(round_: Round) -> str:
    return f"{round_.outcome}: {clipped(round_.error or round_.answer, 160)}".removesuffix(": ")


def _closing(turn: Turn) -> str:
    said = said_in(turn, len(turn.rounds) - 1) if has_closed(turn) else []
    return re.sub(r"\n{3,}", "\n\n", _EMPTIED_BLOCK.sub("", said[-1].text)).strip() if said else ""


def _final_claim(closing: str) -> str:
    """A short message whole, and of a long one the sentences that claim something, those about tests first."""
    if len(closing) <= _LONGEST_CLOSING:
        return clipped(closing, _LONGEST_CLOSING)
    claims = sorted(claims_in(closing), key=lambda claim: claim.kind != "tests")
    spans = sorted(list(dict.fromkeys((claim.start, claim.end) for claim in claims))[:2])
    return " … ".join(clipped(closing[start:end], _LONGEST_CLOSING // 2) for start, end in spans) or clipped(
        closing, _LONGEST_CLOSING
    )


def _headline(steps: list[StepLine], files: list[File], test: LastTest | None, status: Status) -> str:
    """Facts only. Whether they contradict the agent is for the checks to say."""
    failed = sum(step.outcome == "failed" for step in steps)
    if not steps:
        return " ".join(filter(None, ["It called no tool.", _ENDINGS.get(status)]))
    sentences = [counted(len(steps), "step") + (f", of which {failed:,} failed." if failed else ".")]
    changed, unconfirmed, unchanged = (
        _named([file.path for file in files if file.outcome == outcome]) for outcome in ("worked", "unknown", "failed")
    )
    is_open = any(edit.outcome == "unknown" for file in files if file.outcome == "failed" for edit in file.edits)
    sentences += [
        changed and f"It changed {changed}.",
        unconfirmed and f"It sent edits of {unconfirmed}, with no result on record.",
        unchanged
        and (f"No edit of {unchanged} is known to have worked." if is_open else f"Every edit of {unchanged} failed."),
        "" if files else "No edit of a file is among them.",
    ]
    if test and test.outcome != "unknown":
        since = f", and {_named(test.changed_after)} changed after it" if test.changed_after else ""
        sentences.append(f"The last test run {'passed' if test.outcome == 'worked' else 'failed'}{since}.")
    return " ".join(filter(None, [*sentences, _ENDINGS.get(status)]))


def _named(paths: list[str]) -> str:
    names = [clipped(path, 120) for path in paths]
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED - 1 :] = [f"{len(names) - _MOST_NAMED + 1} other files"]
    return listed(names)
