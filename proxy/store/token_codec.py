"""Tokens as compressed columns over a vocabulary, a tenth of their size as JSON objects."""

from collections import defaultdict
from itertools import islice
from typing import get_args

import orjson
import zstandard

from proxy.records import Alternative, Part, Token

_PARTS: tuple[Part, ...] = get_args(Part)
# A log-probability is kept to four decimals, as a positive whole number.
_SCALE = -10_000


def encode(tokens: list[Token]) -> bytes | None:
    if not tokens:
        return None
    vocabulary: dict[tuple[str, int | None], int] = {}
    ends: defaultdict[Part, int] = defaultdict(int)
    skips = []
    for token in tokens:
        skips.append(token.offset - ends[token.part])
        ends[token.part] = token.offset + len(token.text)
    others = [other for token in tokens for other in token.alternatives]
    words = [vocabulary.setdefault((token.text, token.id), len(vocabulary)) for token in tokens]
    other_words = [vocabulary.setdefault((other.text, other.id), len(vocabulary)) for other in others]
    numbers = {
        "ids": [token_id for _, token_id in vocabulary],
        "word": words,
        "part": [_PARTS.index(token.part) for token in tokens],
        "skip": skips,
        "logprob": [None if token.logprob is None else round(token.logprob * _SCALE) for token in tokens],
        "forced": [index for index, token in enumerate(tokens) if token.forced],
        "others": [len(token.alternatives) for token in tokens],
        "other_word": other_words,
        "other_logprob": [round(other.logprob * _SCALE) for other in others],
    }
    # Words and digits compress better in blocks of their own.
    stream = zstandard.ZstdCompressor(level=3).compressobj()
    head = b'{"texts":%b,' % orjson.dumps([text for text, _ in vocabulary])
    first_block = stream.compress(head) + stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
    return first_block + stream.compress(orjson.dumps(numbers)[1:]) + stream.flush()


def columns_json(blob: bytes) -> bytes:
    return zstandard.ZstdDecompressor().decompressobj().decompress(blob)


def decode(blob: bytes | None) -> list[Token]:
    if blob is None:
        return []
    columns = orjson.loads(columns_json(blob))
    texts, ids = columns["texts"], columns["ids"]
    others = (
        Alternative(texts[word], logprob / _SCALE or 0.0, ids[word])
        for word, logprob in zip(columns["other_word"], columns["other_logprob"], strict=True)
    )
    ends = [0] * len(_PARTS)
    tokens = []
    rows = zip(*(columns[name] for name in ("word", "part", "skip", "logprob", "others")), strict=True)
    for word, part, skip, scaled, count in rows:
        offset = ends[part] + skip
        ends[part] = offset + len(texts[word])
        logprob = None if scaled is None else scaled / _SCALE or 0.0
        tokens.append(Token(texts[word], _PARTS[part], offset, logprob, ids[word], list(islice(others, count))))
    for index in columns["forced"]:
        tokens[index].forced = True
    return tokens
