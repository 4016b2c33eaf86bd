"""Which tools each agent has sent lately, and how its calls to them went."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

import orjson
from sqlite_utils import Database

from proxy.records import to_json
from proxy.store.read.turns import received_by
from proxy.wire.dialects.base import Tool, read_tools
from proxy.wire.dialects.gemini import Gemini

SCANNED_TURNS, TURNS_PER_AGENT, MOST_AGENTS = 100_000, 1000, 30
_MOST_LISTS = 20
_AMONG = "seq IN (SELECT value FROM json_each(?))"


@dataclass
class ToolUsage:
    agent: str
    turns: int = 0
    model: str = ""
    context_size: int | None = None
    # Each tool as it was last sent.
    tools: dict[str, Tool] = field(default_factory=dict)
    # Those of the latest request that had any, and when its turn began, in Unix milliseconds.
    latest: set[str] = field(default_factory=set)
    latest_at: int = 0
    calls: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)


def tool_usage(db: Database, sought: Callable[[str], Sequence[str]], only: str | None = None) -> list[ToolUsage]:
    """The agent that spoke last comes first. `sought` gives the names of its tools to look for in older turns too."""
    # Names that differ only in case are one agent, as in the settings.
    recent: dict[str, tuple[str, list[int]]] = {}
    query = """SELECT seq, agent FROM turns NOT INDEXED WHERE origin IN ('client', 'import') AND kind != 'background'
               ORDER BY seq DESC LIMIT ?"""
    for seq, agent in db.execute(query, [SCANNED_TURNS]):
        if len(seqs := recent.setdefault(agent.casefold(), (agent, []))[1]) < TURNS_PER_AGENT:
            seqs.append(seq)
    chosen = [each for key, each in recent.items() if only is None or key == only.casefold()]
    return [_usage(db, agent, seqs, sought(agent)) for agent, seqs in chosen[:MOST_AGENTS]]


def _usage(db: Database, agent: str, seqs: list[int], sought: Sequence[str]) -> ToolUsage:
    usage, among = ToolUsage(agent, len(seqs)), [to_json(seqs).decode()]
    query = "SELECT model, context_size FROM turns JOIN details USING (seq) WHERE seq = ?"
    usage.model, usage.context_size = db.execute(query, seqs[:1]).fetchone() or ("", None)
    lists = f"""SELECT tools, api, max(seq) FROM rounds WHERE {_AMONG} AND +tools IS NOT NULL
                GROUP BY +tools ORDER BY 3 DESC, max(number) DESC LIMIT {_MOST_LISTS}"""
    for key, api, seq in db.execute(lists, among).fetchall():
        tools = stored_tools(db, key, api)
        usage.tools = tools | usage.tools
        if tools and not usage.latest:
            usage.latest, usage.latest_at = set(tools), seq
    for name in sought:
        if name not in usage.tools and (tool := _last_sent(db, agent, name)):
            usage.tools[name] = tool
    calls = f"""SELECT seq, number, tool_calls, details.flags, receipt FROM rounds JOIN details USING (seq)
                JOIN turns USING (seq) WHERE {_AMONG} AND tool_calls != '[]'"""
    # Older records do not mark a withheld call, and only a turn with a receipt can have one.
    withheld = cache(lambda seq: received_by(db, seq).withheld_calls)
    for seq, number, made, flags, receipt in db.execute(calls, among):
        bad = {
            flag["start"]
            for flag in orjson.loads(flags)
            if (flag["code"], flag["part"], flag["round"]) == ("bad_tool_call", "tool_call", number)
            and not flag["dismissed"]
        }
        for index, call in enumerate(orjson.loads(made)):
            if call.get("withheld") or (receipt and (number, index) in withheld(seq)):
                continue
            usage.calls[call["name"]] += 1
            if call.get("decision") in (None, "approved"):  # a refusal is no failure of the tool
                usage.failures[call["name"]] += bool(call.get("error")) or index in bad
    return usage


def _last_sent(db: Database, agent: str, name: str) -> Tool | None:
    """However long ago: a tool that is switched off is in no newer round."""
    holding = f"""SELECT hash FROM messages WHERE hash IN (SELECT DISTINCT tools FROM rounds WHERE tools IS NOT NULL)
                  AND instr(body, ?) LIMIT {_MOST_LISTS}"""
    sent = """SELECT seq, rounds.tools, api FROM rounds CROSS JOIN turns USING (seq)
              WHERE rounds.tools = ? AND agent = ? COLLATE NOCASE ORDER BY rounds.rowid DESC LIMIT 1"""
    keys = db.execute(holding, [to_json(name).decode()]).fetchall()
    rounds = sorted((row for (key,) in keys for row in db.execute(sent, [key, agent])), reverse=True)
    return next(filter(None, (stored_tools(db, key, api).get(name) for _, key, api in rounds)), None)


def stored_tools(db: Database, key: int, api: str) -> dict[str, Tool]:
    (body,) = db.execute("SELECT body FROM messages WHERE hash = ?", [key]).fetchone() or ("[]",)
    entries = orjson.loads(body)
    tools = Gemini().read_request({"tools": entries}).tools if api == "gemini" else read_tools(entries)
    return {tool.name: tool for tool in tools if tool.name}
