"""Whether a budget ended a round's thinking, and where. No server reports it, so it is read from the reply."""

from typing import NamedTuple

from proxy.analysis.text.regex import Regex
from proxy.assist.prompts import CLOSING_SENTENCE
from proxy.records import Json, Round, Token
from proxy.wire.loose_json import as_count, as_object, as_text
from proxy.wire.settings import BUDGET_FIELDS, FORMAT_FIELDS

# Probabilities are taken before the budget acts, so what it forces reads as less likely than a sampler would pick.
_FORCED_BELOW, _SURELY_FORCED_BELOW = -8.0, -14.0
_LONGEST_CLOSING, _FEWEST_FORCED = 48, 3
# A stream loses a few entries around the tags, and a server finishes the character that it has begun.
_SLACK = 3
_CHARACTERS_A_TOKEN = (2, 6)
_ENDS_A_SENTENCE = Regex(r"[.!?…。！？`)\]}\"”*$]\s*\Z")
_DANGLES = Regex(r"(?:[a-z],| (?:the|an|of|and|but|or|because|than|maybe|I|I'm|let's))\s*\Z")


class Cut(NamedTuple):
    """The model's own words end at `at`. With `closed`, the server wrote a closing sentence after them."""

    at: int
    closed: bool


def budget_in(settings: Json) -> int | None:
    given = (*map(settings.get, BUDGET_FIELDS), as_object(settings.get("thinking")).get("budget_tokens"))
    return next((budget for budget in map(as_count, given) if budget is not None), None)


def thinking_cut_in(round_: Round) -> Cut | None:
    thinking = round_.reasoning.rstrip()
    if not thinking:
        return None
    for sentence in (as_text(round_.settings.get("reasoning_budget_message")).strip(), CLOSING_SENTENCE.strip()):
        if sentence and thinking.endswith(sentence):
            return Cut(len(thinking) - len(sentence), closed=True)
    if not round_.answer.strip() and not round_.tool_calls and round_.finish_reason != "stop":
        return None  # the whole reply was cut off
    has_unlikely = any(token.logprob and token.logprob < _FORCED_BELOW for token in round_.tokens)
    if has_unlikely and not any(map(round_.settings.get, FORMAT_FIELDS)):
        if (at := _forced_from(_measured_thinking(round_))) is not None:
            return Cut(at, closed=True)
        if _tag_was_forced(round_.tokens):
            return Cut(len(thinking), closed=False)
    return Cut(len(thinking), closed=False) if _ran_out(round_, thinking) else None


def mark_closing(round_: Round) -> None:
    """What a budget forced is not the model's choice."""
    if round_.tokens and (cut := thinking_cut_in(round_)):
        for token in (*_closing_tag(round_.tokens), *(each for each in round_.tokens if each.part == "thinking")):
            if token.logprob is not None and (token.part == "other" or token.offset + len(token.text) > cut.at):
                token.forced = True


def _measured_thinking(round_: Round) -> list[Token]:
    return [token for token in round_.tokens if token.part == "thinking" and token.logprob is not None]


def _is_unlikely(token: Token) -> bool:
    return token.logprob is not None and token.logprob < _FORCED_BELOW


def _forced_from(tokens: list[Token]) -> int | None:
    """The server's own closing sentence: very unlikely tokens at the end, and none before, as a hot sampler leaves."""
    unlikely = [token for token in tokens[-_LONGEST_CLOSING:] if _is_unlikely(token)]
    is_forced = len(unlikely) >= _FEWEST_FORCED or any((each.logprob or 0) < _SURELY_FORCED_BELOW for each in unlikely)
    if not is_forced or any(map(_is_unlikely, tokens[:-_LONGEST_CLOSING])):
        return None
    # After a forced word the model is soon sure of the next, which it never is in token soup.
    is_coherent = any(
        (token.logprob or 0) > -1 for token in tokens[-_LONGEST_CLOSING:] if token.offset > unlikely[0].offset
    )
    return unlikely[0].offset if is_coherent else None


def _closing_tag(tokens: list[Token]) -> list[Token]:
    """Only some replies list it."""
    tag: list[Token] = []
    last = next((at for at in reversed(range(len(tokens))) if tokens[at].part == "thinking"), len(tokens))
    for token in tokens[last + 1 : last + 6]:
        if token.part != "other" or not token.text:
            break
        tag.append(token)
        if token.text.rstrip().endswith((">", "]")):
            return tag
    return []


def _tag_was_forced(tokens: list[Token]) -> bool:
    return any(map(_is_unlikely, _closing_tag(tokens)))


def _ran_out(round_: Round, thinking: str) -> bool:
    budget, end = budget_in(round_.settings), max(0, len(thinking) - 20)
    if not budget:
        # It may be the server's own.
        return bool(_DANGLES.search(thinking, end)) and bool(round_.answer.strip() or round_.tool_calls)
    counted = round_.usage.reasoning_tokens or len(_measured_thinking(round_))
    if counted and abs(counted - budget) <= 1:
        return True
    fewest, most = _CHARACTERS_A_TOKEN
    is_near = (counted and abs(counted - budget) <= _SLACK) or fewest * budget <= len(thinking) <= most * budget
    return bool(is_near) and not _ENDS_A_SENTENCE.search(thinking, end)
