"""The turns that a job made, and deleting them with it."""

from contextlib import suppress
from typing import NamedTuple

from sqlite_utils import Database

from proxy.errors import UserError
from proxy.store.database import NotStoredError
from proxy.store.lab.jobs import delete_job, find_job
from proxy.store.write.deletion import delete_turn

# A job names its steps' conversation, but a branch joins its parent's. A client may join any.
_OWN = """
    SELECT id FROM turns WHERE conversation = :job AND (agent = 'lab' OR origin = 'replay')
      AND origin NOT IN ('client', 'import', 'branch')
    UNION SELECT id FROM turns WHERE id = :branch AND origin = 'branch'"""
# Deleting a turn takes its children, so the ancestors of whatever must stay are kept too.
_STEPS = f"""
    WITH RECURSIVE own(id) AS ({_OWN}), kept(id) AS (
      SELECT id FROM turns WHERE id IN own AND (starred OR noted)
      UNION SELECT parent_id FROM turns WHERE parent_id IN own AND id NOT IN own
      UNION SELECT turn_id FROM jobs WHERE turn_id IN own AND id != :job
      UNION SELECT parent_id FROM kept JOIN turns USING (id) WHERE parent_id IN own)
    SELECT id, id IN kept FROM own"""


class Steps(NamedTuple):
    """`kept` have a star or a note, or other work starts from them."""

    going: list[str]
    kept: list[str]


def steps_of(db: Database, typed: str) -> Steps:
    job = find_job(db, typed)
    rows = db.execute(_STEPS, {"job": job.id, "branch": job.state.get("turn_id")}).fetchall()
    return Steps([turn for turn, is_kept in rows if not is_kept], [turn for turn, is_kept in rows if is_kept])


def delete_with_steps(db: Database, typed: str) -> None:
    job = find_job(db, typed)
    if job.status == "running":
        raise UserError("the job is still running; stop it first")
    steps = steps_of(db, job.id)
    delete_job(db, job.id)
    for turn_id in steps.going:
        with suppress(NotStoredError):  # it went with its parent
            delete_turn(db, turn_id)
