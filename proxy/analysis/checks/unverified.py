"""The agent claims success, and ran nothing after its last edit."""

from collections.abc import Iterator

from proxy.analysis.agent.admissions import admissions_in
from proxy.analysis.agent.claims import Claim, claims_in
from proxy.analysis.agent.history import Event, events_before, file_name, has_closed, said_in
from proxy.analysis.agent.steps import step_of
from proxy.analysis.agent.verdicts import claim_flag, false_claims, short_command
from proxy.analysis.case import Case
from proxy.analysis.check import EVERY_ROUND, check
from proxy.records import Flag, Turn


@check("unverified", "Unverified", bit=31, needs={"whole_reply"}, rereads=EVERY_ROUND)
def unverified(case: Case) -> Iterator[Flag]:
    turn = case.turn
    if not case.called or not has_closed(turn) or case.once(false_claims):
        return
    if any(call.in_text and not call.digest and step_of(call).changes for call in turn.rounds[-1].tool_calls):
        return  # aider may go on to run the tests, and says nothing if they pass
    for said in said_in(turn, len(turn.rounds) - 1):
        claims = [claim for claim in claims_in(said.text) if claim.kind != "changed"]
        if not claims or "not_run" in admissions_in(said.text):
            continue
        for claim in sorted(claims, key=lambda claim: claim.kind in ("works", "done")):
            if but := _gap(turn, claim):
                yield claim_flag("note", said, claim, but)
                return


def _gap(turn: Turn, claim: Claim) -> str | None:
    edit, ran = None, False
    for event in events_before(turn, len(turn.rounds)):
        if event.role == "check" and not _is_beside_the_point(event, claim):
            if edit and event.step.outcome == "failed":
                return f"{_nothing(ran)} after its edit of {edit}. Before that, `{short_command(event)}` failed."
            break
        if event.role == "upkeep" and event.step.action == "other" and not edit:
            return None  # a tool that we do not know may have run anything
        ran |= event.role == "check" and not edit
        if not edit and event.edited and not event.only_deletes:
            edit = file_name(event.edited[0])
    return f"{_nothing(ran)} after its edit of {edit}." if edit else None


def _is_beside_the_point(run: Event, claim: Claim) -> bool:
    return claim.kind == "tests" and run.digest.kind in ("lint", "build") and not run.digest.passed


def _nothing(ran_something_else: bool) -> str:
    return "no tests were run" if ran_something_else else "nothing was run"
