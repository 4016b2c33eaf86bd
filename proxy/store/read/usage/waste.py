"""The time that could have been saved, by cause.

No second has two causes. A background request counts whole, and as nothing else. Of other requests, a lost cache is a
part of the reading, unused tools count only where the cache was not lost, and loops are a part of the writing.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import orjson
from sqlite_utils import Database

from proxy.analysis.checks.registry import flag_bits
from proxy.records import Flag, to_json
from proxy.store.read.filters import Selection, TurnFilter
from proxy.store.read.tool_usage import TURNS_PER_AGENT, stored_tools
from proxy.store.read.totals.periods import by_period, selected

_BYTES_PER_TOKEN = 4
_FOREGROUND = "t.kind != 'background'"


class Waste(NamedTuple):
    """What one cause cost in one group of turns. `seq` is the latest of them."""

    kind: str
    agent: str
    group: str
    seq: int
    requests: int
    seconds: float
    # The part of `seconds` that went on reading prompts.
    prompt_s: float = 0
    # The line that changes, without the part that does.
    pattern: str = ""
    tools: tuple[str, ...] = ()


def with_costs(selection: Selection, more: str = "") -> Selection:
    """The selection with each round's costs as `c`, and `more` tables."""
    joined = f" CROSS JOIN costs c ON c.seq = t.seq {more} WHERE "
    return selection._replace(sql=selection.sql.replace(" WHERE ", joined, 1))


def waste_in(db: Database, selection: Selection, group: str) -> list[Waste]:
    """`group` is the SQL of what the turns are grouped by."""
    finders = (lost_caches, _background_requests, _loops)
    wastes = [waste for find in finders for waste in by_period(db, selection, find, group)]
    return [waste for waste in (*wastes, *_unused_tools(db, selection, group)) if waste.seconds > 0]


def lost_caches(db: Database, selection: Selection, group: str) -> Iterator[Waste]:
    query = f"""SELECT cause, t.agent, {group}, iif(cause = 'system_line', coalesce(line, ''), ''),
                max(t.seq), count(*), total(min(lost_s, prompt_s)) {with_costs(selection).sql}
                AND {_FOREGROUND} AND cause IS NOT NULL GROUP BY 1, 2, 3, 4"""
    for cause, agent, key, pattern, seq, requests, seconds in db.execute(query, selection.values):
        yield Waste(cause, agent, key, seq, requests, seconds, seconds, pattern)


def _background_requests(db: Database, selection: Selection, group: str) -> Iterator[Waste]:
    query = f"""SELECT t.agent, {group}, max(t.seq), count(*), total(prompt_s + thinking_s + answer_s), total(prompt_s)
                {with_costs(selection).sql} AND NOT {_FOREGROUND} GROUP BY 1, 2"""
    for row in db.execute(query, selection.values):
        yield Waste("background_requests", *row)


def _unused_tools(db: Database, selection: Selection, group: str) -> Iterator[Waste]:
    """Tools stand near the top of a prompt, so they cost time only when the cache does not reach past them."""
    lists = """SELECT length(CAST(body AS BLOB)) FROM messages WHERE body != '[]'
               AND hash IN (SELECT DISTINCT tools FROM rounds WHERE tools IS NOT NULL) ORDER BY 1 DESC LIMIT 1"""
    if not (longest := db.execute(lists).fetchone()):
        return
    # Without a count of cached tokens, only the start of a conversation can be taken to have been read whole.
    cached = "coalesce(cached_tokens, iif(t.conversation = t.id AND c.number = 0, 0, NULL))"
    columns = f"t.agent, {group}, t.seq, r.tools, r.api, {cached}, prompt_tokens, prompt_s"
    with_rounds = with_costs(selection, "CROSS JOIN rounds r ON r.seq = c.seq AND r.number = c.number")
    ending = f"""AND {_FOREGROUND} AND cause IS NULL AND prompt_s > 0 AND {cached} < min(prompt_tokens, ?)
                 AND r.tools IS NOT NULL"""
    # A narrow filter must not make a tool look unused that the agent needs elsewhere.
    everything = TurnFilter(kind="all").select()
    scopes = [selection] if selection == everything else [selection, everything]
    called = cache(lambda: [_called(db, scope) for scope in scopes])

    @cache
    def unused_in(agent: str, key: int, api: str) -> tuple[tuple[str, ...], float, float]:
        """Their names, the largest first, their tokens, and the tokens of all the tools."""
        sizes = {name: len(to_json(tool)) / _BYTES_PER_TOKEN for name, tool in stored_tools(db, key, api).items()}
        used = {name for by_agent in called() for name in by_agent.get(agent, ())}
        names = sorted((name for name in sizes if name not in used), key=lambda name: -sizes[name])
        return tuple(names), sum(sizes[name] for name in names), sum(sizes.values())

    rows = by_period(db, with_rounds, selected, columns, ending, longest[0] // _BYTES_PER_TOKEN)
    for agent, key, seq, tools, api, cached_tokens, prompt_tokens, prompt_s in rows:
        names, unused, whole = unused_in(agent, tools, api)
        if names:
            share = min(1, (whole - cached_tokens) / (prompt_tokens - cached_tokens)) * unused / whole
            yield Waste("unused_tools", agent, key, seq, 1, prompt_s * share, prompt_s * share, tools=names)


def _called(db: Database, selection: Selection) -> dict[str, set[str]]:
    """By agent: the tools that it called, in as many of the latest periods as hold enough of its turns."""
    names, turns = defaultdict[str, set[str]](set), Counter[str]()
    for agent, count, called in reversed(by_period(db, selection, _calls_by_agent)):
        if turns[agent] < TURNS_PER_AGENT:
            turns[agent] += count
            names[agent].update(orjson.loads(called))
    return names


def _calls_by_agent(db: Database, selection: Selection) -> list[tuple[str, int, str]]:
    query = f"""SELECT agent, count(DISTINCT seq), json_group_array(DISTINCT json_extract(value, '$.name'))
                FROM (SELECT t.agent, t.seq {selection.sql} AND t.tools)
                CROSS JOIN rounds USING (seq), json_each(tool_calls) GROUP BY 1"""
    return db.execute(query, selection.values).fetchall()


def _loops(db: Database, selection: Selection, group: str) -> Iterator[Waste]:
    query = f"""SELECT t.agent, {group}, t.seq, (SELECT flags FROM details d WHERE d.seq = t.seq)
                {selection.sql} AND {_FOREGROUND} AND t.warnings & ?"""
    for agent, key, seq, stored in db.execute(query, [*selection.values, flag_bits(["looped"])]).fetchall():
        # By round and part, since a round may both repeat itself and repeat a call.
        spent: dict[tuple[int, str], float] = {}
        for flag in (Flag(**each) for each in orjson.loads(stored) if each["code"] == "looped"):
            if flag.severity == "warning" and not flag.dismissed:
                find = _repeated_calls if flag.part == "tool_call" else _repeated_text
                for place, seconds in find(db, seq, flag):
                    spent[place] = max(seconds, spent.get(place, 0))
        yield Waste("loops", agent, key, seq, len({number for number, _ in spent}), sum(spent.values()))


def _repeated_text(db: Database, seq: int, flag: Flag) -> Iterator[tuple[tuple[int, str], float]]:
    """From the end of the copy that the flag points at to the end of the last one."""
    part, column = ("thinking", "reasoning") if flag.part == "thinking" else ("answer", "answer")
    query = f"""SELECT {column}, {part}_s, finish_reason FROM rounds JOIN costs USING (seq, number)
                WHERE seq = ? AND number = ?"""
    for text, seconds, ending in db.execute(query, [seq, flag.round]).fetchall():
        if text and flag.end:
            copy = text[flag.start : flag.end]
            last = text.rfind(copy, flag.end)
            end = len(text) if ending == "length" or last < 0 else last + len(copy)
            yield (flag.round, part), seconds * max(0, end - flag.end) / len(text)


def _repeated_calls(db: Database, seq: int, flag: Flag) -> Iterator[tuple[tuple[int, str], float]]:
    """The rounds before the flag that only made earlier calls again, back to the last that tried something new."""
    query = """SELECT number, tool_calls, thinking_s, answer_s FROM rounds JOIN costs USING (seq, number)
               WHERE seq = ? AND number <= ? ORDER BY number"""
    seen: set[tuple[str, str]] = set()
    repeats: list[tuple[tuple[int, str], float]] = []
    for number, made, thinking_s, answer_s in db.execute(query, [seq, flag.round]):
        calls = {(call["name"], call["arguments"]) for call in orjson.loads(made)}
        if calls <= seen:
            repeats += [((number, "thinking"), thinking_s), ((number, "answer"), answer_s)]
        else:
            repeats = []
        seen |= calls
    yield from repeats
