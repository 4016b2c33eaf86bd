"""The reflection lab's templates and imports. Its loops are jobs."""

import asyncio
import logging

from aiohttp import web
from pydantic import ConfigDict
from sqlite_utils import Database

from introspection.reflection.importing import LoopStorer
from introspection.reflection.prompts import PLACEHOLDERS, Template
from introspection.reflection.template_files import Templates
from introspection.scope.importing import LARGEST_FILE, import_upload
from proxy.config.loader import ConfigFile
from proxy.errors import UserError
from proxy.records import Json
from viewer.context import SITE, Body, json_response, read_body, read_file

log = logging.getLogger(__name__)


class Edited(Body):
    """The template's fields are checked by `Template`. One from the list may be sent back as it is."""

    model_config = ConfigDict(extra="allow")


async def get_templates(request: web.Request) -> web.Response:
    listing = await asyncio.to_thread(_templates(request).listing)
    return json_response(listing | {"placeholders": PLACEHOLDERS})


async def put_template(request: web.Request) -> web.Response:
    name, fields = request.match_info["name"], (await read_body(request, Edited)).model_dump(exclude={"builtin"})
    template = Template.model_validate(fields | {"name": name, "title": fields.get("title") or name})
    await asyncio.to_thread(_templates(request).save, template)
    return json_response(template.model_dump() | {"builtin": False})


async def delete_template(request: web.Request) -> web.Response:
    await read_body(request, Body)
    await asyncio.to_thread(_templates(request).delete, request.match_info["name"])
    return json_response({"deleted": 1})


async def import_file(request: web.Request) -> web.Response:
    site, body = request.app[SITE], await read_file(request, LARGEST_FILE)
    return json_response(await site.readers.run(_import, site.config_file, body))


def _templates(request: web.Request) -> Templates:
    return Templates(request.app[SITE].config_file.path)


def _import(db: Database, config_file: ConfigFile, body: bytes) -> Json:
    """`loops` and `templates` are those that are new or have grown, and `known` counts the others."""
    config, kept = config_file.current(), Templates(config_file.path)
    storer = LoopStorer(db, config, True, lambda step: log.exception("The step %s failed.", step), kept)
    problems = import_upload(storer, storer.formats, body)
    if not storer.loops and not storer.templates:
        raise UserError(problems[0] if problems else "the file holds no loop and no template")
    return {
        "loops": [loop_id for loop_id, is_new in storer.loops.items() if is_new],
        "templates": [name for name, is_new in storer.templates.items() if is_new],
        "known": [*storer.loops.values(), *storer.templates.values()].count(False),
        "problems": problems,
    }
