"""Reads one number, in digits or in English words."""

import re
import unicodedata
from typing import NamedTuple

from proxy.analysis.text.regex import Regex

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
WORDS = {word: n for n, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())}
WORDS |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}

_DIGITS = Regex(
    r"""(?P<grouped>[1-9]\d{0,2}(?:(?:,\d\d){0,3}(?:,\d{3}){1,7}|(?:(?:[\u00a0\u202f\u2009'’]|\\,|\{,\})\d{3}){1,7}
            |(?:[ ]\d{3}){1,7}(?=,\d\d?(?![\d,])|\s?€)))
            (?!\d)(?P<decimals>[.]\d{1,20}|,\d\d?(?![\d,]))?
      | (?P<dotted>[1-9]\d{0,2}(?:(?:\.\d{3}){2,7}|\.\d{3}(?=,\d\d?(?!\d)|\s?€)))(?!\d)(?P<comma>,\d{1,2})?
      | (?:(?P<whole>\d{1,3})[ -])?(?P<over>[1-9]\d?)[/⁄](?P<under>[2-9]|[1-9]\d{1,2})(?![\d/]|\.\d)(?<!24/7)
      | (?:(?P<before>\d{1,3})[ ]?)?(?P<vulgar>[¼½¾⅓⅔⅛])
      | (?:\d{1,30}(?:\.\d{1,20}|,\d\d?(?!\d|[,.]\d))?|\.\d{1,20})(?:[eE](?P<exponent>[-+]?\d\d?)\b)?""",
    re.VERBOSE | re.ASCII,
)
_POWER = Regex(r" ?(?:[x×*]|\\times) ?10(?:\^\{?([-−]?\d\d?)\}?|(⁻?[⁰¹²³⁴-⁹]{1,2}))")
_NEXT_WORD = Regex(r"(?:[ -]and(?= ))?[ \u00a0-]?([A-Za-z]{3,9})(?![A-Za-z])")
_AND_A_HALF = Regex(r"[ -]and[ -]a[ -]half\b")
_NOT_A_DIGIT = Regex(r"\D")
_OTHER_DIGITS = Regex("[０-９٠-٩۰-۹०-९]")

_SEPARATOR = Regex(r"(?<=\d)(?:,(?=\d)|(?<!\d{4})(?<!\b0)[. ](?=\d{3}(?!\d)))")


class Numeral(NamedTuple):
    """`step` is the worth of the last digit written, so 1.2 million has a step of 100,000."""

    value: float
    step: float
    end: int


def with_ascii_digits(text: str) -> str:
    """The same offsets, with the digits of other scripts as 0 to 9."""
    return text if text.isascii() else _OTHER_DIGITS.sub(lambda digit: str(int(digit[0])), text)


def with_decimal_points(text: str) -> str:
    """The same offsets, with a text that writes 1.200,5 or 1 200,5 made to read as 1’200.5."""
    return _SEPARATOR.sub(lambda mark: "." if mark[0] == "," else "’", text)


def numeral_at(text: str, position: int) -> Numeral | None:
    if text[position].isalpha():
        return _in_words(text, position)
    if not (match := _DIGITS.match(text, position)):
        return None
    value, step = _in_digits(match)
    end = match.end()
    if power := _POWER.match(text, end):
        scale = 10.0 ** int(unicodedata.normalize("NFKC", power[1] or power[2]).replace("−", "-"))
        return Numeral(value * scale, step * scale, power.end())
    if (word := _NEXT_WORD.match(text, end)) and word[1].lower() in SCALES and "and " not in word[0]:
        scale = SCALES[word[1].lower()]
        return Numeral(value * scale, step * scale, word.end())
    return Numeral(value, step, end)


def _in_digits(match: re.Match[str]) -> tuple[float, float]:
    if match.lastindex is None:
        plain = match[0].replace(",", ".")
    elif match["over"]:
        return int(match["whole"] or 0) + int(match["over"]) / int(match["under"]), 0.01
    elif match["vulgar"]:
        return int(match["before"] or 0) + unicodedata.numeric(match["vulgar"]), 0.01
    elif match["exponent"]:
        mantissa = match[0].lower().replace(",", ".").partition("e")[0]
        scale = 10.0 ** int(match["exponent"])
        return float(mantissa) * scale, 10.0 ** -len(mantissa.partition(".")[2]) * scale
    else:
        whole = _NOT_A_DIGIT.sub("", match["grouped"] or match["dotted"])
        plain = f"{whole}.{(match['decimals'] or match['comma'] or '')[1:]}"
    return float(plain), 10.0 ** -len(plain.partition(".")[2])


def _in_words(text: str, position: int) -> Numeral | None:
    total, group, room, end, last_scale = 0, 0, 100, position, 10**15
    while match := _NEXT_WORD.match(text, end):
        word, after_and = match[1].lower(), match.start(1) - end > 1
        if word in WORDS and WORDS[word] < room and (room == 100 or not after_and):
            group += WORDS[word]
            room = 10 if WORDS[word] >= 20 else 0
        elif word in ("dozen", "hundred") and group < 100 and not after_and:
            group, room = (group or 1) * SCALES[word], 100 if word == "hundred" else 0
        elif 1000 <= SCALES.get(word, 0) < last_scale and not after_and:
            last_scale = SCALES[word]
            total, group, room = total + (group or 1) * last_scale, 0, 100
        else:
            break
        end = match.end()
    if end == position:
        return None
    if half := _AND_A_HALF.match(text, end):
        return Numeral(total + group + 0.5, 0.5, half.end())
    return Numeral(float(total + group), 1, end)
