"""The one test of whether a text is English, and so whether the English rules apply to it."""

from proxy.analysis.text.regex import Regex

_SAMPLE = 600
# Words that other languages have too, such as "in", "die" and "no", are in neither list.
_ENGLISH = """the and of to is are was were it its that with for you your this at be been has have had from by or what
how who which when where why there about would can could did does not but if we they she his my will all yes done now
here just one two three new up out into more some any please thanks sorry good ready sure set sent found made see"""
_OTHER = """der das und ist sind nicht ein eine mit von für um bis wir es uhr den dem im beträgt kostet ich habe wurde
wie bitte alles nein auf zu le la les des est sont et un une du de pour dans à il nous vous que qui au je oui avec pas
el los las y en una por para con del son hay é são não uma com os às está foi di che è sono gli della alle het een van
zijn niet ik och är att på og er jest się nie na w bir ve yang dan sudah saya ja ei oli ang ng"""
_ENGLISH_WORDS, _OTHER_WORDS = frozenset(_ENGLISH.split()), frozenset(_OTHER.split())
_ENGLISH_ENDINGS = ("ed", "ing", "ly", "n't", "n’t", "'ve", "’ve", "'ll", "’ll")
_OTHER_LETTER = Regex(r"[À-ÖØ-öø-ɏͰ-\u1fff\u3040-\ud7ff]")
_NAME = Regex(r" [A-ZÀ-ÖØ-Þ][a-zß-ɏ]+")
# Any word may open a text, so there one capital alone makes no name.
_OPENING_NAME = Regex(r"[A-ZÀ-ÖØ-Þ][a-zß-ɏ]+(?= [A-ZÀ-ÖØ-Þ])")
# This many words in a row, with no sign of English among them, are in a language that the lists lack.
_UNKNOWN_RUN = Regex(r"(?<!\S)(?:[a-z]{2,30} ){5}[a-z]{2}")


def is_english(text: str, question: str = "") -> bool:
    """Judged by its start. What does not tell, such as data or a name, is in the language of the question."""
    return (_leaning(text) or _leaning(question)) >= 0


def _leaning(text: str) -> int:
    """Above 0 for English, below for another language."""
    opening = _OPENING_NAME.match(text, 0, _SAMPLE)
    # Names and titles belong to no language.
    sample = _NAME.sub(" ", text[opening.end() if opening else 0 : _SAMPLE])
    words = [word.strip(".,;:!?*") for word in sample.lower().split()]
    english, other = (sum(map(known.__contains__, words)) for known in (_ENGLISH_WORDS, _OTHER_WORDS))
    if not sample.isascii():
        other += (len(_OTHER_LETTER.findall(sample)) + 1) // 2
    if other > english + len(words) // 20:
        return -1
    if english > other or (not other and any(word.endswith(_ENGLISH_ENDINGS) for word in words)):
        return 1
    return -1 if not english and _UNKNOWN_RUN.search(text, 0, _SAMPLE) else 0
