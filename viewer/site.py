"""What the side port's handlers share."""

from dataclasses import dataclass

from aiohttp import web

from proxy.config_file import ConfigFile
from proxy.records import to_json
from proxy.runtime import Runtime
from proxy.store.readers import Readers


@dataclass
class Site:
    config_file: ConfigFile
    readers: Readers
    # None when the viewer runs without the proxy.
    runtime: Runtime | None = None
    proxy_url: str | None = None


SITE = web.AppKey("site", Site)


def json_response(value: object, status: int = 200) -> web.Response:
    body = value if isinstance(value, bytes) else to_json(value)
    return web.Response(body=body, status=status, content_type="application/json")


def error_response(status: int, message: str) -> web.Response:
    return json_response({"error": {"code": status, "message": message}}, status)


def given(request: web.Request) -> dict[str, str]:
    """The query's parameters. An empty one, as a form sends it, counts as not given."""
    return {name: value for name, value in request.query.items() if value}
