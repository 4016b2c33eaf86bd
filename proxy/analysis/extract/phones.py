"""Finds telephone numbers, whose groups of digits are one detail and no amounts."""

import re

from proxy.analysis.text.regex import Regex

_GAP = r"[ \u00a0\u2011./-]"
_PHONE = Regex(
    rf"""(?:(?P<abroad>\+[1-9]\d{{0,14}}+(?:{_GAP}?\(\d{{1,4}}\){_GAP}?\d{{1,10}}+)?(?:{_GAP}\d{{1,10}}+){{0,6}})
      | (?:1{_GAP}?)?(?:\(\d{{3}}\){_GAP}?\d{{3}}{_GAP}|[2-9]\d\d[.\u2011-]\d{{3}}[.\u2011-])\d{{4}}
      | (?P<national>(?:\(0\d{{1,4}}\)|0[1-9]\d{{0,3}})(?:{_GAP}\d{{2,8}}+){{1,4}})
      | (?P<local>\d{{3,4}}(?:[ -]\d{{3,4}}+){{1,2}}))(?![\d%:]|[.,-]\d)""",
    re.VERBOSE | re.ASCII,
)
_CALLS = Regex(r"\b(?:call|dial|(?:tele)?phone|t[eé]l|fax|hotline)(?: (?:us|them|number|is|at|on))*\W{1,4}\Z", re.I)
_DAY_MONTH_YEAR = Regex(r"\d\d[./-]\d\d[./-]\d{4}")
_RUN = Regex(r"\d(?:[ \u00a0\u2011()./-]{0,3}\d){6,}")
_NOT_A_DIGIT = Regex(r"\D")
_FEWEST, _MOST = 9, 15


def phone_at(text: str, position: int) -> tuple[int, int] | None:
    """Where the number starts and ends whose first digit is at this position."""
    opens = position > 0 and text[position - 1] in "+("
    match = (_PHONE.match(text, position - 1) if opens else None) or _PHONE.match(text, position)
    if not match:
        return None
    if match["local"]:  # 500-1000 is more often a range
        return match.span() if _CALLS.search(text, max(0, position - 30), position) else None
    digits = _NOT_A_DIGIT.sub("", match[0])
    is_other = (
        not digits.strip("01") or _DAY_MONTH_YEAR.match(match[0]) or (match["abroad"] and match[0].count(".") == 1)
    )
    return match.span() if _FEWEST <= len(digits) <= _MOST and not is_other else None


def plain_phone(number: str) -> str:
    """Its last digits, which are the same with a country code and without."""
    return _NOT_A_DIGIT.sub("", number)[-_FEWEST:]


def phone_digits(text: str) -> str:
    """Every run of digits that could hold a number, without its punctuation."""
    return " ".join(_NOT_A_DIGIT.sub("", run) for run in _RUN.findall(text))
