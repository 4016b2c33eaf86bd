"""Ends what the last proxy left in mid-request. Its clients went with it."""

from sqlite_utils import Database

from proxy.received import STOPPED
from proxy.store import search
from proxy.store.database import count_change
from proxy.store.write.turns import update_row

# A turn whose last calls were all thinktap's to answer has no result to expect from a client.
_IN_OUR_OWN_LOOP = """SELECT seq FROM turns t WHERE status = 'awaiting_tools' AND origin = 'client' AND (
    SELECT min(coalesce(json_extract(call.value, '$.proxied'), 0)) FROM rounds r, json_each(r.tool_calls) call
    WHERE r.seq = t.seq AND r.number = t.round_count - 1)"""
# Without a stream, a client gets nothing until a request ends, and only a call for the client ends one early.
# Ollama streams unless it is told not to.
_HAS_HAD_TEXT = """SELECT 1 FROM rounds r, json_each(r.tool_calls) call WHERE r.seq = ?
    AND (NOT json_extract(call.value, '$.proxied')
         OR (r.number = 0 AND coalesce(json_extract(r.settings, '$.stream'), r.api = 'ollama_chat')))"""


def settle_left_over(db: Database) -> None:
    db.execute("UPDATE turns SET receipt = 'tainted' WHERE receipt = 'pending'")
    for (seq,) in db.execute(_IN_OUR_OWN_LOOP).fetchall():
        change = count_change(db)
        search.unindex(db, seq)
        update_row(db, "turns", seq, {"status": "interrupted", "unindexed": False, "changed": change, "ended": change})
        got = {} if db.execute(_HAS_HAD_TEXT, [seq]).fetchone() else {"delivered": ""}
        update_row(db, "details", seq, got | {"undelivered": STOPPED})
        search.index(db, seq)
