"""Names of people, places and things, known by their capitals. English only: German capitalises every noun."""

import re

from proxy.analysis.text.language import is_english
from proxy.analysis.text.regex import Regex
from proxy.analysis.text.sentences import Prose
from proxy.wire.think_tags import Span

_FUNCTION_WORDS = """a about according after all also although an and another any approximately are around as at based
be because been before being between both but by called can could currently despite did do does during each either even
every finally first for from had has have he her here his how however i if in indeed instead into is it its just known
let like located many may maybe more most much my named neither next no none nor not nothing now of on once one only or
other our over perhaps probably roughly second several she since so some such than that the their then there therefore
these they third this those though through thus to today under unfortunately until was we were what when where whether
which while who why will with would yet you your"""
_INTERJECTIONS = """absolutely actually ah alright answer awesome certainly cheers cool correct definitely done enjoy
exactly false fine good goodbye got great hello hey hi hmm nice nope note oh ok okay oops perfect please right sorry
sure thank thanks true understood unknown wait welcome well wow yeah yep yes"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())
_NO_NAMES = FUNCTION_WORDS | frozenset(_INTERJECTIONS.split())
_WORD = r"[A-ZÀ-ÖØ-ÞĀ-Ž][^\W\d_]{1,30}(?:-[^\W\d_]{1,30}|['’][A-Z][a-z]{1,30})?"
_RUN = Regex(rf"(?<![\w/@.\\-]){_WORD}(?: (?:(?:of|de|da|van|von|la|[A-Z]\.) )?{_WORD}){{0,5}}(?![\w@/]|\.\w|['’][^s])")
_OPENS = Regex(r"(?:\A|[.!?:…\n|—]|[^\w\s,;)*&(-])[\s*_>#\"“'(\d.)-]*\Z")
_HEADING = Regex(r"^(?:#{1,6} .*|[ \t>*+\d.-]{0,8}\*\*[^*\n]{1,80}(?::\*\*|\*\*:)|\*\*[^*\n]{1,80}\*\*(?=\n))", re.M)
_IS_THE_ANSWER = Regex(r"[*_]{0,2}(?:[.!]?[*_]{0,2}\s*\Z|\.\s|, [A-Z]| (?:is|was) the | (?:wrote|won|invented) )")


def find_names(prose: Prose) -> list[Span]:
    if not is_english(prose.text):
        return []
    text = _HEADING.sub(lambda heading: "\n" * len(heading[0]), prose.text)
    first_word = len(text) - len(text.lstrip(' \n*_"“'))
    names, doubtful = [], []
    for run in _RUN.finditer(text):
        start, end = run.span()
        opens = bool(_OPENS.search(text[max(0, start - 12) : start]))
        while start < end and (word := text[start:end].partition(" ")[0]).lower() in _NO_NAMES:
            start, opens = start + len(word) + 1, False
        if start >= end:
            continue
        # Any word may open a sentence, so there a capital alone is not enough.
        if not opens or " " in text[start:end] or (start == first_word and _IS_THE_ANSWER.match(text, end)):
            names.append((start, end))
        else:
            doubtful.append((start, end))
    known = {word for start, end in names for word in text[start:end].split()}
    return sorted(names + [(start, end) for start, end in doubtful if text[start:end] in known])
