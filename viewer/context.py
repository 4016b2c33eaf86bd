"""What the side port's handlers share."""

import asyncio
from base64 import b64encode
from dataclasses import dataclass
from hashlib import sha256
from importlib import import_module
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ConfigDict, ValidationError

from introspection.jobs import Jobs
from proxy.config.loader import ConfigFile
from proxy.errors import UserError, first_problem, problem_in_words
from proxy.records import to_json
from proxy.runtime import Runtime
from proxy.store.pool import Readers

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_NEEDS_JSON = "a write needs the header Content-Type: application/json"


class TooLargeError(UserError):
    pass


@dataclass
class Site:
    config_file: ConfigFile
    readers: Readers
    # None when the viewer runs without the proxy.
    runtime: Runtime | None = None
    proxy_url: str | None = None
    jobs: Jobs | None = None


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


SITE = web.AppKey("site", Site)
Shape = TypeVar("Shape", bound=Body)


def lazy_handler(module: str, name: str) -> Handler:
    """For a module that is slow to import. Its first request imports it, off the event loop."""

    async def handle(request: web.Request) -> web.StreamResponse:
        handler: Handler = getattr(await asyncio.to_thread(import_module, module), name)
        return await handler(request)

    return handle


def json_response(value: object, status: int = 200) -> web.Response:
    body = value if isinstance(value, bytes) else to_json(value)
    return web.Response(body=body, status=status, content_type="application/json")


def error_response(status: int, message: str) -> web.Response:
    return json_response({"error": {"code": status, "message": message}}, status)


def invalid_response(error: ValidationError) -> web.Response:
    """`message` names the field, for scripts. Pages show `words`."""
    return json_response(
        {"error": {"code": 400, "message": first_problem(error), "words": problem_in_words(error)}}, 400
    )


def given(request: web.Request) -> dict[str, str]:
    """The query's parameters. An empty one, as a form sends it, counts as not given."""
    return {name: value for name, value in request.query.items() if value}


async def read_body(request: web.Request, shape: type[Shape]) -> Shape:
    """A form on another site cannot send JSON's content type, nor any DELETE."""
    if request.query:
        raise UserError(f"{next(iter(request.query))}: a write takes no filter or other parameter")
    if request.content_type != "application/json" and (request.method != "DELETE" or request.body_exists):
        raise UserError(_NEEDS_JSON)
    return shape.model_validate_json(await request.read() or b"{}")


async def read_file(request: web.Request, most_bytes: int) -> bytes:
    """A file that is sent as the body, under the same rule."""
    if request.content_type != "application/json":
        raise UserError(_NEEDS_JSON)
    try:
        return await request.clone(client_max_size=most_bytes).read()
    except web.HTTPRequestEntityTooLarge:
        raise TooLargeError(f"the file is larger than {most_bytes // 2**20} MiB") from None


def policy_hash(source: str) -> str:
    """What lets an inline script or style run."""
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
