"""Looks claims up in what the model had in front of it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple

from proxy.analysis.extract.dates import Date
from proxy.analysis.extract.links_and_paths import plain_address
from proxy.analysis.extract.numbers import with_ascii_digits
from proxy.analysis.extract.phones import phone_digits, plain_phone
from proxy.analysis.extract.specifics import Specific
from proxy.analysis.grounding.source_index import Evidence
from proxy.analysis.grounding.source_search import PIECE, backed_in, pieces
from proxy.analysis.grounding.tolerance import Claim
from proxy.analysis.text.regex import Regex

Origin = Literal["system", "user", "tool"]
BY_SPELLING = frozenset({"link", "domain", "path", "phone", "version"})
# The newest sources are read whole, up to this much. A digit costs as much to read as ten letters.
_READ_WHOLE = 16_000
_DIGIT_COST = 10
_NEWEST = 6
# For more claims than this, searching may cost more than reading everything. Past the second, it is not tried.
_MANY, _MOST_SEARCHED = 30, 300
_SEARCH_COST = 2000
_OCCURRENCES = 200
_WORD = Regex(r"[a-z]+|\d+(?:\.\d+)*")
_ESCAPE = Regex(r"\\u[0-9a-fA-F]{4}")
_SPACED = Regex(r"\d{1,3}(?: \d{3})+(?:,\d+)?")
_GOES_ON = Regex(r"[a-z0-9_]|[.-][a-z0-9]")
_ONLY_DIGITS = bytes(byte if chr(byte) in "0123456789" else 32 for byte in range(256))
_GROUPING = Regex(r"(?<=\d)[.,'’ \u00a0\u202f](?=\d)")


class Source(NamedTuple):
    kind: Origin
    text: str


class Sources:
    """Where several back a claim, the newest is named."""

    def __init__(self, given: Sequence[Source]) -> None:
        self.given = given
        self._origins: dict[Claim, Origin | None] = {}

    def origins(self, claims: Sequence[Claim]) -> list[Origin | None]:
        """What backs each claim. A figure is looked up once, however often and wherever it stands."""
        figures = [claim._replace(specific=claim.specific._replace(start=0, end=0)) for claim in claims]
        new = [claim for claim in dict.fromkeys(figures) if claim not in self._origins]
        self._origins |= dict.fromkeys(new)
        for claim in new:
            if claim.specific.kind in BY_SPELLING:
                self._origins[claim] = self._newest.origin(claim.specific) or self._spellings.origin(claim.specific)
        by_value = [claim for claim in new if claim.specific.kind not in BY_SPELLING]
        # Most claims are backed by what came last, and then the rest of a long history is not read.
        for sources in (self.given[-_NEWEST:], self.given[:-_NEWEST]):
            if by_value := [claim for claim in by_value if not self._origins[claim]]:
                self._origins |= _backing(sources, by_value)
        return [self._origins[claim] for claim in figures]

    @cached_property
    def _newest(self) -> "_Spellings":
        return _Spellings(self.given[-_NEWEST:] if len(self.given) > _NEWEST else ())

    @cached_property
    def _spellings(self) -> "_Spellings":
        return _Spellings(self.given)

    def with_the_digits_of(self, specific: Specific, answer: str) -> Origin | None:
        """For other languages, whose units, month names and separators are not known: 3,5 is 3.5, and 35万 350,000."""
        if isinstance(specific.key, Date):
            wanted = [[str(part) for part in (specific.key.year, specific.key.day) if part]]
        elif specific.kind == "time":
            hour, minute = divmod(int(specific.value or 0), 60)
            wanted = [[str(h), *([str(minute)] * (minute not in (0, 30)))] for h in (hour, (hour + 12) % 24)]
        else:
            spellings = (with_ascii_digits(specific.text), _spaced_number(answer, specific))
            wanted = [[digits] for spelling in spellings if (digits := re.sub("[^0-9]", "", spelling))]
            wanted.append([f"{abs(specific.value or 0):f}".replace(".", "")])
        for kind, known in self._digits:
            if any(all(part.strip("0").encode() in known for part in parts) for parts in wanted):
                return kind
        return None

    @cached_property
    def _digits(self) -> list[tuple[Origin, set[bytes]]]:
        known: dict[Origin, set[bytes]] = {}
        for kind, text in _newest_first(self.given):
            for _, piece in pieces(text):
                piece = with_ascii_digits(piece)
                runs = set(piece.encode("ascii", "replace").translate(_ONLY_DIGITS).split())
                if len(text) < _READ_WHOLE:
                    runs.update(_GROUPING.sub("", piece).encode("ascii", "replace").translate(_ONLY_DIGITS).split())
                known.setdefault(kind, set()).update([run.strip(b"0") for run in runs])
        return list(known.items())


def _backing(sources: Sequence[Source], waiting: list[Claim]) -> dict[Claim, Origin]:
    backed: dict[Claim, Origin] = {}
    allowance = _READ_WHOLE
    unread: dict[Origin, list[str]] = {}
    for kind, text in _newest_first(sources):
        if len(text) > allowance or (cost := _cost(text) + len(waiting) * _DIGIT_COST) > allowance:
            unread.setdefault(kind, []).append(text)
            continue
        allowance -= cost
        evidence = Evidence(text)
        backed |= {claim: kind for claim in waiting if evidence.backs(claim)}
        if not (waiting := [claim for claim in waiting if claim not in backed]):
            return backed
    kinds, texts = list(unread), ["\n\n".join(texts) for texts in unread.values()]
    # A search costs something for each claim, and passes over the sources again for each few of them.
    if len(waiting) > _MANY and (len(waiting) > _MOST_SEARCHED or len(waiting) * _SEARCH_COST > sum(map(_cost, texts))):
        for kind, evidence in zip(kinds, map(Evidence, texts), strict=True):
            backed |= {claim: kind for claim in waiting if claim not in backed and evidence.backs(claim)}
    elif texts:
        backed |= {claim: kinds[index] for claim, index in backed_in(texts, waiting).items()}
    return backed


class _Spellings:
    """Looks up links, paths, phone numbers and versions, which have to be spelt as in the source."""

    def __init__(self, sources: Sequence[Source]) -> None:
        texts: dict[Origin, list[str]] = {}
        for kind, text in _newest_first(sources):
            texts.setdefault(kind, []).extend(text[at : at + PIECE].lower() for at in range(0, len(text), PIECE))
            texts[kind].append("\n")
        self._texts = {kind: _with_slashes("".join(parts)) for kind, parts in texts.items()}
        self._searches = 0

    def origin(self, specific: Specific) -> Origin | None:
        if specific.kind == "phone":
            digits = plain_phone(with_ascii_digits(specific.text))
            return next((kind for kind, known in self._phones.items() if digits in known), None)
        spelling = plain_address(specific.text)
        if specific.kind == "version":
            spelling = spelling.removeprefix("v")
        for kind, text in self._texts.items():
            starts = islice(self._occurrences(kind, spelling), _OCCURRENCES)
            if any(_stands_alone(text, start, spelling, specific) for start in starts):
                return kind
        # A listing gives a folder and its files apart.
        folder, _, name = spelling.rpartition("/")
        is_file = specific.kind == "path" and folder and "." in name[1:]
        if is_file and any(True for kind in self._texts for _ in self._occurrences(kind, folder)):
            return self.origin(specific._replace(text=name))
        return None

    def _occurrences(self, kind: Origin, spelling: str) -> Iterator[int]:
        text = self._texts[kind]
        stretches: Iterable[tuple[int, int]] = [(0, len(text))]
        self._searches += 1
        if self._searches > _MOST_SEARCHED and (words := _WORD.findall(spelling)):
            rarest = min((self._places[kind].get(word, ()) for word in words), key=len)
            stretches = ((max(0, at - len(spelling)), at + 1 + len(spelling)) for at in rarest)
        for start, end in stretches:
            while (start := text.find(spelling, start, end) + 1) > 0:
                yield start - 1

    @cached_property
    def _phones(self) -> dict[Origin, str]:
        return {kind: phone_digits(with_ascii_digits(text)) for kind, text in self._texts.items()}

    @cached_property
    def _places(self) -> dict[Origin, dict[str, list[int]]]:
        places: dict[Origin, dict[str, list[int]]] = {kind: {} for kind in self._texts}
        for kind, text in self._texts.items():
            for word in _WORD.finditer(text):
                # It may be found without the n of an escaped line break, and a version without its last parts.
                parts = word[0].split(".", 5)
                for form in {word[0].removeprefix("n"), *(".".join(parts[: n + 1]) for n in range(len(parts)))}:
                    places[kind].setdefault(form, []).append(word.start())
        return places


def _newest_first(sources: Sequence[Source]) -> Iterator[tuple[Origin, str]]:
    return ((kind, _unescaped(text)) for kind, text in reversed(sources))


def _unescaped(text: str) -> str:
    """JSON writes £499 as \\u00a3499."""
    if "\\" not in text or not any(_ESCAPE.search(piece) for _, piece in pieces(text)):
        return text
    return text.encode("raw_unicode_escape").decode("raw_unicode_escape", "replace")


def _spaced_number(answer: str, specific: Specific) -> str:
    """All of "1 200 000", of which the specific is one group."""
    numbers = _SPACED.finditer(answer, max(0, specific.start - 16), specific.end + 16)
    return next((n[0] for n in numbers if n.start() < specific.end and specific.start < n.end()), "")


def _cost(text: str) -> int:
    return len(text) + _DIGIT_COST * sum(map(text.count, "0123456789"))


def _with_slashes(text: str) -> str:
    """Windows paths, and those escaped in JSON, in the spelling of `plain_address`."""
    return text.replace("\\\\", "/").replace("\\/", "/").replace('\\"', '"').replace("\\", "/")


def _stands_alone(text: str, start: int, spelling: str, specific: Specific) -> bool:
    """3.1 is not in 3.11, nor ample.com in example.com. 3.11 is in 3.11.4, and a folder in the path of its file."""
    before, end = text[max(0, start - 2) : start].rjust(2), start + len(spelling)
    if specific.kind == "version":
        in_longer = before[1].isdigit() or (before[1] == "." and before[0].isdigit())
        return not in_longer and not text[end : end + 1].isdigit()
    escaped_line_break = before == "/n"
    in_word = spelling[0].isalnum() and before[1].isascii() and before[1].isalnum() and not escaped_line_break
    return not in_word and not _GOES_ON.match(text, end)
