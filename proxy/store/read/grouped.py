"""The list of turns by conversation. Each conversation stands once, where its first turn in the order would."""

from collections.abc import Collection
from typing import NamedTuple

from sqlite_utils import Database

from proxy.records import Json
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import Order, cursor_key, list_turns, order_keys, summaries
from proxy.store.search import search_terms

_FOLDED, _UNFOLDED = 3, 100
_TITLE_LENGTH = 200


class GroupedPage(NamedTuple):
    turns: list[Json]
    next: str | None
    terms: list[str]
    # By name: its title and size, and how many of its matching turns are not among `turns`.
    conversations: dict[str, Json]


class _Entry(NamedTuple):
    key: tuple[int, ...]
    id: str
    conversation: str
    flagged: bool


def list_grouped(
    db: Database,
    wanted: TurnFilter,
    limit: int,
    cursor: str | None = None,
    order: Order = "newest",
    shown: Collection[str] = (),
    unfolded: Collection[str] = (),
) -> GroupedPage:
    """`limit` conversations. Each has a few turns, or many if one of them is in `unfolded`, and any in `shown`."""
    if wanted.conversation or order == "oldest":
        return GroupedPage(*list_turns(db, wanted, limit, cursor, order), {})
    leaders = _leaders(db, wanted, order, cursor, limit + 1)
    following = ":".join(map(str, leaders[limit - 1].key)) if len(leaders) > limit else None
    leaders = leaders[:limit]
    about = {each.conversation: _about(db, each.conversation) for each in leaders if each.conversation}
    members = _members(db, wanted, order, list(about))
    seqs: list[int] = []
    for leader in leaders:
        group = members.get(leader.conversation, [leader])
        if any(each.id in unfolded for each in group):
            first = group[:_UNFOLDED]
        else:  # A turn is not worth reading just because its neighbour is.
            first = group[:1] + [each for each in group[1:_FOLDED] if order != "worth" or each.flagged]
        visible = {each.id for each in first}.union(shown)
        seqs += [each.key[-1] for each in group if each.id in visible]
        if leader.conversation:
            hidden = [each.flagged for each in group if each.id not in visible]
            about[leader.conversation] |= {"hidden": len(hidden), "hidden_flagged": sum(hidden)}
    terms = search_terms(wanted.q)
    return GroupedPage(summaries(db, seqs, terms), following, terms, about)


def _leaders(db: Database, wanted: TurnFilter, order: Order, cursor: str | None, count: int) -> list[_Entry]:
    """Reads from the very top, since only that tells which conversations the earlier pages had."""
    sql, values, seq = wanted.select()
    keys = order_keys(order, seq)
    last = tuple(cursor_key(cursor, keys)) if cursor else None
    named = ", ".join(f"{key} AS key{number}" for number, key in enumerate(keys))
    ordering = ", ".join(f"key{number} DESC" for number in range(len(keys)))
    # The inner query can sort on an index alone, which holds no conversation.
    query = f"""SELECT ranked.*, id, conversation FROM (SELECT {named} {sql} ORDER BY {ordering} LIMIT ?) ranked
                CROSS JOIN turns ON turns.seq = key{len(keys) - 1} ORDER BY {ordering}"""
    depth = 20 * count
    while True:
        rows = db.execute(query, [*values, depth]).fetchall()
        leaders: dict[str, _Entry] = {}
        for *key, turn_id, name in rows:
            if (name or turn_id) not in leaders:
                leaders[name or turn_id] = _Entry(tuple(key), turn_id, name, False)
        found = [each for each in leaders.values() if last is None or each.key < last]
        if len(found) >= count or len(rows) < depth:
            return found[:count]
        depth *= 8


def _members(db: Database, wanted: TurnFilter, order: Order, names: list[str]) -> dict[str, list[_Entry]]:
    sql, values, seq = wanted.select()
    among = f"conversation IN ({', '.join('?' * len(names))})"
    sql, values = f"{sql} AND t.{among}", [*values, *names]
    if seq != "t.seq":  # A search starts from its own index, which knows no conversations, but does know a range.
        span = db.execute(f"SELECT min(seq), max(seq) FROM turns WHERE {among}", names).fetchone()
        # The plus makes it a test on each hit before the join, not a lookup in that index for each turn.
        sql += f" AND {seq} BETWEEN ? AND ? AND +{seq} IN (SELECT seq FROM turns WHERE {among})"
        values += [*span, *names]
    query = f"SELECT {', '.join(order_keys(order, seq))}, t.id, t.conversation, t.warnings != 0 {sql}"
    groups: dict[str, list[_Entry]] = {}
    for *key, turn_id, name, flagged in sorted(db.execute(query, values), reverse=True):
        groups.setdefault(name, []).append(_Entry(tuple(key), turn_id, name, flagged))
    return groups


def _about(db: Database, name: str) -> Json:
    sql, values, _ = TurnFilter(conversation=name).select()
    size, first = db.execute(f"SELECT count(*), min(t.seq) {sql}", values).fetchone()
    title = db.execute("SELECT substr(user_text, 1, ?) FROM details WHERE seq = ?", [_TITLE_LENGTH, first]).fetchone()
    return {"title": title[0] if title else "", "turns": size}
