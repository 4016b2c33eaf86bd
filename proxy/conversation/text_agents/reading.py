"""Reads a request with its client's habits in mind."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from proxy.conversation.boilerplate import is_boilerplate, own_words, without_format_reminder
from proxy.conversation.text_agents.aider import AFTER_EXAMPLES, FORMATS, Aider
from proxy.conversation.text_agents.base import TextAgent
from proxy.conversation.text_agents.cline import Cline
from proxy.records import Context
from proxy.wire.dialects.base import Message, Request
from proxy.wire.loose_json import as_object, text_of

_CLINE_NAME = re.compile(r"(?:cline|roo|kilo)(?:.?code)?(?![a-z])", re.IGNORECASE)
_CLINE_PROMPT = re.compile(r"\s*You are (?:Cline|Roo|Kilo Code)\b")
_CLINE_TOOLS = ("<attempt_completion>", "<replace_in_file>", "<apply_diff>")
_AIDER_PROMPT = re.compile(r"Act as an expert (?:software developer|code analyst|architect engineer)")
_OPENING = 1000


def text_agent_of(agent: str, request: Request) -> TextAgent | None:
    if request.tools or request.raw:
        return None
    system = request.system
    if _CLINE_NAME.match(agent) or _CLINE_PROMPT.match(system) or any(tool in system for tool in _CLINE_TOOLS):
        return Cline(system)
    asks_for_edits = any(words in system for words in FORMATS)
    if _AIDER_PROMPT.search(system, 0, _OPENING) and (asks_for_edits or "supplied code" in system or agent == "aider"):
        return Aider(system)
    return Aider(system) if agent == "aider" or (asks_for_edits and "<<<<<<< SEARCH" in system) else None


def is_the_user(message: Message, client: TextAgent | None) -> bool:
    if message.role != "user" or is_boilerplate(message.text):
        return False
    return not (client and (client.is_stock(message) or client.is_result(message.text)))


def task_in(messages: Sequence[Message], client: TextAgent | None) -> str:
    """What the user last asked of a coding agent, in their own words."""
    for message in reversed(messages):
        is_image = message.role == "user" and not message.text.strip()
        if is_image or message.text.startswith(AFTER_EXAMPLES):
            break
        if is_the_user(message, client) and (words := own_words(message.text)):
            return words
    return ""


def as_tool_loop(messages: Sequence[Message], client: TextAgent | None) -> Sequence[Message]:
    """The same messages, with results in the role of a tool."""
    if not client:
        return messages
    return [
        Message("tool", without_format_reminder(m.text)) if m.role == "user" and client.is_result(m.text) else m
        for m in messages
    ]


def without_results(context: Context, client: TextAgent) -> Context:
    return replace(context, messages=[_unstored(entry, client) for entry in context.messages])


def _unstored(entry: Any, client: TextAgent) -> Any:
    fields = as_object(entry)
    text = text_of(fields.get("content") or fields.get("parts"))
    if fields.get("role") != "user" or not client.is_result(text):
        return entry
    kept = client.unstored(text)
    return fields | ({"parts": [{"text": kept}]} if "parts" in fields else {"content": kept})
