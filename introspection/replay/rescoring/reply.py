"""Scores a recorded reply's own tokens under another file of the model. A is the record, and B the other file."""

import math
from collections.abc import Iterator
from itertools import groupby

from introspection.replay.rescoring.result import Choice, Obstacle, Place, Scoring
from introspection.scope.prefix import Prefix, lacks_end, prefix_of
from proxy.records import Alternative, Round, Token, Turn
from proxy.upstream.llama_api import LlamaRoutes, RouteError
from proxy.wire.think_tags import TagPairs

# It keeps a grammar short.
_AT_ONCE = 256
_PLACES = 3
_CONTEXT_TOKENS = 16
_SAMPLED_IDS = 200


async def score_reply(llama: LlamaRoutes, turn: Turn, round_: Round, limit: int, tags: TagPairs) -> Scoring:
    """B reads the prompt, and writes at most `limit` tokens."""
    if obstacle := _missing_from_record(turn, round_):
        return Scoring(obstacle)
    try:
        if not await _shares_vocabulary(llama, round_.tokens):
            return Scoring("vocabulary")
        prefix = await prefix_of(llama, turn, round_, len(round_.tokens), tags)
        if round_.usage.prompt_tokens not in (None, len(prefix.prompt)):
            return Scoring("prompt")
        recorded = prefix.sources[: min(limit, _known_length(prefix, round_))]
        if not (runs := list(_runs(recorded, prefix, round_))):
            return Scoring("gaps")
        both: list[tuple[Token, Token]] = []
        for start, end, then_end in runs:
            given = [*prefix.prompt, *prefix.written[:start]]
            for at, b in (await llama.forced(given, prefix.written[start:end], then_end=then_end)).items():
                a = recorded[start + at] if at < end - start + then_end else None
                if a and a.id == b.id and _is_measured(b):
                    both.append((a, b))
                elif a and a.text and a.id != b.id:
                    return Scoring("refused", "it did not write the tokens that it was given")
    except RouteError as error:
        return Scoring("refused", str(error))
    if not both:
        return Scoring("unmeasured")
    length = max(round_.usage.completion_tokens or 0, len(prefix.written))
    return _summed(both, round_.tokens, min(limit, length), length)


def _missing_from_record(turn: Turn, round_: Round) -> Obstacle | None:
    measured = [token for token in round_.tokens if token.logprob is not None]
    if not measured:
        return "no_probabilities"
    if round_.probs == "post_sampling":
        return "post_sampling"
    return "no_ids" if turn.origin == "import" or all(token.id is None for token in measured) else None


async def _shares_vocabulary(llama: LlamaRoutes, tokens: list[Token]) -> bool:
    """Whether B reads the recorded ids as the recorded text. The runners-up give evidence even in a one-word reply."""
    listed: list[Token | Alternative] = [*tokens, *(each for token in tokens for each in token.alternatives)]
    # A part of a character has no text of its own, and a record trims white space and cuts think tags out of tokens.
    words = {each.id: each.text.strip() for each in listed if each.id is not None and each.text.isascii()}
    words = dict([(id_, text) for id_, text in words.items() if text][:_SAMPLED_IDS])
    try:
        spelled = iter(await llama.text(list(words)))
    except RouteError:  # an id lies beyond B's vocabulary
        await llama.text([])
        return False
    return all(letter in spelled for text in words.values() for letter in text)


def _known_length(prefix: Prefix, round_: Round) -> int:
    """How many of the rebuilt ids can be trusted. After a wrong one, B would be reading another text than A did."""
    sources = prefix.sources
    # The server's count can bear out a bare tag, but not spacing that was guessed from that very count.
    if not prefix.guesses_spacing and len(sources) + lacks_end(round_) == round_.usage.completion_tokens:
        return len(sources)
    # Servers lose ids at tags, at tool markup and within characters, so stop at the first of those.
    part = None
    for at, token in enumerate(sources):
        if part is None and round_.reasoning and (token is None or token.part == "other"):
            continue  # the opening think tag
        part = part or (token and token.part)
        if token is None or token.part != part or part == "tool_call":
            return at
    return len(sources)


def _is_measured(token: Token | None) -> bool:
    """It has a probability of its own, and it is known which token came first."""
    if token is None or token.logprob is None or token.forced:
        return False
    return bool(token.alternatives) or token.logprob > math.log(0.5)


def _runs(recorded: list[Token | None], prefix: Prefix, round_: Round) -> Iterator[tuple[int, int, bool]]:
    """The stretches for B to write, and whether the end token follows. What lies between them B only reads."""

    def can_be_forced(at: int) -> bool:
        token, previous = recorded[at], recorded[at - 1] if at else None
        if token is None or not token.text or "\ufffd" in token.text:
            return False
        ends_a_character = previous is not None and not previous.text and not token.text.isascii()
        return _is_measured(token) and not ends_a_character

    last = recorded[-1] if len(recorded) == len(prefix.written) else None
    has_end = last is not None and not last.text and _is_measured(last) and round_.finish_reason != "length"
    for is_forced, group in groupby(range(len(recorded)), can_be_forced):
        positions = list(group)
        for start in positions[::_AT_ONCE] if is_forced else ():
            end = min(start + _AT_ONCE, positions[-1] + 1)
            yield start, end, has_end and end == len(recorded) - 1


def _summed(both: list[tuple[Token, Token]], tokens: list[Token], within_limit: int, length: int) -> Scoring:
    index = {id(token): at for at, token in enumerate(tokens)}
    places = [_place(a, b, tokens, index[id(a)]) for a, b in both if _top(a).id != _top(b).id]
    return Scoring(
        tokens=len(both),
        same_top=len(both) - len(places),
        change=sum(_listed(b)[0].logprob - _listed(a)[0].logprob for a, b in both),
        unmeasured=within_limit - len(both),
        past_limit=length - within_limit,
        places=sorted(places, key=lambda place: -place.distance)[:_PLACES],
    )


def _listed(token: Token) -> list[Alternative]:
    """The token itself, and then its runners-up."""
    assert token.logprob is not None
    return [Alternative(token.text, token.logprob, token.id), *token.alternatives]


def _top(token: Token) -> Alternative:
    return max(_listed(token), key=lambda each: each.logprob)


def _place(a: Token, b: Token, tokens: list[Token], index: int) -> Place:
    in_a, in_b = ({each.id: math.exp(each.logprob) for each in _listed(token)} for token in (a, b))
    a_top, b_top = _top(a), _top(b)

    def lead(token: Token, known: dict[int | None, float], rival: Alternative) -> float:
        # One that is not listed is no likelier than the second of those that are.
        second = sorted(known.values())[-2] if token.alternatives else 1 - max(known.values())
        return max(known.values()) - known.get(rival.id, second)

    choices = [Choice(each.text, in_a.get(each.id), in_b.get(each.id)) for each in (a_top, b_top, _listed(b)[0])]
    before = "".join(token.text for token in tokens[max(0, index - _CONTEXT_TOKENS) : index])
    return Place(index, before, choices[0], choices[1], choices[2], lead(a, in_a, b_top) + lead(b, in_b, a_top))
