"""What a replay would do, and what it showed. It is started and stopped like any other job."""

from dataclasses import asdict
from threading import Lock

from aiohttp import web
from cachetools import LRUCache, cached
from sqlite_utils import Database

from introspection.replay.judging import job_tally, replay_result
from introspection.replay.pairs import left_out
from introspection.replay.params import ReplayParams
from introspection.replay.result import Result
from introspection.replay.selecting import preview
from proxy.errors import UserError
from proxy.records import Json
from proxy.store.database import NotStoredError
from proxy.store.lab.jobs import JobRecord, find_job
from proxy.store.lab.unchanged import unchanged_jobs
from proxy.store.prompt_keys import stored_system
from viewer.api.jobs import check_server
from viewer.context import SITE, Body, json_response, read_body


class Wanted(Body):
    params: Json


async def get_choices(request: web.Request) -> web.Response:
    site, turn_id = request.app[SITE], request.query.get("system_of")
    servers = [{"name": each.name, "url": each.url} for each in site.runtime.upstreams.all] if site.runtime else []
    return json_response({"servers": servers, "system": await site.readers.run(_system, turn_id) if turn_id else None})


def _system(db: Database, turn_id: str) -> str:
    row = db.execute("SELECT seq, prompt_hash FROM turns WHERE id = ?", [turn_id]).fetchone()
    if row is None:
        raise NotStoredError(f"no turn has the id {turn_id!r}")
    if not (system := stored_system(db, row[0])) and row[1]:
        raise UserError("that turn's system prompt was not kept (thoughts.keep_context)")
    return system


async def plan(request: web.Request) -> web.Response:
    site, given = request.app[SITE], (await read_body(request, Wanted)).params
    params = ReplayParams.model_validate(given)
    check_server(site, given)
    change = params.change
    scored = params.score_tokens if (change.model or change.upstream) and change.system is None else 0
    return json_response(asdict(await site.readers.run(preview, params)) | {"change": change.words, "scored": scored})


async def get_result(request: web.Request) -> web.Response:
    return json_response(await request.app[SITE].readers.run(_result, request.match_info["id"]))


def _result(db: Database, typed: str) -> Json:
    job = find_replay(db, typed)
    params = ReplayParams.model_validate(job.params)
    return asdict(_judged(db, job.id)) | {
        "tally": job_tally(db, job.id),
        "left_out": left_out(db, job.id),
        "filter": params.filter.model_dump(mode="json", exclude_defaults=True),
        "is_changed": not params.is_unchanged,
    }


def _version(db: Database, job_id: str) -> object:
    """Moves with whatever the result is made of: its pairs, those of its noise, and the marks on their turns."""
    query = """SELECT count(*), count(rescored), total(a.changed), total(b.changed) FROM pairs
        JOIN turns a ON a.id = turn_id JOIN turns b ON b.id = replay_id WHERE job_id = ?"""
    return tuple((each, *db.execute(query, [each]).fetchone()) for each in (job_id, *unchanged_jobs(db, job_id)))


# Judging takes seconds for a thousand pairs, and a voter comes back to the result again and again.
@cached(LRUCache(16), key=_version, lock=Lock())
def _judged(db: Database, job_id: str) -> Result:
    return replay_result(db, job_id)


def find_replay(db: Database, typed: str) -> JobRecord:
    if (job := find_job(db, typed, "replay")).kind != "replay":
        raise NotStoredError(f"the job {job.id} is not a replay")
    return job
