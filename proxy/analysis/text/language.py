"""Tells English from other languages, well enough to know whether the English rules apply."""

import re

_SAMPLE = 600
_ENGLISH = "the and of to is are was were it that with for you this at be has have from by or what how"
_OTHER = (
    "der das und ist sind nicht ein eine mit von für um bis wir es uhr den dem im beträgt kostet "
    "le la les des est sont et un une du de pour dans à il nous vous que qui au "
    "el los las y en una por para con del son hay é são não uma com os às "
    "di che è sono gli della alle het een van zijn niet och är att på og er jest się nie na w bir ve yang dan"
)
_ENGLISH_WORDS, _OTHER_WORDS = frozenset(_ENGLISH.split()), frozenset(_OTHER.split())
_OTHER_LETTER = re.compile(r"[À-ÖØ-öø-ɏͰ-\u1fff\u3040-\ud7ff]")


def is_foreign(text: str) -> bool:
    """Judged by its start. Data and very short texts count as English."""
    sample = text[:_SAMPLE]
    words = sample.lower().split()
    other = sum(map(_OTHER_WORDS.__contains__, words))
    if not sample.isascii():
        other += (len(_OTHER_LETTER.findall(sample)) + 1) // 2
    return other > sum(map(_ENGLISH_WORDS.__contains__, words)) + len(words) // 20
