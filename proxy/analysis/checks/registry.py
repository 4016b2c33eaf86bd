"""The built-in flags. The database keeps a bit for each by its position, so new ones go at the end."""

from collections.abc import Iterable

FLAG_LABELS = {
    "promised_tool": "Promised a tool",
    "guessed": "Guessed",
    "date_math": "Did date math",
    "leaked": "Leaked its thinking",
    "tool_failed": "Tool failed",
    "bad_tool_call": "Bad tool call",
    "no_answer": "No answer",
    "cut_off": "Cut off",
    "looped": "Looped",
    "broke_character": "Broke character",
    "low_confidence": "Low confidence",
    "overconfident": "Overconfident",
    "ungrounded": "Ungrounded",
    "no_trace": "No trace",
}
_BITS = {code: 1 << position for position, code in enumerate(FLAG_LABELS)}
OWN_CHECKS = "own_checks"
_OWN_CHECKS_BIT = 1 << 62


def flag_bits(codes: Iterable[str]) -> int:
    return sum({_BITS.get(code, _OWN_CHECKS_BIT) for code in codes})


def codes_in(bits: int) -> list[str]:
    """All the user's own checks share one bit, and so one name."""
    return [code for code, bit in (_BITS | {OWN_CHECKS: _OWN_CHECKS_BIT}).items() if bits & bit]
