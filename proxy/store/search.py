"""The full-text index, and what a typed query means.

An entry cannot be added to, only written anew. So a long tool loop is `unindexed` until it ends: its entry is a
placeholder that every query finds, and the query is then tried on its text.
"""

import re
import sqlite3
import unicodedata
from contextlib import closing
from typing import NamedTuple

from sqlite_utils import Database

# Scripts that are written without spaces are indexed character by character.
# Entries are deleted by repeating their text, so changing this needs a migration that rebuilds the index.
_UNSPACED = re.compile(
    "[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]+"
)
# No text gives this word, since `spaced` would part its characters.
_PLACEHOLDER = "\u5f85\u5f85"
# SQL for the texts in `details` that are searched.
SEARCHED = "user_text || ' ' || coalesce(delivered, '') || ' ' || answer || ' ' || note"
_HAS_WORDS = f"""search MATCH ? AND (NOT t.unindexed OR has_words(?,
    (SELECT {SEARCHED} FROM details d WHERE d.seq = t.seq),
    (SELECT group_concat(reasoning, ' ') FROM rounds r WHERE r.seq = t.seq)))"""
# Keyboards and models differ in the quotation marks that they write. One character for one, so that offsets hold.
_CURLY = {"'": "\u2018\u2019\u201a", '"': "\u201c\u201d\u201e"}
_STRAIGHTENED = {ord(curly): straight for straight, marks in _CURLY.items() for curly in marks}
_CLOSING_MARK = re.compile(r"(?<=[^?\uff1f])[?\uff1f]$")
# The index takes the two halves for neighbouring words, which finds them closely enough and reads no text.
_INNER_APOSTROPHE = re.compile(r"(?<=[^\W_])'(?=[^\W_])")
_TERM = re.compile(r'"([^"]+)"|(\S+)')
_WORD_CHARACTER = re.compile(r"[^\W_]")
_PUNCTUATION = re.compile(r"[^\w\s]|_")
# Shorter prefixes match too much of the index to be quick.
_SHORTEST_PREFIX = 3
_MATCH_LENGTH, _BEFORE_MATCH = 160, 40
# One letter for one, so that offsets hold.
_UNACCENTED = {
    code: unicodedata.normalize("NFD", chr(code))[0] for code in (*range(0xC0, 0x250), *range(0x1E00, 0x1F00))
} | _STRAIGHTENED


class Query(NamedTuple):
    """`words` is for the index. That drops punctuation, so terms which have any are also `literals` to look for."""

    words: str
    literals: list[str]


def search_terms(typed: str) -> list[str]:
    """With straight quotes, and without the mark that ends a question."""
    typed = _CLOSING_MARK.sub("", typed.replace("\0", " ").translate(_STRAIGHTENED).strip())
    terms = (_CLOSING_MARK.sub("", (phrase or word).strip()).strip() for phrase, word in _TERM.findall(typed))
    return [term for term in terms if term]


def parse_query(typed: str) -> Query:
    terms = search_terms(typed)
    phrases = [
        '"{}"{}'.format(spaced(term).replace('"', " "), "*" if _is_prefix(term) else "")
        for term in terms
        if _WORD_CHARACTER.search(term)
    ]
    return Query(" ".join(phrases), [term for term in terms if _PUNCTUATION.search(_INNER_APOSTROPHE.sub("", term))])


def words_condition(words: str) -> tuple[str, list[object]]:
    """SQL and its values, for `search` joined with the turns as `t`."""
    return _HAS_WORDS, [f"({words}) OR {_PLACEHOLDER}", words]


def literal_condition(literal: str) -> tuple[str, list[object]]:
    """SQL and its values, for the turns as `t`."""

    def holds(text: str) -> str:
        for curly, straight in _STRAIGHTENED.items():
            if straight in literal:
                text = f"replace({text}, char({curly}), char({ord(straight)}))"
        # Punctuation alone is looked for in every turn, and lowering all that text would take half of the time.
        return f"instr(lower({text}), lower(?))" if _WORD_CHARACTER.search(literal) else f"instr({text}, ?)"

    sql = f"""(EXISTS (SELECT 1 FROM details d WHERE d.seq = t.seq AND {holds(SEARCHED)})
        OR EXISTS (SELECT 1 FROM rounds r WHERE r.seq = t.seq AND {holds("reasoning")}))"""
    return sql, [literal, literal]


def has_words(words: str, *texts: str) -> bool:
    """An SQL function. It asks an index of these texts alone, so that a query means what it does in the real one."""
    with closing(sqlite3.connect(":memory:")) as scratch:
        scratch.execute(
            "CREATE VIRTUAL TABLE one USING fts5(text, content='', tokenize='unicode61 remove_diacritics 2')"
        )
        scratch.execute("INSERT INTO one (rowid, text) VALUES (1, ?)", [spaced("\n".join(texts))])
        return bool(scratch.execute("SELECT 1 FROM one WHERE one MATCH ?", [words]).fetchone())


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
    return bool(db.execute("SELECT max(?, 0) >= value FROM counters WHERE name = 'indexed_from'", [seq]).fetchone()[0])


def _texts(db: Database, seq: int) -> list[str]:
    query = "SELECT user_text, coalesce(delivered, ''), answer, note FROM details WHERE seq = ?"
    texts = db.execute(query, [seq]).fetchone() or ()
    thoughts = db.execute("SELECT reasoning FROM rounds WHERE seq = ? ORDER BY number", [seq])
    return [*texts, *(reasoning for (reasoning,) in thoughts)]


def _indexed_text(db: Database, seq: int) -> str:
    unindexed = db.execute("SELECT 1 FROM turns WHERE seq = ? AND unindexed", [seq]).fetchone()
    return _PLACEHOLDER if unindexed else spaced("\n".join(_texts(db, seq)))


def _is_prefix(term: str) -> bool:
    tail = term[-_SHORTEST_PREFIX:]
    return len(tail) == _SHORTEST_PREFIX and tail.isalpha() and not _UNSPACED.search(tail)


def spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", text)
