"""Luna's tokens, laid over the text that she stored, which is trimmed and may have been added to."""

import zlib
from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, TypeAdapter

from proxy.analysis.confidence import mean_confidence
from proxy.records import Alternative, Part, Round, Token, Turn

_Logprob = Annotated[float, AfterValidator(lambda value: min(0.0, max(-9998.0, value)))]
_Entry = tuple[str, str, _Logprob | None, list[tuple[str, _Logprob]] | None]
_RUNS = TypeAdapter(list[list[_Entry]])
_PARTS: dict[str, Part] = {"t": "thinking", "a": "answer", "c": "tool_call"}
_OPENING = 20


def add_tokens(turn: Turn, packed: bytes) -> None:
    try:
        runs = _RUNS.validate_json(zlib.decompress(packed))
    except (zlib.error, ValueError):
        raise ValueError("its tokens are damaged, so it is stored without them") from None
    # A row without headings may have had more runs than it shows rounds. The last run is the answer's.
    spare = max(0, len(runs) - len(turn.rounds))
    runs = [[entry for run in runs[: spare + 1] for entry in run], *runs[spare + 1 :]]
    for round_, run in zip(reversed(turn.rounds), reversed(runs), strict=False):
        if run:
            round_.tokens, round_.probs = _tokens(round_, run), "raw"
    if turn.confidence is None:
        turn.confidence = mean_confidence(turn.rounds)


def _tokens(round_: Round, run: list[_Entry]) -> list[Token]:
    tokens = [
        Token(text, _PARTS.get(part, "other"), 0, logprob, None, [Alternative(*other) for other in others or ()])
        for text, part, logprob, others in run
    ]
    # Thinking between inline tags is labelled as answer.
    if round_.reasoning and not any(token.part == "thinking" for token in tokens):
        closed, written = "".join(token.text for token in tokens).find("</think>"), 0
        for token in tokens:
            if written < closed and token.part == "answer":
                token.part = "thinking"
            written += len(token.text)
    tokens = _spelling(_spelling(tokens, "thinking", round_.reasoning), "answer", round_.answer)
    ends: dict[Part, int] = {}
    for token in tokens:
        token.offset = ends.get(token.part, 0)
        ends[token.part] = token.offset + len(token.text)
    return tokens


def _spelling(tokens: list[Token], part: Part, text: str) -> list[Token]:
    """Makes the part's tokens spell `text`: those outside it become `other`, and text without tokens a gap."""
    at = _start_in(text, "".join(token.text for token in tokens if token.part == part))
    laid: list[Token] = []
    done = after_last = 0
    for token in tokens:
        if token.part != part:
            laid.append(token)
            continue
        piece, start = token.text[max(0, -at) : max(0, len(text) - at)], max(0, at)
        at += len(token.text)
        if piece and text.startswith(piece, start):
            laid += [Token(text[done:start], part)] if start > done else []
            laid.append(replace(token, text=piece))
            done, after_last = start + len(piece), len(laid)
        else:
            laid.append(replace(token, part="other"))
    if text[done:]:
        laid.insert(after_last or (len(laid) if part == "answer" else 0), Token(text[done:], part))
    return laid


def _start_in(text: str, spelt: str) -> int:
    """Where in `text` the tokens begin. Negative if they begin before it."""
    for found in (spelt.rfind(text), spelt.find(text[:_OPENING])):
        if found >= 0:
            return -found
    found = text.find(spelt.strip()[:_OPENING])
    return found - (len(spelt) - len(spelt.lstrip())) if found >= 0 else len(text)
