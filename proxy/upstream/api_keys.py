"""The key for a model server: where it comes from, and how each API takes it."""

import os
import re

import httpx

from proxy.config.schema import NamedUpstream, UpstreamConfig
from proxy.errors import UserError

_GEMINI_ROUTE = re.compile(r"/v1(?:beta|alpha)/(?!openai/)|/v1/models/[^/]+:[a-z]+[A-Z][A-Za-z]+$")


def server_key(settings: UpstreamConfig | NamedUpstream) -> str:
    """Empty if the client's own key is to be passed on."""
    variable = settings.api_key_env
    if not variable:
        return settings.api_key
    setting = f"api_key_env for {settings.url or 'the upstream'}"
    if settings.api_key:
        raise UserError(f"{setting} is set beside api_key; keep one of them")
    key = os.environ.get(variable, "").strip()
    # What does not look like a variable's name may be the key itself, put in the wrong setting.
    name = variable if re.fullmatch(r"[A-Z][A-Z0-9_]*", variable) else "a variable"
    if not key:
        raise UserError(f"{setting} names {name}, which is empty or not set in thinktap's environment")
    if not re.fullmatch(r"[!-~]+", key):
        raise UserError(f"{setting} names {name}, which holds a space or another character that no key has")
    return key


def put_key(request: httpx.Request, key: str) -> None:
    """In place of the client's. The reply is asked for uncompressed, so that the key can be kept out of its errors."""
    request.headers.pop("Accept-Encoding", None)
    if _GEMINI_ROUTE.search(request.url.path) or "x-goog-api-key" in request.headers:
        # Google would take a bearer token for an OAuth one, and refuse it.
        request.headers.pop("Authorization", None)
        request.headers["x-goog-api-key"] = key
        if "key" in request.url.params:
            request.url = request.url.copy_remove_param("key")
        return
    request.headers["Authorization"] = f"Bearer {key}"
    if "x-api-key" in request.headers or request.url.path.endswith("/messages"):
        request.headers["x-api-key"] = key
