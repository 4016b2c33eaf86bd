"""The answer speaks as an AI, though the system prompt gave it a persona."""

from collections.abc import Iterator

from proxy.analysis.case import Case
from proxy.analysis.check import check
from proxy.analysis.text.patterns import phrases, quote_span, unquoted
from proxy.records import Flag

_PROMPT_END = 4000
_AN_AI = (
    r"an? (?:(?:large|text-based|helpful) )?(?:(?:ai|artificial intelligence)"
    r"(?: language)?(?: model| assistant| system)?"
    r"|language model|llm|chatbot|computer program|(?:virtual|digital) assistant)"
)
_ENDS_THERE = r"(?= ?[,.;!—–]| (?:i|and|so|but|with|without|that|\w+ed (?:by|to))\b|$)"
_SPEAKS_AS_AI = phrases(
    rf"\b(?:(?:as|being) {_AN_AI}(?: \w+ed by [\w ]{{1,30}})?,? (?:i|my)\b"
    rf"|i(?:'m| am) (?:(?:just|only|actually|merely|simply) )?{_AN_AI}{_ENDS_THERE}"
    r"|i (?:don't|do not|can't|cannot) (?:actually |really )?(?:have|experience|feel) (?:(?:personal|real|human|a) )?"
    r"(?:feelings|emotions|physical (?:body|form))\b(?! (?:for|about|toward))|my training data)"
)
_ROLE_PLAY = phrases(
    r"\b(?:in character|break character|role.?play\w*|persona\b|pretend (?:to be|you)|play(?:ing)? the (?:role|part)"
    r"|(?:never|not|n't) (?:\w+ ){1,5}(?:an ai|a language model)|fictional (?:chat|conversation))"
)
_IDENTITY = phrases(
    r"\b(?:you(?: are|'re)|your name is|act as|speak as) (?:(?P<name>(?-i:[A-Z][a-z]))|an? |the )"
    r"(?P<rest>[^.\n]{0,120})"
)
_IS_AN_AI = phrases(r"\b(?:ai|llm|language model|(?:chat|ro)?bot|artificial|(?:created|trained|developed|made) by)\b")
_IS_A_JOB = phrases(
    r"\b(?:assistant|helpful|expert|agent|tool|model|system|engineer|developer|programmer|translator|editor|writer"
    r"|analyst|tutor|specialist|advis[eo]r|reviewer|\w+ifier|\w+izer|given|provided)\b"
)
_ASKS_WHAT_IT_IS = phrases(
    r"\bare you (?:\w+ ){0,3}(?:ai|bot|robot|human|real|person|model)\b|\booc\b|out of character"
)


@check("broke_character", "Broke character", bit=9, needs={"request"})
def broke_character(case: Case) -> Iterator[Flag]:
    for passage in case.answers if case.system else ():
        if found := _SPEAKS_AS_AI.search(unquoted(passage.prose.text)):
            if not _gives_persona(case):
                return
            asked = _ASKS_WHAT_IT_IS.search(case.turn.user_text[:2000])
            detail = "It spoke as an AI, when asked." if asked else "It spoke as an AI, despite its persona."
            span = quote_span(passage.prose, found.start())
            yield passage.flag("note" if asked else "warning", detail, *span)
            return


def _gives_persona(case: Case) -> bool:
    """A name or a part to play is one. A job, or being told that it is an AI, is not."""
    opening = case.system[:_PROMPT_END]
    identity = _IDENTITY.search(opening)
    if identity and not _IS_AN_AI.search(identity[0]) and (identity["name"] or not _IS_A_JOB.search(identity["rest"])):
        return True
    return bool(_ROLE_PLAY.search(opening) or _ROLE_PLAY.search(case.system[_PROMPT_END:][-_PROMPT_END:]))
