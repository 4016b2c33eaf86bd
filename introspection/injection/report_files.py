"""Trials from a file of JSON lines, kept as a battery."""

import codecs
import io
import os
from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError
from sqlite_utils import Database

from introspection.injection.report import KIND
from introspection.injection.trials import Trial
from proxy.errors import UserError, first_problem
from proxy.store.database import transaction
from proxy.store.lab.jobs import JobRecord, add_job, find_job, job_row, update_job


def read_trials(path: Path, warn: Callable[[str], None]) -> list[Trial]:
    lines, trials, seen = _lines(path), list[Trial](), set[str]()
    for number, line in lines:
        try:
            trials.append(Trial.model_validate_json(line))
        except ValidationError as error:
            problem = first_problem(error)
            if not (trials and number == lines[-1][0] and "EOF while parsing" in problem):
                raise UserError(f"{path}, line {number}: {problem}") from None
            warn(f"{path}, line {number}: the last trial is half written, and is left out")
    if not trials:
        raise UserError(f"{path} has no trials")
    # A file that was joined to a copy of itself would double its evidence.
    kept = []
    for trial in trials:
        if (row := trial.model_dump_json()) not in seen or trial.trial is None:
            kept.append(trial)
        seen.add(row)
    if len(kept) < len(trials):
        warn(f"{path}: lines that repeat an earlier trial, number and all, are left out ({len(trials) - len(kept)})")
    return kept


def keep_trials(db: Database, path: Path, trials: list[Trial]) -> JobRecord:
    """The same trials under any name are one battery, and a file that has grown extends its own."""
    rows = [trial.model_dump(mode="json") for trial in trials]
    with transaction(db):
        ids = db.execute("SELECT id FROM jobs WHERE kind = ? ORDER BY done DESC", [KIND]).fetchall()
        for (job_id,) in ids:
            job = find_job(db, job_id)
            stored = [Trial.model_validate(row) for row in job.state.get("trials", ())]
            if stored == trials:
                return job
            if "file" in job.params and stored == trials[: len(stored)]:
                job.state |= {"trials": rows, "planned": len(rows)}
                job.done = job.total = len(rows)
                update_job(db, job_row(job))
                return job
        name = os.fsencode(path.name).decode(errors="replace")
        state = {"model": None, "model_hash": None, "units": None, "planned": len(rows), "trials": rows}
        job = JobRecord(KIND, name, {"file": name}, status="done", done=len(rows), total=len(rows), state=state)
        add_job(db, job)
        return job


def _lines(path: Path) -> list[tuple[int, str]]:
    try:
        # An incremental decoder holds back a last character that is half written.
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(path.read_bytes())
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    return [(number, line.strip()) for number, line in enumerate(io.StringIO(text, None), 1) if line.strip()]
