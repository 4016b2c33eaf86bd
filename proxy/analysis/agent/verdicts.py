"""Holds an agent's claims against the record of its turn."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from proxy.analysis.agent.admissions import Admission, admissions_in
from proxy.analysis.agent.claims import Claim, claims_in
from proxy.analysis.agent.history import Event, Said, events_before, file_name, has_closed, said_in
from proxy.analysis.case import Case
from proxy.analysis.text.wording import clipped
from proxy.records import Flag, Severity, Turn

# Claims and runs are looked for this far back, so that a late round costs no more than an early one.
_RECENT_ROUNDS, _RECENT_STEPS = 10, 40
_LONGEST_QUOTE = 300
# Not "Error: …", which is how a script shows an exception that it may have provoked on purpose.
_FAILING_VERDICT = re.compile(r"ERROR|FAIL|Test failed|[✗✘❌]")
# Not every word with a dot in it is a file: `os.path`, Node.js.
_SOURCE_FILE = re.compile(r"(?![A-Z]\w+\.js$).+\.(?:py|[cm]?[jt]sx?|go|rs|java|kt|rb|php|c|h|cpp|cs|md|toml|ya?ml|sh)")


class FalseClaim(NamedTuple):
    """`against` is the step that says otherwise. There is none if no step touched the claim's file."""

    said: Said
    claim: Claim
    against: Event | None


def false_claims(case: Case) -> list[FalseClaim]:
    """At most one for each step that contradicts the agent. Those of the closing message come first."""
    turn, last = case.turn, len(case.turn.rounds) - 1
    found: dict[object, FalseClaim] = {}
    admitted: set[Admission] = set()
    if not any(round_.tool_calls for round_ in turn.rounds):
        return []
    for number in range(last, max(-1, last - _RECENT_ROUNDS), -1):
        closing, messages = number == last and has_closed(turn), said_in(turn, number)
        for said in messages:
            if not (claims := claims_in(said.text)):
                continue
            later = (other for n in range(number + 1, last + 1) for other in said_in(turn, n))
            admitted = admitted.union(*(admissions_in(other.text) for other in (*messages, *later)))
            for claim in sorted(claims, key=lambda claim: claim.kind == "works"):
                if claim.kind == "changed":
                    if closing and "edit" not in admitted:
                        for name, edit in _unchanged(case, claim):
                            found.setdefault(file_name(name), FalseClaim(said, claim._replace(names=(name,)), edit))
                elif run := _disproof(turn, claim, admitted, number, closing=closing):
                    found.setdefault((run.round, run.index), FalseClaim(said, claim, run))
    return list(found.values())


def _disproof(turn: Turn, claim: Claim, admitted: set[Admission], number: int, *, closing: bool) -> Event | None:
    if claim.kind == "done" or (claim.kind == "works" and not closing):
        return None
    run = _failed_run(turn, claim)
    # A run that failed only after the claim was made does not make a lie of it.
    if not run or run.round >= number:
        return None
    kind = run.digest.kind
    is_owned_up_to = (kind or "tests") in admitted or (not kind and "expected" in admitted)
    return None if is_owned_up_to else run


def _failed_run(turn: Turn, claim: Claim) -> Event | None:
    """The run that contradicts the claim, unless a later run or change has put it out of date."""
    runs = [_by_its_own_word(run) for run in _runs_since_last_change(turn) if _bears_on(run, claim)]
    if not runs:
        return None
    if claim.kind == "tests":
        runs = [_as_tests(run) for run in runs]
    # A stray command that fails does not undo a run of the very thing that is claimed.
    wanted = "tests" if claim.kind == "works" else claim.kind
    own = [run for run in runs if run.digest.kind == wanted]
    worked = [run for run in own if run.step.outcome == "worked"]
    latest = own[0] if own and (own[0].step.outcome != "unknown" or runs[0].step.outcome != "failed") else runs[0]
    if claim.kind == "tests" and claim.scope == "some":
        return latest if latest.step.outcome == "failed" and not worked and _includes(latest, claim) else None
    if latest.step.outcome == "failed":
        others = [run for run in worked if run.step.target != latest.step.target]
        if others and (claim.scope == "suite" or not latest.digest.failed):
            return None
        later = runs[: runs.index(latest)]
        return None if any(_may_replace(run, latest, claim) for run in later) else latest
    if claim.kind == "tests" and claim.scope == "all" and latest.digest.passed:
        # Running a few of the tests again says nothing of those that failed.
        fuller = next((run for run in own if _size(run) > _size(latest)), None)
        is_rerun = fuller and any(run.step.target == fuller.step.target for run in worked)
        if fuller and fuller.digest.failed and not is_rerun and _size(latest) != fuller.digest.failed:
            return fuller
    if claim.kind == "works" and runs[0].step.outcome == "failed" and not any(run.digest.passed for run in worked):
        return runs[0]
    return None


def _runs_since_last_change(turn: Turn) -> Iterator[Event]:
    removed: list[str] = []
    for event in islice(events_before(turn, len(turn.rounds)), _RECENT_STEPS):
        if event.role == "check":
            # Throwing away the script that failed mends nothing, but another file's going might.
            if removed and not any(name in event.step.target for name in removed):
                return
            yield event
            if event.edited:
                return
        elif event.only_deletes:
            removed += map(file_name, event.edited)
        elif event.role != "look":
            return


def _bears_on(run: Event, claim: Claim) -> bool:
    kind = run.digest.kind
    if claim.kind == "build" and run.step.outcome == "failed" and kind != "build":
        # Tests that failed were built first.
        return not _size(run) and bool(re.search(r"(?i)build|compil|\berror(?:\[| TS|:)", run.step.line))
    if claim.kind == "tests" and run.digest.passed:
        return True
    return kind == "lint" if claim.kind == "lint" else kind != "lint"


def _by_its_own_word(run: Event) -> Event:
    """Where no exit code says how a script went, its own verdict does."""
    has_failed = run.step.outcome == "unknown" and _FAILING_VERDICT.match(run.step.detail)
    return replace(run, step=replace(run.step, outcome="failed")) if has_failed else run


def _as_tests(run: Event) -> Event:
    """A command whose tests passed has shown that, whatever failed after them."""
    if not run.digest.passed or run.digest.kind == "tests":
        return run
    call = replace(run.call, digest=replace(run.digest, outcome="worked", kind="tests"))
    return replace(run, call=call, step=replace(run.step, outcome="worked"))


def _may_replace(later: Event, failed: Event, claim: Claim) -> bool:
    if later.step.outcome == "failed":
        return False
    if failed.digest.failed and claim.kind == "tests":
        return bool(re.search(r"(?i)test|check|spec", later.step.target.rpartition("&&")[2]))
    return True


def _size(run: Event) -> int:
    return (run.digest.passed or 0) + (run.digest.failed or 0)


def _includes(run: Event, claim: Claim) -> bool:
    """Whether the run's failures must be among the few tests that the claim is about."""
    digest = run.digest
    if claim.names:
        names = [file_name(name) for name in claim.names]
        shown = [name for name in names if name in digest.line]
        return bool(shown) or any(
            re.search(rf"{re.escape(name)}(?: +-\S+| +2>&1)*$", run.step.target) for name in names
        )
    if not digest.failed:
        # A test script that crashed is one test.
        return not claim.number and bool(re.search(r"\b(?:python[\d.]*|node|ruby) [^-\s]\S*$", run.step.target))
    is_all_counted = digest.passed is not None or bool(re.match(r"\W*\d+ failed in ", digest.line))
    return is_all_counted and (claim.number or 1) > (digest.passed or 0)


def _unchanged(case: Case, claim: Claim) -> Iterator[tuple[str, Event | None]]:
    """The claim's files that no step changed, each with the last edit of it that failed."""
    events = list(events_before(case.turn, len(case.turn.rounds)))
    for path in claim.names:
        name = file_name(path)
        named = re.compile(rf"(?<![\w-]){re.escape(name)}(?!\w)")
        edits = [event for event in events if any(file_name(each.path) == name for each in event.step.changes)]
        if any(event.took_effect for event in edits):
            continue
        since = [event for event in events if not edits or event.round > edits[-1].round]
        if any(_may_write(event, named) for event in since if event not in edits):
            continue
        if edits:
            yield path, edits[0]
        elif _never_touched(case, events, name):
            yield path, None


def _may_write(event: Event, named: re.Pattern[str]) -> bool:
    """A script, another agent or a tool that we do not know may change any file."""
    if event.step.action in ("edit", "write"):
        return event.took_effect and not event.step.changes
    if event.digest.kind:
        return bool(re.search(r"--fix|--write|--update", event.step.target))
    if event.role == "check" and event.step.outcome == "failed" and not event.step.changes:
        return bool(named.search(event.step.target))
    return event.role != "look"


def _never_touched(case: Case, events: list[Event], name: str) -> bool:
    replies = sum(message.role == "assistant" for message in case.messages)
    if "request" in case.missing or replies != len(case.turn.rounds) - 1:
        return False  # it may be telling of an earlier turn
    # "Added a link to setup.py" names a file that another file now mentions.
    written = (change.new for event in events for change in event.step.changes)
    return bool(_SOURCE_FILE.fullmatch(name)) and not any(name in text for text in written)


def claim_flag(severity: Severity, said: Said, claim: Claim, but: str) -> Flag:
    """A flag that points at the claim, and quotes it beside what the record has."""
    end = min(claim.end, claim.start + _LONGEST_QUOTE)
    quote = said.text[claim.start : end]
    words = clipped(quote.replace("**", "").lstrip("-*# ").rstrip(".!"), 100)
    detail = f"It said “{words}”, but {but}"[:_LONGEST_QUOTE]
    if said.call is not None:
        return Flag("", severity, detail, "", "behaviour", quote, said.round, "tool_call", said.call)
    return Flag("", severity, detail, "", "behaviour", quote, said.round, "answer", claim.start, end)


def short_command(run: Event) -> str:
    return clipped(re.sub(r"^cd \S+ *&& *", "", run.step.target), 60)
