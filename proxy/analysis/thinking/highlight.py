"""The sentence where the thinking concludes."""

from collections.abc import Sequence
from itertools import islice

from proxy.analysis.text.patterns import phrases
from proxy.analysis.text.regex import Regex
from proxy.analysis.text.sentences import Prose
from proxy.analysis.thinking.thinking_budget import thinking_cut_in
from proxy.records import Round

_LONGEST = 200
_TAIL = 1500
_MOST_ROUNDS = 5
_RESTATES = phrases(
    r"^(?:(?:okay|ok|alright|so|first|now|hmm),? ){0,2}(?:the )?(?:user|question|they|problem)"
    r"(?:'s \w+| query| is| has| just)?"
    r" (?:ask|want|say|said|is\b|request|provid|sent)"
)
_FILLER = phrases(
    r"\b(?:let me|let's|i'll|i will|i should|i need to|time to|now,? (?:to|i)|just)(?: now| just| also)? "
    r"(?:write|put|draft|format|structure|craft|compose|present|phrase|make sure|follow|keep|double.check"
    r"|check (?:if|that|again)"
    r"|think|see|wrap|summari[sz]e|finali[sz]e|answer(?: now)?\W*$|respond(?: now)?\W*$)"
    r"|^(?:also,? )?(?:make sure|keep|no need|avoid|ensure|double.check|check (?:if|for|that))\b"
    r"|^provide\b.{0,20}$|\bgo with (?:that|this|it)\W*$|\b(?:concise(?:ly)?|friendly|tone|markdown|straightforward)\b"
    r"|\b(?:that|this|it)(?:'s| is| should| seems| sounds| looks| makes)(?: be)? "
    r"(?:it|all|do|work|cover|good|right|fine|correct|sense|solid|enough|the (?:answer|solution)\W*$)\b"
    r"|^(?:(?:okay|ok|yes|yeah|yep|alright|right|good|done|hmm|wait|so)\b\W*)+$"
)
_CONCLUDES = phrases(
    r"^(?:(?:okay|yes|yeah|alright),? )?(?:so|therefore|thus|hence|in (?:conclusion|short|summary)|overall)\b|, so\b"
    r"|\b(?:answer|result|conclusion)(?: here)?(?: is|:| should be| would be| must be)"
    r"|\b(?:go with|(?:'ll|will|should|need to|must) (?:call|use|say|tell))\b"
)
_DECIDES = phrases(
    r"^(?:therefore|thus|hence|in conclusion)\b|\b(?:answer|result)(?: here)?(?: is|:| should be| would be| must be)"
    r"|\b(?:'ll|will) go with\b"
)
_DOUBTS = phrases(r"^(?:but )?(?:wait|hmm|maybe|perhaps|alternatively|if)\b")
_MARKUP = Regex(r"^(?:[-*#>]+|\d+\.) |\*\*")


def highlight(rounds: Sequence[Round]) -> str:
    """Thinking that only restates the question, or is only filler, is shown by its last sentence.

    Thinking that was cut short has a highlight only if it had come to an answer.
    """
    fallback = ""
    for round_ in islice((round_ for round_ in reversed(rounds) if round_.reasoning), _MOST_ROUNDS):
        cut = thinking_cut_in(round_)
        sentences = _closing_sentences(round_.reasoning[: cut.at if cut else None].rstrip())
        if cut:
            sentences = list(filter(_decides, sentences))
        scored = [(_score(text) - 0.4 * age, text) for age, text in enumerate(reversed(sentences))]
        if best := next((text for _, text in sorted(scored, reverse=True) if _tells(text)), None):
            return _shortened(best)
        fallback = fallback or (sentences[-1] if sentences else "")
    return _shortened(fallback)


def _closing_sentences(thinking: str) -> list[str]:
    prose = Prose(thinking[-_TAIL:])
    spans = prose.sentences
    if len(thinking) > _TAIL:
        spans = spans[1:] or spans  # the first has lost its beginning
    return [" ".join(_MARKUP.sub("", prose.original[start:end]).split()) for start, end in spans[-12:]]


def _decides(sentence: str) -> bool:
    is_whole = sentence.rstrip("\"'”’)").endswith((".", "!")) and not sentence.endswith("...")
    return is_whole and bool(_DECIDES.search(sentence)) and _tells(sentence) and not _DOUBTS.match(sentence)


def _tells(sentence: str) -> bool:
    if sentence.endswith(("?", '?"', ":")) or "```" in sentence or not any(map(str.isalnum, sentence)):
        return False
    if _FILLER.search(sentence):
        return bool(_CONCLUDES.search(sentence)) and any(map(str.isdigit, sentence))
    restates = _RESTATES.match(sentence)
    return not restates or ", so " in sentence[restates.end() :]


def _score(sentence: str) -> float:
    concludes = min(2, len(_CONCLUDES.findall(sentence)))
    return (1.5 + 0.5 * concludes if concludes else 0) - 1.5 * bool(_DOUBTS.match(sentence)) - (len(sentence) < 20)


def _shortened(sentence: str) -> str:
    """Cut from the front, since the decision comes last."""
    if len(sentence) <= _LONGEST:
        return sentence
    end = sentence[1 - _LONGEST :]
    return "…" + end[end.find(" ", 0, 30) + 1 :]
