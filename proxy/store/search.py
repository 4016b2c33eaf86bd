"""The full-text index, and what a typed query means."""

import re
import unicodedata
from typing import NamedTuple

from sqlite_utils import Database

from proxy.store.database import counter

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
_MATCH_LENGTH, _BEFORE_MATCH = 160, 40
# One letter for one, so that offsets hold.
_UNACCENTED = {
    code: unicodedata.normalize("NFD", chr(code))[0] for code in (*range(0xC0, 0x250), *range(0x1E00, 0x1F00))
}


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
    if _belongs_in_index(db, seq):
        db.execute("INSERT INTO search (rowid, text) VALUES (?, ?)", [seq, _indexed_text(db, seq)])


def unindex(db: Database, seq: int) -> None:
    """Call this before the turn's text changes."""
    if _belongs_in_index(db, seq):
        db.execute("INSERT INTO search (search, rowid, text) VALUES ('delete', ?, ?)", [seq, _indexed_text(db, seq)])


def match_in(db: Database, seq: int, terms: list[str]) -> str:
    """The words around the first hit, or nothing if only the index's looser reading of a term found the turn."""
    pattern = re.compile("|".join(map(_pattern, terms)), re.IGNORECASE)
    for text in _texts(db, seq):
        if hit := pattern.search(text if text.isascii() else text.translate(_UNACCENTED)):
            start = max(0, hit.start() - _BEFORE_MATCH)
            if start:
                start = text.find(" ", start, hit.start()) + 1 or start
            end = start + _MATCH_LENGTH
            return ("…" if start else "") + " ".join(text[start:end].split()) + ("…" if end < len(text) else "")
    return ""


def _pattern(term: str) -> str:
    words = r"\W+".join(map(re.escape, term.translate(_UNACCENTED).split()))
    before = "(?<![a-z0-9])" if term[0].isalnum() and not _UNSPACED.match(term) else ""
    after = "(?![a-z0-9])" if term[-1].isalnum() and not _UNSPACED.match(term[-1]) and not _is_prefix(term) else ""
    return before + words + after


def _belongs_in_index(db: Database, seq: int) -> bool:
    """While the index is rebuilt, newest first, the older turns are not in it yet."""
    return max(seq, 0) >= counter(db, "indexed_from")


def _texts(db: Database, seq: int) -> list[str]:
    texts = db.execute("SELECT user_text, answer, note FROM details WHERE seq = ?", [seq]).fetchone() or ()
    thoughts = db.execute("SELECT reasoning FROM rounds WHERE seq = ? ORDER BY number", [seq])
    return [*texts, *(reasoning for (reasoning,) in thoughts)]


def _indexed_text(db: Database, seq: int) -> str:
    return _spaced("\n".join(_texts(db, seq)))


def _is_prefix(term: str) -> bool:
    tail = term[-_SHORTEST_PREFIX:]
    return len(tail) == _SHORTEST_PREFIX and tail.isalpha() and not _UNSPACED.search(tail)


def _spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", text)
