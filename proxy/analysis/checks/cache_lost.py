"""The server read again what it had already seen."""

from collections.abc import Iterator

from proxy.analysis.cache.causes import in_words
from proxy.analysis.case import Case, round_flag
from proxy.analysis.check import EVERY_ROUND, check
from proxy.records import Flag


@check("cache_lost", "Cache lost", bit=33, rereads=EVERY_ROUND)
def cache_lost(case: Case) -> Iterator[Flag]:
    """One note for a turn, on the round that lost most."""
    losses = [(number, round_.cache_loss) for number, round_ in case.new_rounds if round_.cache_loss]
    if losses:
        number, worst = max(losses, key=lambda each: each[1].seconds)
        total = sum(loss.seconds for _, loss in losses)
        in_all = f" In all, {len(losses)} rounds lost {total:.1f} s." if len(losses) > 1 else ""
        yield round_flag("note", in_words(worst) + in_all, number, worst.line)
