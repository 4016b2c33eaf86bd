"""Turns made directly, for tests that need no server."""

from datetime import UTC, datetime, timedelta
from hashlib import sha256

from proxy.records import Context, Flag, Round, Turn, joined_answer, new_id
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


def prompted_turns(system, count, flagged=0, **fields):
    """Reviewed turns under one system prompt, of which the first `flagged` have a warning."""
    context = Context([{"role": "system", "content": system}])
    fields = {"agent": "shop", "model": "m", "prompt_hash": sha256(system.encode()).hexdigest()[:12]} | fields
    return [
        make_turn(rounds=[Round(context=context)], reviewed=True, flags=[Flag("guessed")] * (n < flagged), **fields)
        for n in range(count)
    ]
