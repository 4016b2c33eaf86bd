"""Turns as runs: their diagnostics, families, bookmarks, diffs, paths and imports."""

import asyncio
import logging
import re
from importlib import import_module

from aiohttp import web
from pydantic import BaseModel
from sqlite_utils import Database

from introspection.scope.diffing import diff
from introspection.scope.importing import LARGEST_FILE, RunStorer, import_upload
from introspection.scope.run_files import RunFile
from introspection.scope.runs import run_of
from introspection.scope.subject import Bookmark, family_tree, find_subject, set_bookmarks
from introspection.scope.telemetry_files import TelemetryFile
from proxy.config.schema import Config
from proxy.errors import UserError
from proxy.records import Json, to_json
from viewer.context import SITE, Body, given, json_response, read_body, read_file

log = logging.getLogger(__name__)


class RunQuery(BaseModel, extra="forbid"):
    download: bool = False


class DiffQuery(BaseModel, extra="forbid"):
    a: str
    b: str


class WantedPath(Body):
    a: str
    b: str | None = None


class Bookmarks(Body):
    bookmarks: list[Bookmark]


async def get_diff(request: web.Request) -> web.Response:
    query = DiffQuery.model_validate(given(request))

    def compared(db: Database) -> bytes:
        return to_json(diff(find_subject(db, query.a), find_subject(db, query.b)))

    return json_response(await request.app[SITE].readers.run(compared))


async def make_path(request: web.Request) -> web.Response:
    site, wanted = request.app[SITE], await read_body(request, WantedPath)
    # NumPy takes a while to load, so that happens neither at the start nor on the event loop.
    await asyncio.to_thread(import_module, "numpy")
    from introspection.scope.paths import paths

    typed = [wanted.a, wanted.b] if wanted.b else [wanted.a]
    return json_response(await paths(site.readers, site.config_file.current().embeddings, typed))


async def import_runs(request: web.Request) -> web.Response:
    site, body = request.app[SITE], await read_file(request, LARGEST_FILE)
    return json_response(await site.readers.run(_import, site.config_file.current(), body))


async def get_run(request: web.Request) -> web.Response:
    query = RunQuery.model_validate(given(request))

    def written(db: Database) -> tuple[str, bytes]:
        subject = find_subject(db, request.match_info["id"])
        return subject.turn.id, to_json(run_of(subject, embeddings=query.download))

    turn_id, body = await request.app[SITE].readers.run(written)
    response = json_response(body)
    if query.download:
        name = re.sub(r"[^A-Za-z0-9-]", "_", turn_id)[:64]
        response.headers["Content-Disposition"] = f'attachment; filename="run-{name}.json"'
    return response


async def get_tree(request: web.Request) -> web.Response:
    return json_response(await request.app[SITE].readers.run(family_tree, request.match_info["id"]))


async def put_bookmarks(request: web.Request) -> web.Response:
    wanted = await read_body(request, Bookmarks)
    stored = await request.app[SITE].readers.run(set_bookmarks, request.match_info["id"], wanted.bookmarks)
    return json_response({"bookmarks": stored})


def _import(db: Database, config: Config, body: bytes) -> Json:
    storer = RunStorer(db, config, True, lambda step: log.exception("The step %s failed.", step))
    problems = import_upload(storer, (RunFile, TelemetryFile), body)
    if not storer.run_ids:
        raise UserError(problems[0] if problems else "the file holds no run")
    return {"ids": list(storer.run_ids), "added": storer.result.added, "problems": problems}
