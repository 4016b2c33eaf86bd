"""Puts back the think tags that a stream gave no ids for, and only such spacing as was lost with them."""

from dataclasses import dataclass, field
from itertools import groupby

from proxy.records import Token
from proxy.upstream.llama_api import LlamaRoutes


@dataclass
class Restored:
    """What stands before the thinking, and between it and the answer. None where the record has the tag."""

    opening: Token | None = None
    # The recorded white space that follows the opening tag.
    after_opening: list[Token] = field(default_factory=list)
    closing: list[Token] | None = None
    guesses_spacing: bool = False


def bounds(tokens: list[Token]) -> tuple[int, int, int]:
    """Where the thinking starts and ends, and where the answer starts."""
    parts = [token.part for token in tokens]
    first = parts.index("thinking") if "thinking" in parts else len(parts)
    last = len(parts) - parts[::-1].index("thinking") if "thinking" in parts else first
    return first, last, parts.index("answer", last) if "answer" in parts[last:] else len(parts)


async def restore_tags(
    llama: LlamaRoutes, tokens: list[Token], tags: tuple[str, str], has_opening: bool, written: int | None
) -> Restored:
    """`tokens` are a whole round's, and `written` is how many the server says that they were."""
    (opening, closing), (first, last, answer) = tags, bounds(tokens)
    head, thinking, between, rest = tokens[:first], tokens[first:last], tokens[last:answer], tokens[answer:]
    lacks_opening = not has_opening and opening not in _text(head)
    lacks_closing = bool(rest) and closing not in _text(between)
    head = await _white_space(llama, head) if lacks_opening else head
    between = await _white_space(llama, between) if lacks_closing else between
    ends_line = (await _spelled(llama, thinking[-1:])).endswith("\n")
    starts_line = (await _spelled(llama, rest[:1])).startswith("\n")
    # Of the recorded white space, a line break belongs before the tag, and a blank line after it.
    is_break = not ends_line and bool(between) and (len(between) > 1 or starts_line or _text(between) == "\n")
    before, after = between[:is_break], between[is_break:]

    texts = [opening * lacks_opening, closing * lacks_closing]
    wanted = []
    if lacks_opening and not (await _spelled(llama, [*head, *thinking][:1])).startswith("\n"):
        wanted.append((0, "", "\n"))
    if lacks_closing and not after and not starts_line:
        wanted.append((1, "", "\n\n"))
    if lacks_closing and not before and not ends_line:
        wanted.append((1, "\n", ""))
    if wanted and written is not None:
        lost = written - await _size(llama, [*head, *thinking, *between, *rest])
        for which, left, right in wanted:
            spaced = [f"{left}{text}{right}" if at == which else text for at, text in enumerate(texts)]
            if sum([len(await llama.ids(text)) for text in spaced if text]) <= lost:
                texts = spaced
    return Restored(
        Token(texts[0], "other") if lacks_opening else None,
        head,
        [*before, Token(texts[1], "other"), *after] if lacks_closing else None,
        lacks_closing and texts[1] != closing,
    )


def _text(tokens: list[Token]) -> str:
    return "".join(token.text for token in tokens)


async def _spelled(llama: LlamaRoutes, tokens: list[Token]) -> str:
    """By their ids, since a record trims white space and cuts tags out of tokens."""
    return "".join([token.text if token.id is None else await llama.text([token.id]) for token in tokens])


async def _white_space(llama: LlamaRoutes, tokens: list[Token]) -> list[Token]:
    """Anything else there is a piece of the tag."""
    return [token for token in tokens if (await _spelled(llama, [token])).isspace()]


async def _size(llama: LlamaRoutes, tokens: list[Token]) -> int:
    runs = [(has_ids, list(run)) for has_ids, run in groupby(tokens, lambda token: token.id is not None)]
    return sum([len(run) if has_ids else len(await llama.ids(_text(run))) for has_ids, run in runs])
