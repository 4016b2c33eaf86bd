"""Whether a turn came with its reasoning, and if not, why."""

from collections.abc import Sequence

from proxy.records import LISTED_ORIGINS, Flag, Json, Turn
from proxy.wire.loose_json import as_object
from proxy.wire.reply import Delta
from proxy.wire.think_tags import TagPairs

NO_TRACE, NO_TRACE_LABEL = "no_trace", "No trace"
# An opening tag and the first word after it come within this many deltas, or not at all.
_OPENING_DELTAS = 16


def shows_reasoning(deltas: Sequence[Delta], tags: TagPairs) -> bool:
    """For a reply that is still arriving. It is asked after every event, so it reads only the two ends."""
    if any(delta.reasoning.strip() for delta in deltas[-2:]):
        return True
    text = "".join(delta.content for delta in deltas[:_OPENING_DELTAS]).lstrip()
    inside = ((text[len(opening) :].lstrip(), closing) for opening, closing in tags if text.startswith(opening))
    return any(not closing.startswith(thought[: len(closing)]) for thought, closing in inside)


def has_trace(turn: Turn) -> bool:
    """A thought that was cut off is a trace too."""
    return any(round_.reasoning.strip() for round_ in turn.rounds)


def lacks_trace(turn: Turn) -> bool:
    """Whether it said or did something with no reasoning. A frontend's chores and our sub-requests need none."""
    needs_one = turn.kind != "background" and turn.origin in LISTED_ORIGINS
    return needs_one and not has_trace(turn) and any(r.answer.strip() or r.tool_calls for r in turn.rounds)


def taint(turn: Turn) -> None:
    """Gives it the flag, once. A receipt that it has already stays."""
    turn.receipt = turn.receipt or "tainted"
    if not any(flag.code == NO_TRACE for flag in turn.flags):
        turn.flags = [no_trace_flag(turn), *turn.flags]


def no_trace_flag(turn: Turn) -> Flag:
    return Flag(NO_TRACE, "warning", why_no_trace(turn), NO_TRACE_LABEL)


def why_no_trace(turn: Turn) -> str:
    if hidden := sum(round_.usage.reasoning_tokens or 0 for round_ in turn.rounds):
        return f"The trace was hidden by the provider, which counted {hidden:,} reasoning tokens."
    if turn.meta.get("thinking_hidden") is True:
        return "The trace was hidden by the provider, which gave no count of its tokens."
    if switch := next(filter(None, (_switch(round_.settings) for round_ in turn.rounds)), None):
        return f"Thinking was switched off by the request ({switch})."
    return "The trace was absent: the model gave no reasoning."


def _switch(settings: Json) -> str | None:
    def at(path: str) -> object:
        value: object = settings
        for name in path.split("."):
            value = as_object(value).get(name)
        return value

    off: dict[str, object] = {
        "chat_template_kwargs.enable_thinking": False,
        "thinking_budget_tokens": 0,
        "reasoning_budget_tokens": 0,
        "thinking_token_budget": 0,
        "reasoning_effort": "none",
        "reasoning.effort": "none",
        "reasoning.enabled": False,
        "thinking.type": "disabled",
        "think": False,
        "generationConfig.thinkingConfig.thinkingBudget": 0,
    }
    return next((path for path, value in off.items() if at(path) == value), None)
