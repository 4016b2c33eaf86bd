"""Long lab work. Any process may run a job, and any other may watch or cancel it."""

import time
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Literal

import orjson
from sqlite_utils import Database

from proxy.errors import UserError
from proxy.records import Json, new_id, to_json
from proxy.store.database import NotStoredError, transaction
from proxy.store.maintenance.purging import count_erasure
from proxy.store.write.turns import iso_time

JobStatus = Literal["running", "done", "cancelled", "error", "interrupted"]
# A job that has shown no sign of life for this long went with its process.
_SILENT_S = 20


@dataclass
class JobRecord:
    """`state` is what it has finished, in its kind's own form. Deleting `turn_id` deletes the job."""

    kind: str
    title: str
    params: Json
    id: str = field(default_factory=new_id)
    started_at: str = field(default_factory=lambda: iso_time(datetime.now(UTC)))
    status: JobStatus = "running"
    error: str | None = None
    done: int = 0
    total: int | None = None
    doing: str = ""
    calls: int = 0
    seconds: float = 0
    turn_id: str | None = None
    state: Json = field(default_factory=dict)


_COLUMNS = [each.name for each in fields(JobRecord)]
_NOW = "CAST(strftime('%s', 'now') AS INTEGER)"
_STATUS = f"CASE WHEN status = 'running' AND alive_at < {_NOW} - {_SILENT_S} THEN 'interrupted' ELSE status END"
_SELECT = "SELECT " + ", ".join(f"{_STATUS} AS status" if name == "status" else name for name in _COLUMNS)


def job_row(job: JobRecord) -> Json:
    """A copy that another thread may write while the job goes on."""
    row = {name: getattr(job, name) for name in _COLUMNS}
    return row | {name: to_json(row[name]).decode() for name in ("params", "state")} | {"alive_at": time.time()}


def add_job(db: Database, job: JobRecord) -> bool:
    """False if one with its id is stored already."""
    row = job_row(job)
    query = f"INSERT OR IGNORE INTO jobs ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
    return bool(db.execute(query, list(row.values())).rowcount)


def update_job(db: Database, row: Json) -> None:
    db.execute(f"UPDATE jobs SET {', '.join(f'{name} = :{name}' for name in row)} WHERE id = :id", row)


def find_job(db: Database, typed: str, kind: str | None = None) -> JobRecord:
    """By its id, the start of it, or `last`, which is the newest of that `kind`."""
    if typed == "last" and (newest := list_jobs(db, [kind] if kind else [], limit=1)):
        typed = newest[0]["id"]
    start = {"id": typed.encode(errors="replace").decode()}
    rows = list(db.query(f"{_SELECT} FROM jobs WHERE substr(id, 1, length(:id)) = :id LIMIT 2", start))
    if len(rows) != 1 or not typed:
        raise NotStoredError(f"{'several jobs start with' if rows else 'no job has the id'} {typed!r}")
    return JobRecord(**rows[0] | {name: orjson.loads(rows[0][name]) for name in ("params", "state")})


def list_jobs(db: Database, kinds: list[str], turn_id: str | None = None, limit: int = 100) -> list[Json]:
    """Newest first, without `params` and `state`."""
    query = f"""{_SELECT.replace(", state", "").replace(", params", "")} FROM jobs
                WHERE (:kinds = '[]' OR kind IN (SELECT value FROM json_each(:kinds)))
                AND coalesce(turn_id = :turn, :turn IS NULL) ORDER BY started_at DESC LIMIT :limit"""
    return list(db.query(query, {"kinds": to_json(kinds).decode(), "turn": turn_id, "limit": limit}))


def claim_job(db: Database, typed: str, kind: str | None) -> JobRecord:
    """For resuming it."""
    with transaction(db):
        job = find_job(db, typed, kind)
        if kind not in (None, job.kind):
            raise UserError(f"the job {job.id} is of the kind {job.kind}, not {kind}")
        if job.status in ("running", "done"):
            raise UserError(f"the job {job.id} is {'still running' if job.status == 'running' else 'finished'}")
        job.status, job.error = "running", None
        update_job(db, job_row(job) | {"cancel_asked": False})
        return job


def ask_to_cancel(db: Database, typed: str) -> JobRecord:
    job = find_job(db, typed)
    db.execute("UPDATE jobs SET cancel_asked = 1 WHERE id = ?", [job.id])
    return job


def is_still_wanted(db: Database, job_id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM jobs WHERE id = ? AND NOT cancel_asked", [job_id]).fetchall())


def last_alive(db: Database, job_id: str) -> float | None:
    return next((at for (at,) in db.execute("SELECT alive_at FROM jobs WHERE id = ?", [job_id]).fetchall()), None)


def show_life(db: Database, job_id: str) -> None:
    db.execute(f"UPDATE jobs SET alive_at = {_NOW} WHERE id = ?", [job_id])


def delete_job(db: Database, typed: str) -> None:
    """Its turns stay."""
    with transaction(db):
        db.execute("DELETE FROM jobs WHERE id = ?", [find_job(db, typed).id])
        count_erasure(db)
