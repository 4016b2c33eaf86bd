"""The causes of wasted time in words, each with its fix, and the sentences that sum a filter up."""

import shlex
from collections import defaultdict
from datetime import UTC, datetime
from time import time

import orjson
from sqlite_utils import Database

from proxy.analysis.cache.causes import CAUSES, FIXES
from proxy.analysis.time_split import PARTS
from proxy.records import Json
from proxy.store.read.usage.waste import Waste

_MOST_CAUSES, _NAMED_TOOLS = 50, 5
# A smaller share of the whole does not answer why it was slow.
_WORTH_LEADING = 0.05
_LABELS = {
    **{str(kind): f"rereading {{agent}}'s prompts ({text})" for kind, text in CAUSES.items()},
    "system_line": "a changing line of {agent}'s system prompt",
    "background_requests": "{agent}'s background requests, such as titles",
    "unused_tools": "tools that {agent} sent and the model never called",
    "loops": "loops in {agent}'s turns",
}
_FIXES = {
    **{str(kind): fix for kind, fix in FIXES.items()},
    "background_requests": "Switch them off in the client, or give them a small model. "
    "quiet_background = true under [adaptive] saves their thinking.",
    "loops": "Set stop_loops = true under [adaptive].",
}


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.{2 if 0 < seconds < 0.1 else 1 if seconds < 10 else 0}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def ranked_causes(db: Database, wastes: list[Waste]) -> list[Json]:
    alike = defaultdict[tuple[str, str, str], list[Waste]](list)
    for waste in wastes:
        alike[waste.kind, waste.agent, waste.pattern].append(waste)
    ranked = sorted(alike.values(), key=lambda same: -sum(waste.seconds for waste in same))
    return [_cause(db, same) for same in ranked[:_MOST_CAUSES]]


def _cause(db: Database, same: list[Waste]) -> Json:
    latest = max(same, key=lambda waste: waste.seq)
    label = _LABELS[latest.kind].format(agent=latest.agent or "a client")
    line, was = _changed_line(db, latest) if latest.pattern else ("", "")
    fix, names = _FIXES.get(latest.kind, ""), latest.tools
    if names:
        more = len(names) - _NAMED_TOOLS
        label += f": {', '.join(names[:_NAMED_TOOLS])}" + (f" and {more} more" if more > 0 else "")
        command = shlex.join(["thinktap", "tools", "--agent", latest.agent, "--disable", names[0]])
        fix = f"Switch off those that you do not need on the Tools page, or with `{command}`."
    return {
        "kind": latest.kind,
        "text": f"{label}: “{line}”" if line else label,
        "seconds": round(sum(waste.seconds for waste in same), 3),
        "requests": sum(waste.requests for waste in same),
        "fix": fix,
        "label": label,
        "agent": latest.agent,
        "line": line,
        "was": was,
        "estimated": latest.kind in ("unused_tools", "loops"),
        "turn_id": db.execute("SELECT id FROM turns WHERE seq = ?", [latest.seq]).fetchone()[0],
    }


def _changed_line(db: Database, waste: Waste) -> tuple[str, str]:
    query = "SELECT cache_loss FROM costs JOIN rounds USING (seq, number) WHERE seq = ? AND line = ? LIMIT 1"
    loss = orjson.loads(db.execute(query, [waste.seq, waste.pattern]).fetchone()[0])
    return (loss["line"], loss["was"]) if loss else (waste.pattern, "")


def summary(totals: Json, causes: list[Json], first_seq: int, last_seq: int) -> str:
    """If the costliest cause has a line, this ends by pointing at it."""
    if not totals["total_s"]:
        return "These turns were recorded without timings."
    when, largest = _period(first_seq, last_seq), max(PARTS, key=totals.__getitem__)
    opening = f"Requests took {duration(totals['total_s'])} {when}."
    opening += f" The largest part was {duration(totals[largest])} ({PARTS[largest]})."
    if not causes:
        return f"{opening} No avoidable time was found."
    top = causes[0]
    is_reading = top["kind"] not in ("loops", "background_requests")
    if is_reading and top["seconds"] >= _WORTH_LEADING * totals["total_s"]:
        reading, avoidable = duration(totals["prompt_s"]), duration(totals["avoidable_prompt_s"])
        opening = f"{reading} went on reading prompts {when}, {avoidable} of it avoidable."
    else:
        opening += f" {duration(totals['avoidable_s'])} could have been avoided."
    cost = f"{'About ' if top['estimated'] else ''}{duration(top['seconds'])} came from"
    if top["line"]:
        return f"{opening} {cost} this line of {top['agent'] or 'a client'}'s system prompt:"
    return f"{opening} {cost} {top['label']}."


def _period(first_seq: int, last_seq: int) -> str:
    moments = first_seq / 1000, last_seq / 1000, time()
    first, last, today = (datetime.fromtimestamp(moment, UTC).astimezone().date() for moment in moments)
    start, end = (f"{day.day} {day:%b}" + (f" {day.year}" if day.year != today.year else "") for day in (first, last))
    if first == last:
        return "today" if last == today else f"on {start}"
    return f"since {start}" if last == today else f"from {start} to {end}"
