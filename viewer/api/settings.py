"""The switches that a page may change. No address, path or command is among them."""

import asyncio
from typing import Any, Literal, get_args, get_origin

from aiohttp import web
from pydantic import BaseModel, ConfigDict

from proxy.analysis.checks.registry import CHECKS
from proxy.config.loader import known_settings
from proxy.config.writer import setting_value, write_setting
from proxy.records import Json
from viewer.context import SITE, Site, error_response, json_response

# Group, then each setting with its name and what it does.
SWITCHES: dict[str, dict[str, tuple[str, str]]] = {
    "Recording": {
        "thoughts.enabled": ("Record turns", "Off, nothing more is kept, not even a reply under way."),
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
    "Assist": {
        "adaptive.warn": ("Warn in the chat", "One line after a reply that is likely a guess. It costs no request."),
        "adaptive.enabled": ("Ask again after a likely guess", "It costs extra tokens, on those replies only."),
        "adaptive.mode": ("How to ask again", "A vote on the whole answer, a vote on one fact, or one rethink."),
        "adaptive.votes": ("Votes", "How many more answers to ask for, at most."),
        "adaptive.rethink_below": ("Also ask again below", "A mean probability. A likely guess always counts."),
        "adaptive.max_share": ("Largest share of turns to ask again", "The riskiest, once a model has 50 turns."),
        "adaptive.always": ("Ask again after every reply", "For servers that give no probabilities."),
        "adaptive.delivery": ("Delivery", "Add a correction after the first answer, or send only the winner."),
        "adaptive.follow_through": ("Follow through", "Nudge a model that announces a step and calls no tool."),
        "adaptive.verify_claims": ("Send an agent back", "Once, when the record contradicts its closing claim."),
        "adaptive.stop_loops": ("Stop loops", "End text that goes in circles, and tell an agent of its loop."),
        "grounding.mode": ("On a detail with no source", "Only flag it, add a hedge, or send the model to check."),
        "grounding.remind": ("Remind the model of such details", "With the next message."),
        "adaptive.speak_corrections": ("Change replies", "Off, all of this is measured and recorded, but not said."),
        "adaptive.first_budget": ("Thinking budget", "Tokens, on llama-server and vLLM; -1 sets none."),
        "adaptive.quiet_background": ("No thinking in background requests", "Titles, tags and summaries."),
    },
    "Speed": {
        "cache.stabilize": ("Keep the prompt cache", "Hold clocks in the system prompt still, and tools in one order."),
    },
    "Traces": {
        "thoughts.recall": ("Conclusions to recall", "The model is given its last ones with each message; 0 is off."),
        "adaptive.self_check": ("Reread each answer cold", "The reply waits until the model has done so."),
        "receipts.mode": ("On a turn with no reasoning", "Nothing, flag it as tainted, or hold it for your decision."),
        "receipts.elicit": ("Ask the model to think in tags", "For a model that does not reason by itself."),
    },
    "Tools": {
        "tools.rescue": ("Rescue calls written as text", "A well-formed one becomes a real call."),
        "tools.replay": ("Show the model its earlier calls", "Those that thinktap ran or rescued."),
        "tools.example": ("Give a worked example", "Ahead of a history that holds no tool call."),
        "tools.fallback": ("Do without tools if the server rejects them", "The turn says so."),
    },
}


class Change(BaseModel):
    model_config = ConfigDict(extra="forbid")

    key: str
    value: bool | int | float | str | list[str]


async def get_settings(request: web.Request) -> web.Response:
    return json_response(_settings(request.app[SITE]))


async def change_setting(request: web.Request) -> web.Response:
    if request.content_type != "application/json":
        return error_response(415, "send application/json")
    site, change = request.app[SITE], Change.model_validate_json(await request.read())
    if not any(change.key in group for group in SWITCHES.values()):
        return error_response(403, f"{change.key} cannot be changed from a page; use `thinktap config set`")
    await asyncio.to_thread(write_setting, site.config_file, change.key, change.value)
    if site.runtime:
        site.runtime.follow_switch()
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
        "checks": {code: check.label for code, check in CHECKS.items() if check.optional}
        | {check.code: check.label or check.code for check in config.review.patterns},
        "file": str(site.config_file.path),
        "proxy_url": site.proxy_url,
        "server": server and f"{server.kind} at {server.url}",
    }


def _choices(annotation: Any) -> tuple[str, ...] | None:
    return get_args(annotation) if get_origin(annotation) is Literal else None
