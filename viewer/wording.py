"""How flags and failures read on every page: a turn's own, the monitor and the report."""

import re
from dataclasses import replace
from typing import NamedTuple

from proxy.records import Flag, Json, Turn
from proxy.upstream.http_client import BROKE_OFF

# Earlier releases stored the HTTP library's own words for a reply that broke off. A limit may have cut them short.
_RAW_FAILURE = re.compile(r"Response payload is not completed(?:: <\w+Error[^>]*>?(?:\. \w+Error\([^)]*\))?)?")


class Explanation(NamedTuple):
    label: str
    sentence: str
    # The evidence, unless the sentence already quotes it.
    quote: str
    # What the reader should know about it, apart from its place and whether it was dismissed.
    caveat: str


def explain(flag: Flag) -> Explanation:
    is_bare = flag.code == "ungrounded" and flag.detail == flag.evidence
    return Explanation(
        flag.label or flag.code.replace("_", " ").capitalize(),
        f"{flag.detail} has no source" if is_bare else plainly(flag.detail),
        "" if flag.evidence.removesuffix(".") in flag.detail else flag.evidence,
        "by its own account" if flag.basis == "account" else "",
    )


def explanations(flags: list[Flag]) -> list[Json]:
    return [explain(flag)._asdict() for flag in flags]


def plainly(failure: str) -> str:
    return _RAW_FAILURE.sub(BROKE_OFF, failure)


def with_plain_failures(turn: Turn) -> Turn:
    """A copy to show. The record keeps what it was given."""
    return replace(
        turn,
        rounds=[replace(each, error=plainly(each.error)) if each.error else each for each in turn.rounds],
        flags=[replace(flag, detail=plainly(flag.detail)) for flag in turn.flags],
        assists=[replace(assist, summary=plainly(assist.summary)) for assist in turn.assists],
        undelivered=turn.undelivered and plainly(turn.undelivered),
    )
