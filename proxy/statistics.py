"""How far a measured share can be trusted."""

import math
from collections.abc import Sequence
from typing import Any

# How many standard errors a 95% interval reaches each way, in a large sample.
Z = 1.959964


def wilson(count: int, total: int) -> tuple[float, float] | None:
    """The 95% Wilson interval, which holds up for small counts and for shares near 0 or 1."""
    if not total:
        return None
    share, weight = count / total, Z**2 / total
    centre = (share + weight / 2) / (1 + weight)
    margin = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return round(max(0.0, centre - margin), 4), round(min(1.0, centre + margin), 4)


def share_of(outcomes: Sequence[bool]) -> dict[str, Any]:
    count, total = sum(outcomes), len(outcomes)
    return {"count": count, "of": total, "share": count / total if total else None, "interval": wilson(count, total)}
