"""Says in words whose fault the failures are, as far as the counts allow."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from introspection.tooltest.verdicts import Attempt, Verdict, is_worse, rate_of
from proxy.statistics import wilson

_ADVICE: dict[Verdict, str] = {
    "wrong tool": "Offer fewer tools, or make their descriptions more distinct.",
    "bad arguments": "Simpler schemas may help.",
    "written as text": "tools.rescue turns the well-formed ones into calls.",
    "thought only": "Try it with thinking switched off.",
    "just talked": "Try a model that was trained to call tools.",
}
# Failures are put down to something only if their rate is surely above this.
_RARE = 0.05


@dataclass(frozen=True)
class Diagnosis:
    """`cause` is none, unclear, model, template, transport, server or limit, or the name of a layer."""

    cause: str
    text: str


def diagnose(streamed: Sequence[Attempt], blocking: Sequence[Attempt], shown: bool | None) -> Diagnosis:
    """`shown` is whether the template puts the tools into the prompt, if that is known."""
    rates = {"streamed": rate_of(streamed), "blocking": rate_of(blocking)}
    for worse, better in (("streamed", "blocking"), ("blocking", "streamed")):
        if is_worse(rates[worse], rates[better], comparisons=2):
            return Diagnosis(
                "transport",
                f"The transport: the same requests work {rates[better]} {better} and {rates[worse]} {worse}."
                f" The server mishandles {worse} calls. Update it, or have the client send {better} requests.",
            )
    found = cause_of([*streamed, *blocking], shown)
    if rates["streamed"].ok == rates["blocking"].ok:
        return found
    return Diagnosis(found.cause, f"{found.text} The gap between streamed and blocking may be chance.")


def cause_of(attempts: Sequence[Attempt], shown: bool | None) -> Diagnosis:
    rate, failed = rate_of(attempts), [attempt for attempt in attempts if attempt.verdict != "ok"]
    if not failed:
        return Diagnosis("none", f"Tool calling works here: {rate}.")
    verdict, count = Counter(attempt.verdict for attempt in failed).most_common(1)[0]
    share = f"{count} of {len(failed)} failures"
    parsed = any(attempt.verdict in ("ok", "wrong tool", "bad arguments") for attempt in attempts)
    if verdict == "error":
        error = next(attempt.detail for attempt in failed if attempt.verdict == "error")
        if any(words in error.lower() for words in ("jinja", "template", "support tools")):
            return Diagnosis("template", f"The template: the server cannot use tools with it, and says: {error}")
        return Diagnosis("server", f"The server: {share} were errors, which say nothing of the model. One: {error}")
    if shown is False and not parsed:
        return Diagnosis(
            "template",
            "The template: it leaves the tools out of the prompt, so the model never sees them."
            " Start the server with a chat template that supports tools.",
        )
    if len(failed) < 3 or not _surely_above(_RARE, len(failed), len(attempts)):
        return Diagnosis("unclear", f"{rate} worked. The failures are too few to name a cause; raise --repeats.")
    if 2 * (cut_off := sum(attempt.cut_off for attempt in failed)) > len(failed):
        return Diagnosis(
            "limit", f"The token limit: {cut_off} of {len(failed)} failures ran out of tokens. Raise --max-tokens."
        )
    if verdict == "written as text" and not parsed and _surely_above(0.5, count, len(failed)):
        return Diagnosis(
            "template",
            f"The template: in {share} the model wrote a call, and the server never recognised one. The template"
            f" expects another format than the model writes. Use the model's own; {_ADVICE[verdict]}",
        )
    habit = f"{rate} worked, and {share} were '{verdict}'."
    if not parsed and not shown:
        unknown = "No call came through, and this server does not show its prompt."
        return Diagnosis("unclear", f"The model or the template: {habit} {unknown}")
    cleared = "The server does recognise its calls." if parsed else "The template does show it the tools."
    return Diagnosis("model", f"The model: {habit} {cleared} {_ADVICE[verdict]}")


def _surely_above(share: float, count: int, total: int) -> bool:
    interval = wilson(count, total)
    return interval is not None and interval[0] > share
