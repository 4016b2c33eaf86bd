"""The cause of lost caches that costs the most time, if that is more than a trifle and has a fix."""

from sqlite_utils import Database

from proxy.analysis.cache.causes import CAUSES, FIXES
from proxy.analysis.checks.registry import flag_bits
from proxy.store.read.filters import Selection
from proxy.store.read.overview.item import Item, brief
from proxy.store.read.overview.period import Period
from proxy.store.read.usage.waste import Waste, lost_caches, with_costs
from proxy.store.read.usage.wording import duration, ranked_causes

# A changing line costs time at every request until it goes, so a little is enough. Other causes come and go.
_LINE_S, _LINE_SHARE = 3, 0.02
_OTHER_S, _OTHER_REQUESTS = 60, 3
_CAUSES = {str(kind): text for kind, text in CAUSES.items() if FIXES[kind]}


def lost_time(db: Database, period: Period, total_s: float) -> list[Item]:
    recent = period.turns
    for waste in sorted(
        lost_caches(db, period.among("costs", "cause IS NOT NULL"), "''"), key=lambda waste: -waste.seconds
    ):
        if _matters(waste, total_s) and _stands(db, recent, waste):
            (cause,) = ranked_causes(db, [waste])
            agent, cost = brief(waste.agent, 40) or "a client", duration(waste.seconds)
            text = f"Rereading {agent}'s prompts cost {cost}: {_CAUSES[waste.kind]}."
            if waste.kind == "system_line":
                text = f"A changing line in {agent}'s system prompt cost {cost} of rereading."
            key, found = f"{waste.kind} {waste.agent}", {"agent": waste.agent}
            return [Item(key, "time", text, cause["fix"], cause["line"], cause["turn_id"], waste.seq, filter=found)]
    return []


def _matters(waste: Waste, total_s: float) -> bool:
    if waste.kind == "system_line":
        return waste.seconds >= min(_OTHER_S, max(_LINE_S, _LINE_SHARE * total_s))
    return waste.kind in _CAUSES and waste.seconds >= _OTHER_S and waste.requests >= _OTHER_REQUESTS


def _stands(db: Database, recent: Selection, waste: Waste) -> bool:
    """The cost counts every turn, as the usage page does, but one of them must be neither rated nor dismissed."""
    query = f"""SELECT 1 {with_costs(recent).sql} AND cause = ? AND t.agent = ? AND ? IN ('', line) AND t.seq <= ?
                AND t.rating IS NULL AND NOT t.dismissed & {flag_bits(["cache_lost"])} ORDER BY t.seq DESC LIMIT 1"""
    return bool(db.execute(query, [*recent.values, waste.kind, waste.agent, waste.pattern, waste.seq]).fetchall())
