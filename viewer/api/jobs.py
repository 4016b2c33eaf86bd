"""Starting, watching, stopping and resuming the lab's jobs."""

from dataclasses import asdict

from aiohttp import web
from pydantic import BaseModel, Field

from introspection.jobs import COMMANDS_ONLY, Jobs
from proxy.errors import UserError
from proxy.records import Json
from proxy.store.lab.jobs import ask_to_cancel, delete_job, find_job, list_jobs
from proxy.store.lab.steps import delete_with_steps, steps_of
from proxy.wire.loose_json import as_object, as_text
from viewer.context import SITE, Body, Site, given, json_response, read_body

routes = web.RouteTableDef()


class NewJob(Body):
    kind: str
    params: Json = Field(default_factory=dict)


class Deletion(Body):
    steps: bool = False


class JobsQuery(BaseModel, extra="forbid"):
    kind: str = ""
    turn: str | None = None
    limit: int = Field(100, ge=1, le=1000)


@routes.get("/api/models")
async def get_models(request: web.Request) -> web.Response:
    """What the servers list, asked for with thinktap's own keys."""
    runtime = request.app[SITE].runtime
    listed = await runtime.upstreams.models([]) if runtime else None
    return json_response({"models": [name for model in listed or [] if (name := as_text(model.get("id")))]})


@routes.get("/api/jobs")
async def get_jobs(request: web.Request) -> web.Response:
    query = JobsQuery.model_validate(given(request))
    kinds = query.kind.split(",") if query.kind else []
    return json_response({"jobs": await request.app[SITE].readers.run(list_jobs, kinds, query.turn, query.limit)})


@routes.post("/api/jobs")
async def start_job(request: web.Request) -> web.Response:
    wanted = await read_body(request, NewJob)
    runner = _runner(request, wanted.kind)
    if wanted.kind == "replay":
        check_server(request.app[SITE], wanted.params)
    job = await runner.start(wanted.kind, wanted.params)
    return await _answer(request, job.record.id, 202)


@routes.get("/api/jobs/{id}")
async def get_job(request: web.Request) -> web.Response:
    return await _answer(request, request.match_info["id"])


@routes.post("/api/jobs/{id}/cancel")
async def cancel_job(request: web.Request) -> web.Response:
    await read_body(request, Body)
    site = request.app[SITE]
    job = await site.readers.run(find_job, request.match_info["id"])
    if site.jobs and job.id in site.jobs.running:
        site.jobs.cancel(job.id)
        await site.jobs.finished(job.id)
    else:
        await site.readers.run(ask_to_cancel, job.id)
    return await _answer(request, job.id)


@routes.post("/api/jobs/{id}/resume")
async def resume_job(request: web.Request) -> web.Response:
    await read_body(request, Body)
    stopped = await request.app[SITE].readers.run(find_job, request.match_info["id"])
    job = await _runner(request, stopped.kind).resume(stopped.id)
    return await _answer(request, job.record.id, 202)


@routes.get("/api/jobs/{id}/deletion")
async def preview_deletion(request: web.Request) -> web.Response:
    steps = await request.app[SITE].readers.run(steps_of, request.match_info["id"])
    return json_response({"steps": len(steps.going), "kept": len(steps.kept)})


@routes.delete("/api/jobs/{id}")
async def remove_job(request: web.Request) -> web.Response:
    wanted = await read_body(request, Deletion)
    await request.app[SITE].readers.run(delete_with_steps if wanted.steps else delete_job, request.match_info["id"])
    return json_response({"deleted": 1})


def check_server(site: Site, params: Json) -> None:
    """A replay sends out the record, so only the command line may name an address of its own."""
    place = as_object(params.get("change")).get("upstream")
    servers = site.runtime.upstreams.all if site.runtime else []
    if place is not None and not any(place in (each.name, each.settings.url) for each in servers):
        raise UserError("upstream: it must be a server in the settings; `thinktap replay` takes any address")


def _runner(request: web.Request, kind: str) -> Jobs:
    if kind in COMMANDS_ONLY:
        raise UserError(f"a job of the kind {kind} starts a server of its own, so only its command runs it")
    if (jobs := request.app[SITE].jobs) is None:
        raise UserError("this viewer runs without the proxy, so it cannot ask a model; use `thinktap serve`")
    return jobs


async def _answer(request: web.Request, typed: str, status: int = 200) -> web.Response:
    """`arriving` is the step under way, if this process runs the job."""
    site = request.app[SITE]
    record = await site.readers.run(find_job, typed)
    job = site.jobs.running.get(record.id) if site.jobs else None
    arriving = None
    if job:
        record.calls, record.seconds = job.record.calls, round(job.seconds, 2)
    if job and (now := job.arriving()):
        arriving = {
            "turn_id": now.turn.id,
            "reasoning": "".join(delta.reasoning for delta in now.deltas),
            "text": "".join(delta.content for delta in now.deltas),
            "continuation": "".join(delta.reasoning + delta.content for delta in now.deltas[job.inherited :]),
        }
    return json_response(asdict(record) | {"arriving": arriving}, status)
