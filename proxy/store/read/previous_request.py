"""Finds the request whose prompt a server should still have had in its cache, and what it ran since."""

from sqlite_utils import Database

from proxy.analysis.cache.loss import Other, Previous
from proxy.records import Turn
from proxy.store.database import transaction
from proxy.store.read.turns import load_round

_LATEST_TURNS = 200
_ENDED_AT = "seq / 1000.0 + coalesce(duration_s, 0)"
_RAN_HERE = "turns JOIN details USING (seq) WHERE upstream = :upstream AND round_count"
_IS_RECENT = f"seq IN (SELECT seq FROM turns ORDER BY seq DESC LIMIT {_LATEST_TURNS})"
_LATEST = f"""SELECT id, seq, round_count - 1, {_ENDED_AT} FROM {_RAN_HERE} AND model = :model AND origin = 'client'
    AND (kind = 'background') = (:kind = 'background') AND {_ENDED_AT} <= :sent_at + 0.5 AND {{}}
    AND EXISTS (SELECT 1 FROM costs WHERE costs.seq = turns.seq AND (prompt_tokens OR thinking_s OR answer_s))
    ORDER BY id = :id DESC, seq DESC LIMIT 1"""
# A sub-request begins as its turn's prompt does, and a request that failed at once held no slot.
_BETWEEN = f"""SELECT agent, model, kind FROM {_RAN_HERE} AND {_IS_RECENT} AND id NOT IN (:id, :previous)
    AND coalesce(parent_id, '') NOT IN (:id, :previous) AND status != 'error'
    AND {_ENDED_AT} > :ended_at AND seq / 1000.0 < :sent_at ORDER BY seq DESC"""


def previous_request(db: Database, turn: Turn, sent_at: float) -> Previous | None:
    """`sent_at` is when the turn's newest request was sent, in Unix seconds."""
    values = {name: getattr(turn, name) for name in ("id", "agent", "conversation", "model", "kind", "upstream")}
    values["sent_at"] = sent_at
    with transaction(db, "DEFERRED"):
        linked = db.execute(_LATEST.format("conversation = :conversation"), values).fetchone()
        row = linked or db.execute(_LATEST.format(f"agent = :agent AND {_IS_RECENT}"), values).fetchone()
        if not row or not (round_ := load_round(db, row[1], row[2])):
            return None
        others = db.execute(_BETWEEN, values | {"previous": row[0], "ended_at": row[3]})
        return Previous(row[0], round_, bool(linked), row[3], [Other(*other) for other in others])
