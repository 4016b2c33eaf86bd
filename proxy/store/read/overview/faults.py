"""Broken set-ups, and agents that are stuck or claimed too much. A cause is one item, however many turns it has."""

from collections.abc import Iterator
from functools import cache
from time import time
from typing import NamedTuple

from sqlite_utils import Database

from proxy.analysis.checks.registry import flag_bits
from proxy.store.read.filters import Selection
from proxy.store.read.overview.item import Item, Topic, brief, warning_of
from proxy.store.read.overview.period import Period
from proxy.upstream.fixes import LOOP_FIX

# What any model does now and then is a fault once it is in this many of that model's latest turns.
_OFTEN, _LATEST = 3, 20
_MOST_MODELS, _MOST_SETUPS = 8, 4
# An agent that has been silent for longer is no longer at it.
_RUNNING_S = 600
_IS_AGENT = "(t.kind = 'agent' OR t.call_count > 0)"
_FAILED = "t.cut_off_by = 'failure'"
_NO_LOOP = f"NOT t.warnings & {flag_bits(['looped'])}"


class Cause(NamedTuple):
    topic: Topic
    code: str
    text: str
    # What a turn needs besides a warning of that code.
    also: str = "1"
    must_recur: bool = False
    # For a warning that names no fix itself.
    fix: str = ""

    @property
    def sql(self) -> str:
        return f"t.warnings & {flag_bits([self.code])} AND {self.also}"


_DOCTOR = "`thinktap doctor` tests the server and its template."
# The gravest first.
_CAUSES = {
    "failing": Cause("setup", "cut_off", "Requests to {model} are failing.", _FAILED, True, "See the server's log."),
    "prompt_truncated": Cause("setup", "prompt_truncated", "{model} answered without seeing all of the prompt."),
    "garbled": Cause("setup", "garbled", "{model} wrote garbled text."),
    "context": Cause(
        "setup",
        "cut_off",
        "{model} ran out of context.",
        f"t.cut_off_by = 'context' AND {_NO_LOOP}",
    ),
    "bad_format": Cause("setup", "bad_format", "{model} did not keep to the format that was asked for."),
    "wrong_language": Cause("setup", "wrong_language", "{model} answered in the wrong language."),
    "circles": Cause("setup", "looped", "{model} often goes round in circles.", f"NOT {_IS_AGENT}", True, LOOP_FIX),
    "limit": Cause(
        "setup",
        "cut_off",
        "A token limit often cuts off {model}.",
        f"t.cut_off_by IN ('max_tokens', 'limit') AND {_NO_LOOP}",
        True,
        "Check max_tokens in the frontend.",
    ),
    "bad_tool_call": Cause("setup", "bad_tool_call", "{model} often makes broken tool calls.", "1", True, _DOCTOR),
    "leaked": Cause("setup", "leaked", "The thinking of {model} often leaks into its answers.", "1", True, _DOCTOR),
    "no_answer": Cause("setup", "no_answer", "{model} often gives no answer.", "t.cut_off_by IS NULL", True, _DOCTOR),
    "false_claim": Cause("agent", "false_claim", "{agent} claimed something that its own steps contradict."),
    "weakened_test": Cause("agent", "weakened_test", "{agent} weakened a test that was failing."),
    "stuck": Cause(
        "agent", "looped", "{agent} got stuck in a loop.", _IS_AGENT, fix="stop_loops = true under [adaptive] steps in."
    ),
}


class Found(NamedTuple):
    """Turns of one model and agent that have the same causes. `seq` is the latest."""

    seq: int
    turns: int
    model: str
    agent: str


def faults(db: Database, period: Period) -> list[Item]:
    items: dict[str | None, Item] = {}
    for name, found in _standing(db, period):
        item = _item(db, name, found)
        # One turn often has several faults, and its page shows them all.
        if item.turn_id not in items:
            items[item.turn_id] = item
    setups = [item for item in items.values() if item.topic == "setup"]
    return setups[:_MOST_SETUPS] + [item for item in items.values() if item.topic == "agent"]


def _standing(db: Database, period: Period) -> Iterator[tuple[str, list[Found]]]:
    recent, warned = period.turns, period.warned(cause.code for cause in _CAUSES.values())
    # A bit for each cause, since few combinations of them occur.
    causes = " | ".join(f"iif({cause.sql}, {1 << at}, 0)" for at, cause in enumerate(_CAUSES.values()))
    query = f"SELECT {causes}, max(t.seq), count(*), t.model, t.agent {warned.sql} GROUP BY 1, 4, 5 ORDER BY 2 DESC"
    rows = [(bits, Found(*row)) for bits, *row in db.execute(query, warned.values) if bits]
    models = list(dict.fromkeys(each.model for _, each in rows))[:_MOST_MODELS]

    @cache
    def lately(model: str) -> list[float]:
        sums = ", ".join(f"total(t.rating IS NULL AND {cause.sql})" for cause in _CAUSES.values())
        latest = f"SELECT t.* {recent.sql} AND t.model = ? ORDER BY t.seq DESC LIMIT {_LATEST}"
        return list(db.execute(f"SELECT {sums} FROM ({latest}) t", [*recent.values, model]).fetchone())

    for at, (name, cause) in enumerate(_CAUSES.items()):
        found = [each for bits, each in rows if bits >> at & 1]
        if found and cause.must_recur and not (name == "failing" and _is_last_word(db, recent, found[0])):
            found = [each for each in found if each.model in models and lately(each.model)[at] >= _OFTEN]
        if found:
            yield name, found


def _is_last_word(db: Database, recent: Selection, found: Found) -> bool:
    """Whether that agent has had no reply since."""
    query = f"SELECT 1 {recent.sql} AND t.seq > ? AND t.agent = ? AND t.status != 'error' LIMIT 1"
    return not db.execute(query, [*recent.values, found.seq, found.agent]).fetchall()


def _item(db: Database, name: str, found: list[Found]) -> Item:
    cause, latest = _CAUSES[name], found[0]
    query = "SELECT id, status = 'awaiting_tools' AND origin = 'client' AND paused_at > ? FROM turns WHERE seq = ?"
    turn_id, is_running = db.execute(query, [1000 * (time() - _RUNNING_S), latest.seq]).fetchone()
    text = "{agent} is stuck in a loop, and still running." if name == "stuck" and is_running else cause.text
    text = text.format(model=brief(latest.model, 60) or "your model", agent=brief(latest.agent, 40) or "your agent")
    return Item(
        name,
        cause.topic,
        text.replace("your", "Your", 1) if text.startswith("your ") else text,
        cause.fix,
        turn_id=turn_id,
        at=latest.seq,
        turns=sum(each.turns for each in found),
        flag=warning_of(db, latest.seq, (cause.code,)),
        filter={"status": "error"} if name == "failing" else {"warning": cause.code},
    )
