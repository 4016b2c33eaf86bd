"""Short ways to write a turn for a check to read."""

from datetime import UTC, datetime

from proxy.analysis.case import Case
from proxy.config.schema import Config, ReviewConfig
from proxy.records import Round, ToolCall, Turn, joined_answer
from proxy.wire.dialects.base import Message, Tool


def reply(answer="", thinking="", finish="stop", **fields):
    return Round(thinking, answer, finish_reason=finish, **fields)


def calling(name, arguments="{}", thinking="", answer="", **fields):
    return Round(thinking, answer, [ToolCall(name, arguments, **fields)], "tool_calls")


def case(*rounds, user="What is the answer?", system="", tools=(), history=(), review=None, max_tokens=None, **fields):
    turn = Turn(datetime.now(UTC), user, list(rounds), answer=joined_answer(list(rounds)), **fields)
    messages = [*([Message("system", system)] if system else []), *history, Message("user", user)]
    offered = [Tool(tool) if isinstance(tool, str) else tool for tool in tools]
    return Case(turn, Config(review=ReviewConfig(**review or {})), messages, offered, max_tokens)


def severities(check, *rounds, **fields):
    return [flag.severity for flag in check(case(*rounds, **fields))]
