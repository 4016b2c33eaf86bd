"""The answers that are most likely to be wrong."""

from sqlite_utils import Database

from proxy.analysis.checks.registry import flag_bits
from proxy.store.read.overview.item import Item, brief, warning_of
from proxy.store.read.overview.period import Period

_GUESSED = ("low_confidence", "overconfident", "guessed")
_CODES = (*_GUESSED, "ungrounded")
# The risk says nothing of garbled text, and an agent is judged by its steps.
_WANTED = f"NOT t.warnings & {flag_bits(['garbled'])} AND t.kind != 'agent'"
# More than the page shows, so that the next moves up when one is hidden.
_MOST, _CANDIDATES = 10, 200


def guesses(db: Database, period: Period, shown: set[str | None]) -> list[Item]:
    """One for each question, and none for the turns that are `shown` already. Older records have no risk."""
    warned = period.warned(_CODES)
    order = f"t.warnings & {flag_bits(_GUESSED)} != 0 DESC, t.risk DESC, coalesce(t.fact_confidence, 1), t.seq DESC"
    riskiest = f"SELECT t.seq, t.id {warned.sql} AND {_WANTED} ORDER BY {order} LIMIT {_CANDIDATES}"
    by_question: dict[str, Item] = {}
    for seq, turn_id in db.execute(riskiest, warned.values).fetchall():
        if turn_id in shown:
            continue
        (question,) = db.execute("SELECT substr(user_text, 1, 2000) FROM details WHERE seq = ?", [seq]).fetchone()
        if question in by_question:
            by_question[question].turns += 1
        elif len(by_question) < _MOST and (flag := warning_of(db, seq, _CODES)):
            answer = f"The answer to “{brief(question, 90)}”" if question.strip() else "An answer"
            finding = "is likely a guess" if flag.code in _GUESSED else "gives a detail that has no source"
            text = f"{answer} {finding}."
            by_question[question] = Item(turn_id, "answer", text, turn_id=turn_id, at=seq, turns=1, flag=flag)
    return list(by_question.values())
