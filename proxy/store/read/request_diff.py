"""A stored request for reading: what was in it, what had changed since the one before, and how to send it again."""

import difflib
import shlex
from itertools import islice, takewhile
from typing import NamedTuple

import orjson
from rapidfuzz.distance import Prefix

from proxy.analysis.cache.causes import in_words as loss_in_words
from proxy.analysis.truncation import in_words, left_out
from proxy.records import Json, Round, Usage
from proxy.wire.dialects.base import Message, Request
from proxy.wire.stored_request import route_of, stored_request

_DIFF_LINES, _DIFF_WIDTH = 40, 300
# A template's closing tokens are read again even when nothing has changed.
_KEPT_SHARE = 0.8


class Earlier(NamedTuple):
    turn_id: str
    round: Round


def describe_request(
    round_: Round, request: Request, upstream: str, server: str | None, model: str, earlier: Earlier | None
) -> Json:
    system, history = _split(request)
    change = _change(round_, request, earlier) if earlier else None
    known = (change["history_kept"] or 0) if change else 0
    unseen = set(left_out(history, round_.truncation))
    return {
        "truncated": round_.truncation and in_words(round_.truncation, server),
        "system": system,
        "messages": [
            {
                "role": message.role,
                "text": message.text,
                "calls": [{"name": call.name, "arguments": call.arguments} for call in message.calls],
                "is_new": position >= known,
                "left_out": position in unseen,
            }
            for position, message in enumerate(history)
        ],
        "tools": [{"name": tool.name, "description": tool.description} for tool in request.tools],
        "settings": round_.settings,
        "curl": _curl(upstream, route_of(round_, model), request.body),
        "change": change,
    }


def _curl(upstream: str, route: str, body: Json) -> str:
    """A quoted here-document has no limit on its length, and no line of JSON can end it."""
    url = shlex.quote(upstream + route) if upstream else f'"$UPSTREAM"{route}'
    text = orjson.dumps(body, option=orjson.OPT_INDENT_2).decode()
    return f"curl -N --url {url} -H 'Content-Type: application/json' --data-binary @- <<'JSON'\n{text}\nJSON"


def _split(request: Request) -> tuple[str, list[Message]]:
    """A system message further down stays in its place in the history."""
    opening = [message.text for message in takewhile(lambda message: message.role == "system", request.messages)]
    return "\n\n".join(opening), request.messages[len(opening) :]


def _change(round_: Round, request: Request, earlier: Earlier) -> Json:
    before = stored_request(earlier.round)
    (old_system, old_history), (system, history) = _split(before or request), _split(request)
    old_tools, tools = ({tool.name: tool for tool in each.tools} for each in (before or request, request))
    old_settings, settings = earlier.round.settings, round_.settings
    kept = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old_history, history, strict=False)))
    grew = request.raw and before is not None and request.user_text.startswith(before.user_text)
    held_by_server = bool(settings.get("previous_response_id"))
    dropped = 0 if grew or held_by_server else len(old_history) - kept
    breaks = {
        "the model changed": "model" in old_settings and old_settings["model"] != settings.get("model"),
        "the system prompt changed": old_system != system,
        "the tools changed": list(old_tools.values()) != list(tools.values()),
        "earlier messages were changed or dropped": dropped > 0 and kept < len(history),
    }
    causes = " and ".join(cause for cause, happened in breaks.items() if happened)
    cache, reason = _measured(round_.usage, earlier.round.usage, causes) or _inferred(causes, before is not None)
    if round_.cache_loss:
        how = "Inferred" if round_.cache_loss.inferred else "Measured"
        cache, reason = "lost", f"{how}: {loss_in_words(round_.cache_loss)}"
    return {
        "previous_turn": earlier.turn_id,
        "system_changed": old_system != system if before else None,
        "system_diff": _diff(old_system, system),
        "tools_added": [name for name in tools if name not in old_tools],
        "tools_removed": [name for name in old_tools if name not in tools],
        "tools_changed": [name for name, tool in tools.items() if old_tools.get(name, tool) != tool],
        "history_kept": kept if before else None,
        "history_dropped": dropped if before else None,
        "settings_changed": sorted(
            key for key in old_settings | settings if old_settings.get(key) != settings.get(key)
        ),
        "cache": cache,
        "cache_reason": reason,
    }


def _measured(usage: Usage, earlier: Usage, causes: str) -> tuple[str, str] | None:
    cached, prompt = usage.cached_tokens, usage.prompt_tokens
    if cached is None or not prompt:
        return None
    reason = f"Measured: the server reused {cached:,} of {prompt:,} prompt tokens"
    if cached >= _KEPT_SHARE * min(prompt, earlier.prompt_tokens or prompt):
        return "kept", f"{reason}."
    if cached and not earlier.prompt_tokens:
        return "unknown", f"{reason}, but the length of the previous prompt is not known."
    return "lost", f"{reason}, probably because {causes}." if causes else f"{reason}."


def _inferred(causes: str, compared: bool) -> tuple[str, str]:
    if causes:
        return "lost", f"Inferred, since the server gave no count: {causes}."
    if not compared:
        return (
            "unknown",
            "Neither measured nor inferred: the server gave no count, and the previous request is not stored.",
        )
    return "kept", "Inferred, since the server gave no count: the request starts as the previous one did."


def _diff(old: str, new: str) -> str:
    diff = islice(difflib.unified_diff(old.splitlines(), new.splitlines(), n=1, lineterm=""), 2, None)
    lines = list(islice(diff, _DIFF_LINES + 1))
    # A prompt is often one long line, whose change would be cut off with its end.
    alike = old[: Prefix.similarity(old, new)].rpartition("\n")[2][: -_DIFF_WIDTH // 3]
    shown = []
    for line in lines[:_DIFF_LINES]:
        text = f"…{line[1 + len(alike) :]}" if alike and line.startswith(alike, 1) else line[1:]
        shown.append(line[0] + text[:_DIFF_WIDTH] + ("…" if len(text) > _DIFF_WIDTH else ""))
    return "\n".join(shown + ["…"] * (len(lines) > _DIFF_LINES))
