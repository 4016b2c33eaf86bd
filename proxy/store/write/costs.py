"""A round's row in `costs`, which is narrow so that totals are quick."""

from proxy.analysis.time_split import PARTS, split_time
from proxy.records import Json, Round, TimeSplit


def cost_columns(round_: Round) -> Json:
    time, loss, usage = round_.time or split_time(round_) or TimeSplit(), round_.cache_loss, round_.usage
    return {name: getattr(time, name) for name in PARTS} | {
        "inferred": sum(1 << bit for bit, name in enumerate(PARTS) if name in time.inferred),
        "prompt_tokens": usage.prompt_tokens,
        "cached_tokens": usage.cached_tokens,
        "completion_tokens": usage.completion_tokens,
        "cause": loss and loss.cause,
        "line": loss and loss.pattern,
        "lost_tokens": loss and loss.tokens,
        "lost_s": loss and loss.seconds,
    }
