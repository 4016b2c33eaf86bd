"""What asking for probabilities costs a server."""

from collections.abc import Sequence
from statistics import mean, stdev

from introspection.doctor.findings import Finding
from introspection.doctor.trial import NoAnswerError, RefusedError, Trial

_CHECK = "cost of probabilities"
_PAIRS, _STUDENTS_T = 5, 2.776  # for a 95% interval from five differences
_TOKENS, _FEWEST_TOKENS = 24, 8
_WORTH_A_FIX = 0.1


async def probability_cost(trial: Trial) -> Finding:
    times: dict[bool, list[float]] = {False: [], True: []}
    try:
        for pair in range(_PAIRS):
            # Taking turns at going first keeps a drift in the machine's load out of the difference.
            for asking in (False, True) if pair % 2 else (True, False):
                times[asking].append(await _ms_a_token(trial, asking))
    except (NoAnswerError, RefusedError) as error:
        return Finding(_CHECK, "untested", str(error))
    return compare(times[False], times[True])


async def _ms_a_token(trial: Trial, asking: bool) -> float:
    """From the first token on, so that reading the prompt does not count."""
    fields = trial.probability_fields if asking else {}
    arrivals = (await trial.chat("Count from 1 to 100 in words.", _TOKENS, fields)).arrivals
    if len(arrivals) < _FEWEST_TOKENS or arrivals[0] == arrivals[-1]:
        raise NoAnswerError("The reply came in too few pieces to be timed.")
    return (arrivals[-1] - arrivals[0]) / (len(arrivals) - 1) * 1000


def compare(plain: Sequence[float], asking: Sequence[float]) -> Finding:
    differences = [b - a for a, b in zip(plain, asking, strict=True)]
    cost, margin = mean(differences), _STUDENTS_T * stdev(differences) / _PAIRS**0.5
    figures = f"{cost:+.1f} ± {margin:.1f} ms on {mean(plain):.1f} ms a token, over {_PAIRS} pairs of short replies"
    if abs(cost) <= margin:
        return Finding(_CHECK, "ok", f"Within noise: {figures}.")
    share = cost / mean(plain)
    fix = "For speed in place of confidence, run `thinktap config set thoughts.token_probs false`."
    return Finding(_CHECK, "ok", f"{share:+.0%}: {figures}.", fix if share >= _WORTH_A_FIX else "")
