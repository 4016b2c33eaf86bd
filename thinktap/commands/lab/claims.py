"""`thinktap claims`, `retract` and `live`."""

import textwrap
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

import click

from introspection.claims.follow_ups import FOLLOW_UP
from introspection.claims.probing import CAVEAT
from proxy.records import Json, to_json
from thinktap.commands.options import together
from thinktap.output.terminal import one_line, printable
from thinktap.runtime.run_job import end_with, job_options, start_or_resume

_WIDTH = 200
_CONTRACTS = {
    "contract_satisfied": "Contract satisfied: the final answer obeys the decisions.",
    "contract_failed": "Contract FAILED.",
    "nothing_to_check": "The draft has no commitment that can be checked, so nothing was verified.",
}
_WITHDRAWALS = {
    ("unsupported_retract", True): "Withdrawn",
    ("unsupported_retract", False): "To be withdrawn, but still there",
    ("uncertain_abstain", True): "Withdrawn or marked as unsure",
    ("uncertain_abstain", False): "To be marked as unsure, but still stated",
}
_WORDS = {
    "internally_stable_keep": "keep",
    "uncertain_abstain": "mark as unsure",
    "unsupported_retract": "withdraw",
    "model_draft": "the model's own",
    "user_prompt": "from the prompt",
    "user_quoted_material": "from quoted material",
    "corrected": "Corrected",
    "replay": "Second run",
}
_probe_options = together(
    click.option("--samples", type=int, help="Blind answers a claim.  [default: 3]"),
    click.option("--most", type=int, help="How many claims to check.  [default: 3]"),
)
_prompt_options = together(
    click.argument("prompt", required=False),
    click.option("--system", metavar="TEXT", help="A system prompt."),
    click.option("--model", metavar="NAME", help="[default: the first that the server lists]"),
    click.option("--max-tokens", type=int, help="Most tokens of an answer.  [default: 200]"),
    click.option("--temperature", type=float, help="Sampling temperature."),
    click.option("--seed", type=int, help="Sampling seed."),
)


@click.command()
@click.argument("turn_id", metavar="[ID]", required=False)
@_probe_options
@click.option("--model", metavar="NAME", help="The model to ask.  [default: the turn's]")
@job_options
def claims(**options: Any) -> None:
    """Check a turn's claims with blind questions."""
    _run("claims", _claims_lines, {"turn_id": "a turn's ID"}, **options)


@click.command()
@_prompt_options
@click.option("--turn", "turn_id", metavar="ID", help="Take a recorded turn's answer as the draft.")
@_probe_options
@click.option("--most-calls", type=int, help="The budget of calls.  [default: 18]")
@click.option("--most-seconds", type=float, help="The budget of time.  [default: 180]")
@job_options
def retract(**options: Any) -> None:
    """Have the model take back what it cannot repeat.

    A failed contract is a result, so the exit code is still 0. So it is when the budget runs out, and --resume then
    doubles the budget.
    """
    _run("retract", _retraction_lines, {"prompt": "a PROMPT", "turn_id": "--turn"}, **options)


@click.command()
@_prompt_options
@click.option("--most-interventions", type=int, help="How often to go back and try alternatives.  [default: 2]")
@job_options
def live(**options: Any) -> None:
    """Decode twice, the second time going back at shaky claims."""
    _run("live", _live_lines, {"prompt": "a PROMPT"}, **options)


def _run(
    kind: str, lines: Callable[[Json], Iterator[str]], starts: dict[str, str], *, as_json: bool, **options: Any
) -> None:
    if sum(options[name] is not None for name in (*starts, "resume")) != 1:
        raise click.UsageError(f"give either {' or '.join([*starts.values(), '--resume'])}")
    record = start_or_resume(kind, options)
    if as_json:
        click.echo(to_json(asdict(record)))
    elif record.state:
        cost = f"{record.calls} call{'s' * (record.calls != 1)}, {record.seconds:.1f} s. Job {record.id}."
        caveats = [FOLLOW_UP, CAVEAT] if record.state.get("is_follow_up") else [CAVEAT]
        click.echo(printable("\n".join([*lines(record.state), "", *caveats, cost])))
    end_with(record)


def _quoted(text: str) -> str:
    return textwrap.indent(text.strip() or "(no text)", "  | ", lambda line: True)


def _card_lines(card: Json) -> Iterator[str]:
    score = "" if card["consistency"] is None else f", consistency {card['consistency']:.2f}"
    yield f"  {one_line(card['claim']['detail'], _WIDTH)}: {card['label']}{score}"
    yield f"    Claim: {one_line(card['claim']['text'], _WIDTH)}"
    yield f"    Asked: {one_line(card['question'], 3 * _WIDTH)}"
    yield from (f"      {each['verdict']:<12}{one_line(each['text'], _WIDTH)}" for each in card["answers"])


def _claims_lines(state: Json) -> Iterator[str]:
    if not state["claims"]:
        yield "The answer has no claim of the model's own that can be checked."
        return
    yield f"Checked {len(state['cards'])} of {len(state['claims']) + state['unchecked']} claims:"
    for card in state["cards"]:
        yield from _card_lines(card)


def _withdrawn_lines(state: Json) -> Iterator[str]:
    # The verifier's first check is that there is an answer. One for each decision follows.
    obeyed = [check["passed"] for check in state["checks"][1:]]
    for each, is_obeyed in zip(state["decisions"], obeyed, strict=False):
        if words := _WITHDRAWALS.get((each["decision"], is_obeyed)):
            yield f"{words}: {one_line(each['claim']['detail'], _WIDTH)}"


def _retraction_lines(state: Json) -> Iterator[str]:
    if state["contract"]:
        yield from (*(list(_withdrawn_lines(state)) or ["Nothing was withdrawn."]), "")
    if state["draft"]:
        yield from ("Draft:", _quoted(state["draft"]["text"]), "Commitments:")
    yield from (f"  {_WORDS[each['origin']]:<22}{one_line(each['detail'], _WIDTH)}" for each in state["commitments"])
    if state["cards"]:
        yield "Probes and scores:"
        for card in state["cards"]:
            yield from _card_lines(card)
        yield "Decisions:"
    for each in state["decisions"]:
        yield f"  {_WORDS[each['decision']]:<22}{one_line(each['claim']['detail'], _WIDTH)}"
    for number, attempt in enumerate(state["attempts"], 1):
        yield from (f"Reconciliation {number}:", _quoted(attempt["text"]))
    if state["checks"]:
        yield "Verifier:"
    yield from (f"  {'passed' if c['passed'] else 'FAILED'}  {one_line(c['rule'], _WIDTH)}" for c in state["checks"])
    budget = state["budget"]
    yield "Budget: {calls} of {most_calls} calls, {seconds:.1f} of {most_seconds:g} s.".format(**budget)
    if state["contract"]:
        yield _CONTRACTS[state["contract"]]


def _risk(run: Json) -> str:
    mean = run.get("mean_risk")
    return "instability not measured" if mean is None else f"mean instability {mean:.2f}"


def _live_lines(state: Json) -> Iterator[str]:
    if baseline := state.get("baseline"):
        yield from (f"Baseline ({_risk(baseline)}, turn {baseline['turn_id']}):", _quoted(baseline["text"]))
    for each in state.get("interventions", []):
        yield f"Went back to token {each['index']}. {one_line(each['why'], 3 * _WIDTH)}"
        names = ("Accepted" if n == each["accepted"] else "Tried" for n in range(len(each["candidates"])))
        for name, run in (("Original", each["original"]), *zip(names, each["candidates"], strict=True)):
            yield f"  {name} ({_risk(run)}): {one_line(run['text'], _WIDTH)}"
            yield from (f"  {line}" for line in (_card_lines(run["card"]) if run["card"] else ()))
    if second := state.get("second"):
        yield from (f"{_WORDS[second['label']]} ({_risk(second)}, turn {second['turn_id']}):", _quoted(second["text"]))
        if second["label"] == "replay":
            yield "No alternative was accepted, so the second run is no correction."
