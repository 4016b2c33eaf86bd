"""The names in a short answer that is not in English. Only "who", "where" or "which" shows that it has any."""

from collections.abc import Iterator

from proxy.analysis.grounding.first_mention import UNSPACED, WORD
from proxy.analysis.text.language import is_english
from proxy.analysis.text.patterns import phrases
from proxy.analysis.text.regex import Regex
from proxy.wire.think_tags import Span

_LONGEST_ANSWER, _LONGEST_QUESTION = 240, 300
# German capitalises every noun, so its "was ist" counts only in "the capital of" and the like.
_ASKS_FOR_A_NAME = phrases(
    r"\A\W*(?:\w+ )?(?:wer|wem|wen|wo|woher|welche[mnrs]?|wie hei(?:ß|ss)t|was ist d\w\w \w+ von"
    r"|qui|où|quel(?:le)?s?|quién(?:es)?|dónde|cuál(?:es)?|qué (?!es\b|son\b|tal\b|hace)|cómo se llama"
    r"|chi|dove|quale?|quem|onde|wie (?:heeft|schreef|was|is)|waar|welke?|vem|vilke[nt]|kto|gdzie|któr\w"
    r"|кто|кем|где|как(?:ой|ая|ое|ом)|как называется|хто)\b"
    r"|\b(?:kim(?:dir)?|nere(?:de|si)(?:dir)?|hangi|siapa)\b.*\?|谁|誰|哪[里裡个個国國位座]|どこ"
)
_ABOUT_THE_MODEL = phrases(
    r"\b(?:\w+[sß]t du|dich|tu|toi|vous|eres|te|sei|ti|você|jij|ben je|jesteś|ты|вы|тебя|ти)\b|[你您]|あなた"
)
_ENDS_A_SENTENCE = Regex(r"(?:\A|[.!?:\n])\W*\Z")
# Without spaces or capitals, a name is a run of katakana, or of characters other than the commonest grammar.
_UNSPACED_WORD = Regex(r"[\u30a1-\u30fa\u30fc]{2,}|(?:(?![的是在了由为為和于於])[\u3400-\u9fff]){2,}")
_DOES_NOT_KNOW = Regex(r"不知道|不清楚|不确定|不確定|抱歉|无法|無法|ません")


def foreign_names(question: str, answer: str) -> list[Span]:
    """Word by word. Some may be the question's own."""
    if len(answer) > _LONGEST_ANSWER or len(question) > _LONGEST_QUESTION or not _ASKS_FOR_A_NAME.search(question):
        return []
    if is_english(answer, question) or _ABOUT_THE_MODEL.search(question):
        return []
    if UNSPACED.search(answer):
        return [] if _DOES_NOT_KNOW.search(answer) else list(_unspaced(question, answer))
    asked = set(WORD.findall(question.lower()))
    new = [word for word in WORD.finditer(answer) if word[0].lower() not in asked and len(word[0]) > 3]
    capitals = [word for word in WORD.finditer(answer) if word[0][0].isupper()]
    # Any word may open a sentence. It is a name if another follows it, or if the answer adds hardly anything else.
    return [
        word.span()
        for word in capitals
        if not _ENDS_A_SENTENCE.search(answer, 0, word.start())
        or (len(word[0]) > 3 and (len(new) <= 2 or _is_before_a_name(answer, word.end(), asked)))
    ]


def _is_before_a_name(answer: str, end: int, asked: set[str]) -> bool:
    following = WORD.match(answer, end + 1)
    return following is not None and following[0][0].isupper() and following[0].lower() not in asked


def _unspaced(question: str, answer: str) -> Iterator[Span]:
    """What is left once each pair of characters that the question has too is blanked out."""
    left = list(answer)
    for at in range(len(answer) - 1):
        if answer[at : at + 2] in question:
            left[at : at + 2] = "  "
    return (word.span() for word in _UNSPACED_WORD.finditer("".join(left)))
