"""The answer is in another language than the prompt asks for, or than the user writes in."""

from collections.abc import Iterator

from proxy.analysis.case import Case
from proxy.analysis.check import check
from proxy.analysis.text.detection import LANGUAGES, language_of
from proxy.analysis.text.language import is_english
from proxy.analysis.text.patterns import phrases, unquoted
from proxy.analysis.text.regex import Regex
from proxy.records import Flag

_GLANCE, _SAMPLE, _READ, _QUOTED = 200, 600, 4000, 160
_FEWEST_WORDS, _FEWEST_IDEOGRAPHS, _FEWEST_ASKED = 6, 10, 3
_CODES = {name.lower(): code for code, name in LANGUAGES.items()}
_ORDER = phrases(
    r"(?:^|[.!?] |\n\W{0,4})(?:(?:you (?:must|should)|please|always|only) ){0,3}(?:reply|respond|answer|speak)"
    rf"(?: only| always)? in (?P<name>{'|'.join(_CODES)})(?: only| please|, please)?"
    r"(?:,? (?:and|whatever|regardless|no matter|even) (?![^.\n]{0,99}\b(?:unless|except|translat))[^.!\n]{0,99})?"
    r"(?=[.!\n]|\Z)"
)
_IN_A_LANGUAGE = Regex(rf" in (?:{'|'.join(_CODES)})")
_ABOUT_LANGUAGE = phrases(
    r"translat|\blanguages? (?:of|the|they|i|as)\b|\b(?:same|user's|their|my|another|other|native|foreign) language"
    r"|\b(?:lyrics|recite|anthem|prayer|lorem|original)\b|übersetz|tradu[czi]|vertaa?l|översätt|tłumacz|перев[ео]д|翻[译譯訳]|번역"
)
_WRITES_FOR_OTHERS = phrases(r"\b(?:write|draft|compose|say|sing|quote|reply to|greet)\b")
# What other languages call the two that models drift into.
_ALSO_CALLED = {
    "en": phrases(
        r"engl|engel|angl|angiel|angol|ingl|ingil|inggr|tiếng anh|англ|αγγλ|英|영어|[إا]ن[جك]ل|انگل|אנגל|अंग्रे|ইংরে|อังกฤษ"
    ),
    "zh": phrases(r"chin|mandarin|cantonese|cines|kines|kiina|chiń|çin|trung|кита|中文|汉语|漢語|中国語|중국|صين|چین"),
}
_IDEOGRAPH = Regex(r"[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7a3\u0e00-\u0e7f]")
_PLAIN_WORD = Regex(r"(?<!\S)[^\s\d_/A-Z\x21-\x40]+[.,;:!?]?(?!\S)")
_PIECE = Regex(r"[^\n.!?:。？！\"“”„«»]{12,300}")


@check("wrong_language", "Wrong language", bit=26, needs={"request"})
def wrong_language(case: Case) -> Iterator[Flag]:
    # Structured output has no language to keep to.
    if case.turn.kind == "structured" or not case.answers:
        return
    ordered = _ordered(case)
    question = case.turn.user_text[:_SAMPLE]
    for answer in case.answers:
        text = unquoted(answer.prose.text[:_READ]).lstrip()[:_SAMPLE]
        if not _may_differ(text[:_GLANCE], question[:_GLANCE], ordered) or not _has_prose(text, _FEWEST_WORDS):
            continue
        found = language_of(text)
        expected = ordered or (language_of(question) if _has_prose(question, _FEWEST_ASKED) else None)
        if not found or not expected or found == expected or _was_invited(case, text, found, expected, bool(ordered)):
            continue
        # Both ends must agree, since an answer may open with a quotation.
        if language_of(unquoted(answer.prose.text[-_READ:]).rstrip()[-_SAMPLE // 2 :]) != found:
            continue
        why = "the prompt asks for" if ordered else "the question is in"
        cause = "The template may drop the system prompt, or the file be too heavily quantised."
        fix = (
            f"{cause} {case.fix('template')}"
            if ordered
            else "Name the language in the system prompt, or try a less quantised file."
        )
        start = len(answer.prose.text) - len(answer.prose.text.lstrip())
        detail = f"The answer is in {LANGUAGES[found]}, and {why} {LANGUAGES[expected]}. {fix}"
        yield answer.flag("warning", detail, start, min(len(answer.prose.text), start + _QUOTED))


def _ordered(case: Case) -> str | None:
    """The language that a sentence with no condition asks for. The user's word comes before the system prompt's."""
    for text in (case.turn.user_text[-_SAMPLE:], case.system[:_READ]):
        if _IN_A_LANGUAGE.search(text.lower()) and (found := _ORDER.search(text)):
            return _CODES.get(found["name"].lower())
    return None


def _may_differ(answer: str, question: str, ordered: str | None) -> bool:
    """Spares ordinary turns the detector, in any language: only English and East Asian writing are told apart here."""
    if ordered:
        expected = ordered == "en", ordered in ("zh", "ja", "ko", "th")
    else:
        expected = is_english(question, answer), _is_east_asian(question)
    if is_english(answer, "" if ordered else question) != expected[0]:
        return True
    return not expected[0] and _is_east_asian(answer) != expected[1]


def _is_east_asian(text: str) -> bool:
    return not text.isascii() and len(_IDEOGRAPH.findall(text)) * 4 > len(text)


def _has_prose(text: str, fewest: int) -> bool:
    """Names, figures and paths are in no language."""
    if _is_east_asian(text):
        return len(_IDEOGRAPH.findall(text)) >= _FEWEST_IDEOGRAPHS * fewest // _FEWEST_WORDS
    words = len(_PLAIN_WORD.findall(text))
    return words >= fewest and words * 5 >= len(text.split()) * 2


def _was_invited(case: Case, answer: str, found: str, expected: str, is_ordered: bool) -> bool:
    prompts = [each.text for each in case.messages if each.role in ("system", "user")]
    prompts = [*prompts[:2], *prompts[2:][-20:]]
    said = "\n".join(text if len(text) < 2 * _READ else f"{text[:_READ]}\n{text[-_READ:]}" for text in prompts)
    also_called = _ALSO_CALLED.get(found)
    if LANGUAGES[found].lower() in said.lower() or _ABOUT_LANGUAGE.search(_ORDER.sub(" ", said)):
        return True
    # In English, "machine" and "single" would pass for those names.
    if also_called and any(
        not name.isascii() or expected != "en" or len(name) > 7 for name in also_called.findall(said)
    ):
        return True
    middle = answer[len(answer) // 2 :][:30]
    if any(middle in each.text for each in case.messages if each.role != "assistant"):
        return True  # a copy
    if is_ordered:
        return False
    if case.turn.kind == "agent" or case.is_fiction or _WRITES_FOR_OTHERS.search(case.turn.user_text, 0, _SAMPLE):
        return True
    if expected != "en" and not also_called:
        return True  # the question may name the language in words that are not known here
    # A prompt that is partly in that language leaves the choice open.
    return any(language_of(piece) == found for piece in _PIECE.findall(said)[:200])
