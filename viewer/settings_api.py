"""The switches that a page may change. No address, path or command is among them."""

import asyncio
from typing import Any, Literal, get_args, get_origin

from aiohttp import web
from pydantic import BaseModel, ConfigDict

from proxy.config_editing import setting_value, write_setting
from proxy.config_file import known_settings
from proxy.flag_codes import FLAG_LABELS
from proxy.records import Json
from viewer.site import SITE, Site, error_response, json_response

routes = web.RouteTableDef()

# Group, then each setting with its name and what it does.
SWITCHES: dict[str, dict[str, tuple[str, str]]] = {
    "Recording": {
        "thoughts.enabled": ("Record turns", "Off, requests are only relayed. What is stored stays."),
        "thoughts.token_probs": ("Ask for token probabilities", "Confidence needs them. Asking slows the server."),
        "thoughts.top_tokens": ("Likeliest tokens to keep", "At each position. More take more room."),
        "thoughts.keep_context": ("Keep what the model saw", "The system prompt, history and tools of each request."),
        "thoughts.keep_tool_results": ("Keep tool results", "They may hold files that an agent read."),
    },
    "Review": {
        "review.enabled": ("Review turns", "Flags, grounding and the highlight. It calls no model."),
        "grounding.enabled": ("Look for the source of each specific", "Prices, links, versions, dates and the like."),
        "review.unlikely_below": ("A fact is unlikely below", "Its weakest token, where it first appeared."),
        "review.unsure_below": ("A reply is unsure below", "The mean probability of its tokens."),
        "review.disabled": ("Checks", "Changes apply to new turns; thinktap review applies them to old ones."),
    },
}


class Change(BaseModel):
    model_config = ConfigDict(extra="forbid")

    key: str
    value: bool | int | float | str | list[str]


@routes.get("/api/settings")
async def get_settings(request: web.Request) -> web.Response:
    return json_response(_settings(request.app[SITE]))


@routes.patch("/api/settings")
async def change_setting(request: web.Request) -> web.Response:
    if request.content_type != "application/json":
        return error_response(415, "send application/json")
    site, change = request.app[SITE], Change.model_validate_json(await request.read())
    if not any(change.key in group for group in SWITCHES.values()):
        return error_response(403, f"{change.key} cannot be changed from a page; use `thinktap config set`")
    await asyncio.to_thread(write_setting, site.config_file, change.key, change.value)
    return json_response(_settings(site))


def _settings(site: Site) -> Json:
    config, types = site.config_file.current(), dict(known_settings())
    switches = [
        {
            "key": key,
            "group": group,
            "name": name,
            "help": meaning,
            "value": setting_value(config, key),
            "choices": _choices(types[key]),
            "locked": key in site.config_file.overrides,
            "other_for": [
                a for a in config.agents if setting_value(config, f"agents.{a}.{key}") != setting_value(config, key)
            ],
        }
        for group, members in SWITCHES.items()
        for key, (name, meaning) in members.items()
    ]
    server = site.runtime.upstream.server if site.runtime else None
    return {
        "switches": switches,
        "checks": FLAG_LABELS | {check.code: check.label or check.code for check in config.review.patterns},
        "file": str(site.config_file.path),
        "proxy_url": site.proxy_url,
        "server": server and f"{server.kind} at {server.url}",
    }


def _choices(annotation: Any) -> tuple[str, ...] | None:
    return get_args(annotation) if get_origin(annotation) is Literal else None
