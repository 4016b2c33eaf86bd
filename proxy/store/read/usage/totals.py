"""Tokens, speeds and the split of time for a filter, with what could have been saved."""

from collections import Counter, defaultdict
from typing import Literal, get_args

from sqlite_utils import Database

from proxy.analysis.time_split import PARTS
from proxy.records import AssistKind, Json
from proxy.store.database import transaction
from proxy.store.read.filters import Selection, TurnFilter
from proxy.store.read.totals.periods import by_period, selected
from proxy.store.read.totals.stats import KEYS
from proxy.store.read.usage.waste import waste_in, with_costs
from proxy.store.read.usage.wording import ranked_causes, summary

UsageGrouping = Literal["day", "model", "agent"]
_COUNTS = {
    "turns": "c.number = 0",
    "requests": "1",
    "prompt_tokens": "prompt_tokens",
    "cached_tokens": "cached_tokens",
    "completion_tokens": "completion_tokens",
}
# A ratio takes only the requests of which both of its sides are known.
_READ = "cached_tokens < prompt_tokens AND prompt_s > 0"
_WROTE = "completion_tokens > 1 AND thinking_s + answer_s > 0"
_SUMS = {
    **{name: f"total({sql})" for name, sql in _COUNTS.items()},
    **{name: f"total({name})" for name in PARTS},
    "counted": "total(prompt_tokens) FILTER (WHERE cached_tokens IS NOT NULL)",
    "read": f"total(prompt_tokens - cached_tokens) FILTER (WHERE {_READ})",
    "read_s": f"total(prompt_s) FILTER (WHERE {_READ})",
    "wrote": f"total(completion_tokens) FILTER (WHERE {_WROTE})",
    "wrote_s": f"total(thinking_s + answer_s) FILTER (WHERE {_WROTE})",
}


def usage(db: Database, wanted: TurnFilter, by: UsageGrouping) -> Json:
    selection = _selection(wanted)
    columns = f"{KEYS[by]}, inferred, min(t.seq), max(t.seq), {', '.join(_SUMS.values())}"
    with transaction(db, "DEFERRED"):
        rows = by_period(db, with_costs(selection), selected, columns, "GROUP BY 1, 2")
        wastes = waste_in(db, selection, KEYS[by])
        causes = ranked_causes(db, wastes)
    whole, inferred, groups = Counter[str](), set[str](), defaultdict[str, Counter[str]](Counter)
    for key, bits, _, _, *values in rows:
        sums = dict(zip(_SUMS, values, strict=True))
        inferred.update(name for bit, name in enumerate(PARTS) if bits >> bit & 1 and sums[name])
        whole.update(sums)
        groups[key].update(sums)
    avoidable = defaultdict[str, float](float)
    for waste in wastes:
        avoidable[waste.group] += waste.seconds
    listed = [{"key": key} | _figures(sums, avoidable[key]) for key, sums in groups.items()]
    totals = _figures(whole, sum(avoidable.values()))
    totals["avoidable_prompt_s"] = round(sum(waste.prompt_s for waste in wastes), 3)
    seqs = [seq for row in rows for seq in row[2:4]]
    return {
        "summary": summary(totals, causes, min(seqs), max(seqs)) if seqs else "No recorded turn matches.",
        **totals,
        "parts": [{"name": name, "label": label, "inferred": name in inferred} for name, label in PARTS.items()],
        "causes": causes,
        "by": by,
        "groups": sorted(listed, key=lambda group: group["key" if by == "day" else "total_s"], reverse=True),
    }


def _selection(wanted: TurnFilter) -> Selection:
    """Background requests take time like any other, so they are left out only if asked."""
    selection = wanted.model_copy(update={"kind": wanted.kind or "all"}).select()
    if wanted.origin != "all":
        return selection
    # The time of these is in their parents' too.
    children = ", ".join(f"'{origin}'" for origin in ("choice", *get_args(AssistKind)))
    return selection._replace(sql=f"{selection.sql} AND t.origin NOT IN ({children})")


def _figures(sums: Counter[str], avoidable_s: float) -> Json:
    def ratio(top: str, bottom: str, digits: int) -> float | None:
        return round(sums[top] / sums[bottom], digits) if sums[bottom] else None

    return {
        **{name: int(sums[name]) for name in _COUNTS},
        "cache_hit_rate": ratio("cached_tokens", "counted", 4),
        "prompt_tokens_per_s": ratio("read", "read_s", 1),
        "completion_tokens_per_s": ratio("wrote", "wrote_s", 1),
        "total_s": round(sum(sums[name] for name in PARTS), 3),
        **{name: round(sums[name], 3) for name in PARTS},
        "avoidable_s": round(avoidable_s, 3),
    }
