"""What goes with a conversation when it is deleted, although it is stored under another name."""

from bisect import bisect_left
from collections import defaultdict
from typing import NamedTuple

from sqlite_utils import Database

from proxy.store.quoting import quotable_lines

# Nothing else tells a regenerated first answer from a new chat that asks the same.
_ATTEMPTS_WITHIN_MS = 3_600_000
_SOON_MS = 600_000
# In characters. Less is no sign of a quotation, unless the request came soon before or after a turn.
_DISTINCT = 30
_NEIGHBOURS = 20
_SPOKEN = "kind != 'background' AND origin IN ('client', 'import') AND parent_id IS NULL"
_SAID = f"""SELECT seq, id, agent, conversation, user_text, coalesce(delivered, answer)
            FROM turns JOIN details USING (seq) WHERE {_SPOKEN}"""
_ATTEMPTS = """
    WITH asked AS NOT MATERIALIZED (
      SELECT t.seq, id, agent, conversation, label, prompt_hash, kind, origin, user_text,
        (SELECT parent FROM rounds r JOIN history ON hash = r.history WHERE r.seq = t.seq AND number = 0) AS earlier
      FROM turns t JOIN details USING (seq) WHERE conversation = id AND origin = 'client')
    SELECT b.id FROM asked a JOIN asked b ON b.seq BETWEEN a.seq - :within AND a.seq + :within
    WHERE a.id = :name AND b.id != a.id AND a.kind != 'background'
      AND (b.agent, b.label, b.kind, b.prompt_hash, b.user_text, b.earlier)
       IS (a.agent, a.label, a.kind, a.prompt_hash, a.user_text, a.earlier)
      AND NOT EXISTS (SELECT 1 FROM turns JOIN details USING (seq) WHERE conversation = b.id
                      AND kind != 'background' AND parent_id IS NULL AND user_text != b.user_text)"""
_LAB_STEPS = """
    WITH RECURSIVE family(id) AS (
      SELECT id FROM turns WHERE conversation = ?
      UNION SELECT t.id FROM family JOIN turns t ON t.parent_id = family.id)
    SELECT id FROM jobs WHERE turn_id IN family OR json_extract(params, '$.turn_id') IN family"""


class Said(NamedTuple):
    seq: int
    id: str
    agent: str
    conversation: str
    question: str
    answer: str

    @property
    def lines(self) -> list[str]:
        return quotable_lines(f"{self.question}\n{self.answer}")


class Belongings(NamedTuple):
    """Ids. `attempts` and `jobs` are also the names of the conversations that hold their turns."""

    attempts: list[str]
    background: list[str]
    jobs: list[str]


def said_in(db: Database, conversation: str) -> list[Said]:
    return [Said(*row) for row in db.execute(f"{_SAID} AND conversation = ? ORDER BY seq", [conversation])]


def belongings(db: Database, conversation: str) -> Belongings:
    attempts = [row[0] for row in db.execute(_ATTEMPTS, {"name": conversation, "within": _ATTEMPTS_WITHIN_MS})]
    names = [conversation, *attempts]
    said = sorted(each for name in names for each in said_in(db, name))
    jobs = {job for name in names for (job,) in db.execute(_LAB_STEPS, [name])}
    return Belongings(attempts, _quoting(db, said) if said else [], sorted(jobs))


def _quoting(db: Database, said: list[Said]) -> list[str]:
    """The background requests that quote this chat more than any other."""
    lines, names = {line for each in said for line in each.lines}, {each.conversation for each in said}
    times, found = [each.seq for each in said], []
    query = """SELECT seq, id, user_text FROM turns t JOIN details USING (seq)
               WHERE seq >= ? AND agent = ? AND kind = 'background' AND parent_id IS NULL
               AND NOT EXISTS (SELECT 1 FROM turns WHERE conversation = t.conversation AND kind != 'background')"""
    for agent in {each.agent for each in said}:
        for seq, turn_id, text in db.execute(query, [times[0] - _SOON_MS, agent]):
            quoted, place = set(quotable_lines(text)), bisect_left(times, seq)
            length = sum(map(len, quoted & lines))
            distance = min(abs(seq - other) for other in times[max(0, place - 1) : place + 1])
            is_enough = length >= (1 if distance < _SOON_MS else _DISTINCT)
            if is_enough and (length, -distance) >= _best_rival(db, agent, seq, quoted, names):
                found.append(turn_id)
    return found


def _best_rival(db: Database, agent: str, seq: int, quoted: set[str], ours: set[str]) -> tuple[int, int]:
    """How much a request quotes of another chat of that time, and how near it is."""
    shared, distances = defaultdict[str, set[str]](set), defaultdict[str, list[int]](list)
    for side in ("seq < ? ORDER BY seq DESC", "seq > ? ORDER BY seq"):
        for row in db.execute(f"{_SAID} AND agent = ? AND {side} LIMIT {_NEIGHBOURS}", [agent, seq]):
            if (other := Said(*row)).conversation not in ours:
                shared[other.conversation] |= quoted.intersection(other.lines)
                distances[other.conversation].append(abs(seq - other.seq))
    return max(((sum(map(len, shared[name])), -min(distances[name])) for name in shared), default=(0, 0))
