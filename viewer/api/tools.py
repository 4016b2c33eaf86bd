"""What tools cost, and their switches."""

import asyncio
from weakref import WeakKeyDictionary

from aiohttp import web
from pydantic import Field

from introspection.tools.costs import ToolCosts
from proxy.config.loader import ConfigFile
from proxy.records import Json
from viewer.context import SITE, Body, Site, given, json_response, read_body

_COSTS: WeakKeyDictionary[ConfigFile, ToolCosts] = WeakKeyDictionary()


class Switch(Body):
    agent: str = Field(max_length=500)
    tool: str = Field(min_length=1, max_length=500)
    enabled: bool


async def get_tools(request: web.Request) -> web.Response:
    return json_response(await _report(request.app[SITE], given(request).get("agent")))


async def switch_tool(request: web.Request) -> web.Response:
    site, switch = request.app[SITE], await read_body(request, Switch)
    await asyncio.to_thread(_costs(site).switch, site.config_file, switch.agent, switch.tool, switch.enabled)
    return json_response(await _report(site, switch.agent))


async def _report(site: Site, agent: str | None) -> Json:
    config = site.config_file.current()
    if runtime := site.runtime:
        return await _costs(site).report(config, site.readers, runtime.toolbox, runtime.upstreams, agent)
    return await _costs(site).report_alone(site.config_file, site.readers, agent)


def _costs(site: Site) -> ToolCosts:
    """One for each site, since it remembers what has been counted."""
    return _COSTS.setdefault(site.config_file, ToolCosts())
