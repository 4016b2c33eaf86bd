"""How the recorded replies scored under another file of the model, for a terminal."""

import json
from collections.abc import Iterator

from introspection.replay.params import ReplayParams
from introspection.replay.rescoring.result import Choice, Parting

_PLACES = 5
_BEFORE = 60


def cost_lines(params: ReplayParams, rounds: int) -> Iterator[str]:
    change, most = params.change, rounds * params.score_tokens
    if most and (change.model or change.upstream) and change.system is None:
        yield f"Another file of the same model also scores the recorded replies, by writing up to {most:,} tokens."


def parting_lines(parting: Parting) -> Iterator[str]:
    if parting.replies:
        yield f"Token by token: {parting.words}"
    yield from parting.notes
    yield from (each.words for each in parting.not_scored)
    if parting.places:
        yield "Where they part most:"
    for place in parting.places[:_PLACES]:
        where = f"after {_quoted(place.before[-_BEFORE:])}" if place.before else "at the start"
        yield f"  {place.turn[:8]}  {where}"
        yield f"    A: {_choice(place.a_top)}   B: {_choice(place.b_top)}"


def _quoted(text: str) -> str:
    """Spaces and line ends are what many tokens differ in."""
    return json.dumps(text, ensure_ascii=False)


def _choice(choice: Choice) -> str:
    known = (("A", choice.a_probability), ("B", choice.b_probability))
    shares = ", ".join(f"{_percent(share)} in {side}" for side, share in known if share is not None)
    return f"{_quoted(choice.text) if choice.text else 'the end'} ({shares})"


def _percent(share: float) -> str:
    return "<1%" if share < 0.005 else ">99%" if share >= 0.995 else f"{share:.0%}"
