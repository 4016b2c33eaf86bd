"""The token ids that a round had read and written up to a fork, and whatever keeps them from being exact."""

from dataclasses import dataclass, field
from itertools import groupby, takewhile

from introspection.scope.lost_tags import bounds, restore_tags
from proxy.records import Json, Round, Token, Turn, to_json
from proxy.upstream.llama_api import LlamaRoutes
from proxy.wire.dialects.base import RESULT_NOT_STORED
from proxy.wire.loose_json import as_count, as_object
from proxy.wire.stored_request import stored_body
from proxy.wire.think_tags import TagPairs, opens_thinking

_PROMPT_TAIL = 16


@dataclass
class Prefix:
    prompt: list[int] = field(default_factory=list)
    written: list[int] = field(default_factory=list)
    # For each of `written`, its recorded token. None where the text was tokenised afresh.
    sources: list[Token | None] = field(default_factory=list)
    tags: tuple[str, str] = ("<think>", "</think>")
    # Why it is approximate. Empty if it is exact.
    why: list[str] = field(default_factory=list)
    # White space that the record lacks was put around the closing tag.
    guesses_spacing: bool = False

    def doubt(self, why: str) -> None:
        if why not in self.why:
            self.why.append(why)


def inherited_tokens(turn: Turn) -> int:
    """How many of a branch's tokens it was given rather than wrote."""
    return as_count(as_object(turn.meta.get("branch")).get("inherited_tokens")) or 0


def request_of(turn: Turn, round_: Round) -> Json:
    """The round's request, or the least that is known of it."""
    if (body := stored_body(round_)) is not None:
        return body
    asked = {"messages": [{"role": "user", "content": turn.user_text}]}
    return round_.settings | (asked if round_.api == "chat" else {"prompt": turn.user_text})


def markup_at(round_: Round, index: int) -> str:
    """The tags and spacing that begin at this token."""
    return "".join(token.text for token in takewhile(lambda token: token.part == "other", round_.tokens[index:]))


async def prefix_of(llama: LlamaRoutes, turn: Turn, round_: Round, count: int, pairs: TagPairs) -> Prefix:
    """For the round's first `count` tokens."""
    prefix, tokens = Prefix(), round_.tokens
    if _begins_with_end_of_prompt(turn, round_):
        tokens, count = tokens[1:], max(0, count - 1)
    await _read_prompt(llama, turn, round_, prefix)
    tail = await llama.text(prefix.prompt[-_PROMPT_TAIL:])
    begun = tail + "".join(token.text for token in round_.tokens[:_PROMPT_TAIL])
    prefix.tags = next((pair for pair in pairs if pair[0] in begun), pairs[0] if pairs else prefix.tags)
    missing = _missing_ids(turn, round_)
    if turn.origin == "import" or (missing != 0 and not any(token.id is not None for token in round_.tokens)):
        tokens = [Token(token.text, token.part) for token in tokens]  # ids of an unknown vocabulary
    if missing != 0:
        tokens = await without_split_characters(llama, tokens)
    if missing != 0 and round_.reasoning.strip():
        tokens = await _with_tags(llama, turn, round_, tokens, count, prefix, opens_thinking(tail, pairs))
    else:
        tokens = tokens[:count]
    for has_ids, run in groupby(tokens, lambda token: token.id is not None):
        if has_ids:
            prefix.sources += (listed := list(run))
            prefix.written += (token.id for token in listed if token.id is not None)
        else:
            prefix.written += (fresh := await llama.ids("".join(token.text for token in run)))
            prefix.sources += [None] * len(fresh)
            prefix.doubt("Some text before the fork came without its token ids, and was tokenised afresh.")
    if missing and not prefix.why and not _may_lose_ids(round_.tokens[count:], round_):
        prefix.doubt(f"The server wrote {missing} more tokens than it listed, perhaps before the fork.")
    return prefix


async def _read_prompt(llama: LlamaRoutes, turn: Turn, round_: Round, prefix: Prefix) -> None:
    body, size = request_of(turn, round_), round_.usage.prompt_tokens
    given = body.get("prompt")
    if isinstance(given, list) and all(type(each) is int for each in given):
        prefix.prompt, size = given[: as_count(as_object(turn.meta.get("branch")).get("prompt_tokens"))], None
    else:
        text = given if isinstance(given, str) else await llama.templated(body)
        prefix.prompt = await llama.ids(text, is_prompt=True)
    if round_.context is None:
        prefix.doubt("The request was not stored, so the question alone stands in for it.")
    elif RESULT_NOT_STORED.encode() in to_json(body):
        prefix.doubt("The request's tool results were not stored.")
    elif size not in (None, len(prefix.prompt)):
        prefix.doubt(f"The prompt had {size} tokens, and has {len(prefix.prompt)} as it is rebuilt.")


def _missing_ids(turn: Turn, round_: Round) -> int | None:
    """By the server's own count, if it gave one."""
    if round_.usage.completion_tokens is None or turn.origin == "import":
        return None
    return (
        round_.usage.completion_tokens + inherited_tokens(turn) - sum(token.id is not None for token in round_.tokens)
    )


def lacks_end(round_: Round) -> bool:
    """A chat stream counts the end token, and does not list it."""
    return round_.finish_reason != "length" and bool(round_.tokens) and round_.tokens[-1].text != ""


def _tokens_written(turn: Turn, round_: Round) -> int | None:
    """How many tokens the record would list if none were lost, by the server's count."""
    counted = None if turn.origin == "import" else round_.usage.completion_tokens
    return None if counted is None else counted + inherited_tokens(turn) - lacks_end(round_)


def _begins_with_end_of_prompt(turn: Turn, round_: Round) -> bool:
    """If the template closes the thinking itself, llama-server streams the spacing after that as if it were written."""
    has_ids = [token.id is not None for token in round_.tokens]
    if len(has_ids) < 2 or has_ids[0] or round_.tokens[0].text.strip() or not all(has_ids[1:]):
        return False
    return len(has_ids) - 1 == _tokens_written(turn, round_)


async def _with_tags(
    llama: LlamaRoutes, turn: Turn, round_: Round, tokens: list[Token], count: int, prefix: Prefix, has_opening: bool
) -> list[Token]:
    """The first `count` of the round's `tokens`. A stream gives no ids for think tags, or only some."""
    restored = await restore_tags(llama, tokens, prefix.tags, has_opening, _tokens_written(turn, round_))
    (first, last, answer), kept = bounds(tokens), tokens[:count]
    before, between = kept[:first], kept[last:answer]
    if restored.opening:
        before = [restored.opening, *(token for token in before if token in restored.after_opening)]
    if restored.closing and count >= answer:
        between, prefix.guesses_spacing = restored.closing, restored.guesses_spacing
        spacing = ", with the usual line breaks" * restored.guesses_spacing
        prefix.doubt(f"The stream gave no id for {prefix.tags[1]}, so it was put back{spacing}.")
    return [*before, *kept[first:last], *between, *kept[answer:]]


async def without_split_characters(llama: LlamaRoutes, tokens: list[Token]) -> list[Token]:
    """A character of several tokens is listed once, with the last one's id, unless empty tokens hold the others."""
    wide = {(token.id, token.text) for token in tokens if token.id is not None and not token.text.isascii()}
    split = {(id_, text) for id_, text in wide if text.strip() not in await llama.text([id_])}
    return [
        Token(token.text, token.part) if (token.id, token.text) in split and (not at or tokens[at - 1].text) else token
        for at, token in enumerate(tokens)
    ]


def _may_lose_ids(rest: list[Token], round_: Round) -> bool:
    """Whether what follows the fork accounts for ids that are missing."""
    ends_thinking = any(token.part == "thinking" for token in rest)
    return ends_thinking or bool(round_.tool_calls) or any(each.id is None or not each.text.isascii() for each in rest)
