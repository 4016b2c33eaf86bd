"""One key for all the versions of a system prompt that differ only in a clock or a stamp."""

from hashlib import sha256
from threading import Lock

from cachetools import LRUCache, cached
from sqlite_utils import Database

from proxy.analysis.text.stamps import masked
from proxy.records import Api, Context, Round, Turn
from proxy.store.contexts import ContextKeys, ContextLoader
from proxy.wire.stored_request import stored_request


# Most clients send the same prompt again and again, and masking is a hundred times slower than hashing.
@cached(LRUCache(1024), key=lambda system: sha256(system.encode()).digest(), lock=Lock())
def prompt_key(system: str) -> str | None:
    """None for a prompt without stamps, which its `prompt_hash` names well enough."""
    text = masked(system)
    return None if text == system else sha256(text.encode()).hexdigest()[:12]


def key_of(turn: Turn) -> str | None:
    if turn.prompt_key or not (turn.prompt_hash and turn.rounds):
        return turn.prompt_key
    return prompt_key(_system_in(turn.rounds[0].context, turn.rounds[0].api))


def stored_system(db: Database, seq: int) -> str:
    """Empty if it was not kept."""
    row = db.execute("SELECT api, system, tools FROM rounds WHERE seq = ? AND number = 0", [seq]).fetchone()
    return _system_in(ContextLoader(db).load(ContextKeys(row[1], row[2])), row[0]) if row else ""


def _system_in(context: Context | None, api: Api) -> str:
    request = context and context.system and stored_request(Round(api=api, context=Context(context.system)))
    return request.system if request else ""
