"""Finds the replays with no change, which show how much a model differs from itself."""

from sqlite_utils import Database

_MOST_JOBS = 3


def unchanged_jobs(db: Database, job_id: str) -> list[str]:
    """Those of the models that `job_id` has as A. First the one that shares most rounds with it, then the newest."""
    query = """SELECT j.id FROM jobs j JOIN pairs p ON p.job_id = j.id JOIN turns t ON t.id = p.turn_id
        WHERE j.kind = 'replay' AND j.id != :job AND p.replay_id IS NOT NULL
        AND NOT EXISTS (SELECT 1 FROM json_each(j.params, '$.change') WHERE type != 'null')
        AND t.model IN (SELECT model FROM pairs JOIN turns ON id = turn_id WHERE job_id = :job)
        GROUP BY j.id
        ORDER BY sum((p.turn_id, p.round) IN (SELECT turn_id, round FROM pairs WHERE job_id = :job)) DESC,
        j.started_at DESC LIMIT :most"""
    return [row[0] for row in db.execute(query, {"job": job_id, "most": _MOST_JOBS})]


def replay_of(db: Database, job_id: str, turn_id: str, number: int) -> str | None:
    query = "SELECT replay_id FROM pairs INDEXED BY pairs_by_turn WHERE turn_id = ? AND job_id = ? AND round = ?"
    return next((row[0] for row in db.execute(query, [turn_id, job_id, number])), None)
