"""The full-text index, and what a typed query means."""

import re
from typing import NamedTuple

from sqlite_utils import Database

# Scripts that are written without spaces are indexed character by character.
# Entries are deleted by repeating their text, so changing this needs a migration that rebuilds the index.
_UNSPACED = re.compile(
    "[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]+"
)
_TERM = re.compile(r'"([^"]+)"|(\S+)')
_WORD_CHARACTER = re.compile(r"[^\W_]")
_PUNCTUATION = re.compile(r"[^\w\s]|_")
# Shorter prefixes match too much of the index to be quick.
_SHORTEST_PREFIX = 3


class Query(NamedTuple):
    """`words` is for the index. That drops punctuation, so terms which have any are also `literals` to look for."""

    words: str
    literals: list[str]


def search_terms(typed: str) -> list[str]:
    terms = ((phrase or word).strip() for phrase, word in _TERM.findall(typed.replace("\0", " ")))
    return [term for term in terms if term]


def parse_query(typed: str) -> Query:
    terms = search_terms(typed)
    phrases = [
        '"{}"{}'.format(_spaced(term).replace('"', " "), "*" if _is_prefix(term) else "")
        for term in terms
        if _WORD_CHARACTER.search(term)
    ]
    return Query(" ".join(phrases), [term for term in terms if _PUNCTUATION.search(term)])


def index(db: Database, seq: int) -> None:
    db.execute("INSERT INTO search (rowid, text) VALUES (?, ?)", [seq, _stored_text(db, seq)])


def unindex(db: Database, seq: int) -> None:
    """Call this before the turn's text changes."""
    db.execute("INSERT INTO search (search, rowid, text) VALUES ('delete', ?, ?)", [seq, _stored_text(db, seq)])


def _stored_text(db: Database, seq: int) -> str:
    texts = db.execute("SELECT user_text, answer, note FROM details WHERE seq = ?", [seq]).fetchone()
    thoughts = db.execute("SELECT reasoning FROM rounds WHERE seq = ? ORDER BY number", [seq])
    return _spaced("\n".join([*texts, *(reasoning for (reasoning,) in thoughts)]))


def _is_prefix(term: str) -> bool:
    tail = term[-_SHORTEST_PREFIX:]
    return len(tail) == _SHORTEST_PREFIX and tail.isalpha() and not _UNSPACED.search(tail)


def _spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", text)
