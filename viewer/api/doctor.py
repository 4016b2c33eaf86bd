"""The findings of `thinktap doctor`, for the settings page."""

from aiohttp import web

from introspection.doctor.checkup import check_up
from viewer.context import SITE, error_response, json_response


async def quick_checks(request: web.Request) -> web.Response:
    return await _findings(request, thorough=False)


async def all_checks(request: web.Request) -> web.Response:
    """It runs the model, so a form on another site must not be able to send it."""
    if request.content_type != "application/json":
        return error_response(415, "send application/json")
    return await _findings(request, thorough=True)


async def _findings(request: web.Request, thorough: bool) -> web.Response:
    site = request.app[SITE]
    return json_response({"sections": await check_up(lambda: site.config_file, site.readers.path, thorough)})
