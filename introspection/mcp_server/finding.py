"""Which turn a caller means. Another agent's turn is treated exactly like one that does not exist."""

import re

from sqlite_utils import Database

from proxy.errors import UserError
from proxy.records import Turn
from proxy.store.read.feed import ids_starting_with, last_finished_ids, latest_turns
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import load_turn

_RECENT = 10
# Some clients have the model write a call into its answer, which makes a waiting turn look complete.
_WRITTEN_CALL = r"""(?:<tool_name>|<function=|"(?:name|tool)"\s*:\s*"|<invoke name=")\s*[\w.:/-]{0,80}"""


def named_turn(db: Database, typed: str, agent: str | None) -> Turn:
    """By its id, or the start of it."""
    ids = ids_starting_with(db, TurnFilter(agent=agent, kind="all", origin="all"), typed)
    if len(ids) > 1 and ids[0] != typed:
        raise UserError(f"several turns start with {typed[:80]!r}; give more of the id")
    if not ids or (turn := load_turn(db, ids[0], context=False)) is None:
        raise UserError(f"no turn has the id {typed[:80]!r}")
    return turn


def calling_turn(db: Database, tool: str, agent: str | None) -> Turn | None:
    """The turn that waits for `tool`. MCP does not say who calls, but the record does."""
    waiting = latest_turns(db, TurnFilter(agent=agent, status="awaiting_tools"), _RECENT)
    candidates = waiting + latest_turns(db, TurnFilter(agent=agent), 1)
    return next((turn for turn in reversed(candidates) if _ends_in_call(turn, tool)), None)


def last_finished(db: Database, agent: str | None, conversation: str | None) -> Turn | None:
    places = [(agent, conversation)]
    if conversation is None and (caller := calling_turn(db, "introspect", agent)):
        places = [(caller.agent, caller.conversation), (caller.agent, None)]
    for name, thread in places:
        for turn_id in last_finished_ids(db, TurnFilter(agent=name, conversation=thread)):
            turn = load_turn(db, turn_id, context=False)
            if turn and not _ends_in_call(turn, "introspect"):
                return turn
    return None


def _ends_in_call(turn: Turn, tool: str) -> bool:
    return any(
        any(tool in call.name for call in last.tool_calls) or re.search(_WRITTEN_CALL + tool, last.answer)
        for last in turn.rounds[-1:]
    )
