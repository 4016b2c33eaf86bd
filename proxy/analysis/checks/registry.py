"""The built-in checks. Labels, stored bits, filters and settings all come from this list."""

from collections.abc import Iterable
from importlib import import_module

from proxy.analysis.check import Check

# Each is a file in this folder that defines a check of the same name. Flags are shown in this order.
_FILES = (
    "prompt_truncated",
    "garbled",
    "bad_format",
    "wrong_language",
    "false_claim",
    "weakened_test",
    "unverified",
    "promised_tool",
    "guessed",
    "date_math",
    "leaked",
    "tool_failed",
    "bad_tool_call",
    "no_answer",
    "cut_off",
    "thinking_cut",
    "looped",
    "broke_character",
    "low_confidence",
    "overconfident",
    "ungrounded",
    "cache_lost",
    "no_trace",
)
OWN_CHECKS, OWN_CHECKS_BIT = "own_checks", 62
CHECKS: dict[str, Check] = {}
FLAG_LABELS: dict[str, str] = {}


def register(check: Check) -> None:
    if check.code in (*CHECKS, OWN_CHECKS):
        raise ValueError(f"two checks have the code {check.code}")
    if check.bit not in range(OWN_CHECKS_BIT) or any(other.bit == check.bit for other in CHECKS.values()):
        raise ValueError(f"{check.code} needs a free bit from 0 to {OWN_CHECKS_BIT - 1}, which {check.bit} is not")
    CHECKS[check.code], FLAG_LABELS[check.code] = check, check.label


def flag_bits(codes: Iterable[str]) -> int:
    return sum({1 << (CHECKS[code].bit if code in CHECKS else OWN_CHECKS_BIT) for code in codes})


def codes_in(bits: int) -> list[str]:
    """All the user's own checks share one bit, and so one name."""
    return [code for code, check in CHECKS.items() if bits >> check.bit & 1] + [OWN_CHECKS] * (
        bits >> OWN_CHECKS_BIT & 1
    )


for _name in _FILES:
    register(getattr(import_module(f"{__package__}.{_name}"), _name))
