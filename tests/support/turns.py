"""Turns made directly, for tests that need no server."""

from datetime import UTC, datetime, timedelta

from proxy.records import Round, Turn, joined_answer, new_id
from proxy.store.database import transaction
from proxy.store.write.turns import save_turn


def make_turn(user_text="Hello?", answer="Hi.", reasoning="", *, rounds=None, days_ago=0, **fields):
    rounds = rounds or [Round(reasoning, answer)]
    started_at = datetime.now(UTC) - timedelta(days=days_ago)
    return Turn(started_at, user_text, rounds, answer=joined_answer(rounds), **{"id": new_id()} | fields)


def store(db, *turns):
    with transaction(db):
        for turn in turns:
            save_turn(db, turn)
    return [turn.id for turn in turns]
