"""Takes a failed turn's request apart, so that it can be put together again a layer at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

from introspection.tooltest.poison import Claim, claim_in, talks_in
from proxy.analysis.text.sentences import Prose
from proxy.analysis.tool_use.announcements import announced_actions
from proxy.analysis.tool_use.decisions import decisions
from proxy.analysis.tool_use.text_calls import text_calls
from proxy.config.schema import Config
from proxy.errors import UserError
from proxy.records import Context, Json, Round, Turn
from proxy.wire.dialects.base import RESULT_NOT_STORED, ROLES, Tool, read_tools
from proxy.wire.dialects.editors import EDITORS
from proxy.wire.loose_json import as_object, as_objects, as_text, text_of
from proxy.wire.stored_request import route_of, stored_body, stored_request

BARE, HISTORY, CLEANED = "bare request", "history", "history without the claims"
# A seed would make every repeat the same. The others only shape how the reply is reported.
_NOT_REPLAYED = ("model", "seed", "stream", "stream_options", "n", "n_cmpl", "n_probs", "logprobs", "top_logprobs")
_SERVER_HISTORY = ("previous_response_id", "conversation")


@dataclass(frozen=True)
class Plan:
    """`bodies` has only the layers that add something. `cleaned` is the last of them without the `claims`."""

    turn: Turn
    model: str
    route: str
    stream: bool
    tool: Tool
    bodies: dict[str, Json]
    claims: list[Claim]
    cleaned: Json
    caveats: list[str]


def plan_for(turn: Turn, expect: str | None, max_tokens: int, config: Config) -> Plan:
    if not turn.rounds:
        raise UserError("this turn has no request to try again")
    flags = (flag for flag in turn.flags if flag.code in ("promised_tool", "bad_tool_call"))
    # Without a flag, a named tool was wanted from the start, and an unnamed one can only show in the last reply.
    round_ = turn.rounds[next((flag.round for flag in flags), 0 if expect else -1)]
    if round_.api not in EDITORS:
        raise UserError(f"this turn used the {round_.api} API; only turns on {', '.join(EDITORS)} can be replayed")
    if (context := round_.context) is None or (request := stored_request(round_)) is None:
        raise UserError(
            "this turn's request was not stored: thoughts.keep_context was off, or it was imported without it"
        )
    tool, items = _expected(round_, request.tools, expect), as_objects(context.messages)
    starts = [index for index, item in enumerate(items) if _is_question(item)]
    if not starts:
        raise UserError("this turn's request has no message from the user")
    # On the Responses API, a system prompt may also lead the input.
    lead = list(takewhile(lambda item: ROLES.get(as_text(item.get("role"))) == "system", items))
    present = items[starts[-1] :]
    settings = {name: value for name, value in round_.settings.items() if name not in _NOT_REPLAYED}
    if options := as_object(settings.get("options")):  # Ollama's seed is in there
        settings["options"] = {name: value for name, value in options.items() if name != "seed"}
    own_settings = {name: value for name, value in settings.items() if name not in _SERVER_HISTORY}

    def body(settings: Json, system: object, messages: list[Json], tools: list[Json]) -> Json:
        built = stored_body(replace(round_, settings=settings, context=Context(system, messages, tools))) or {}
        return built if Round.limit_in(built) else EDITORS[round_.api].with_limit(built, max_tokens)

    alone = [entry for entry in context.tools if tool in read_tools([entry])]
    layers = {
        BARE: body({}, None, present, alone),
        "system prompt": body({}, context.system, lead + present, alone),
        "all tools": body({}, context.system, lead + present, context.tools),
        "settings": body(own_settings, context.system, lead + present, context.tools),
        HISTORY: body(settings, context.system, items, context.tools),
    }
    bodies = {BARE: layers[BARE]} | {b: layers[b] for a, b in pairwise(layers) if layers[a] != layers[b]}
    found = (claim_in(talk, request.messages, request.tools, config) for talk in talks_in(request.messages, config))
    claims = [claim for claim in found if claim]
    kept = items[: starts[0]]
    for start, end in pairwise(starts):
        if not _is_claimed(replace(round_, context=Context(None, items[start:end])), claims, config):
            kept += items[start:end]
    caveats = []
    if any(message.text.endswith(RESULT_NOT_STORED) for message in request.messages):
        caveats.append("Tool results were not stored, so the model saw placeholders for them.")
    if settings != own_settings:
        caveats.append("The server holds this history, so it could not be searched for claims.")
    cleaned = body(settings, context.system, kept + present, context.tools)
    return Plan(turn, request.model, route_of(round_, ""), request.stream, tool, bodies, claims, cleaned, caveats)


def _is_question(item: Json) -> bool:
    answers_a_call = any(block.get("type") == "tool_result" for block in as_objects(item.get("content")))
    return item.get("role") == "user" and bool(text_of(item.get("content"))) and not answers_a_call


def _is_claimed(exchange: Round, claims: Sequence[Claim], config: Config) -> bool:
    request = stored_request(exchange)
    said = {(talk.question, talk.answer) for talk in talks_in(request.messages if request else [], config)}
    return any((claim.question, claim.answer) in said for claim in claims)


def _expected(round_: Round, tools: Sequence[Tool], expect: str | None) -> Tool:
    offered = {tool.name: tool for tool in tools}
    if not offered:
        raise UserError("this turn's request offered no tools")
    names = [expect] if expect else _meant(round_, tools) or list(offered)
    if len(names) == 1 and names[0] in offered:
        return offered[names[0]]
    problem = (
        f"this turn did not offer {expect!r}" if expect else "it is unclear which tool this turn should have called"
    )
    raise UserError(f"{problem}; give --expect with one of {', '.join(offered if expect else names)}")


def _meant(round_: Round, tools: Sequence[Tool]) -> list[str]:
    """The tools that the reply tried, announced or decided on, by the strongest evidence that there is."""
    evidence = (
        [call.name for call in round_.tool_calls],
        [found.call.name for found in text_calls(round_.answer or round_.reasoning, tools)],
        [name for action in announced_actions(Prose(round_.answer), tools) for name in action.tools],
        [decision.tool for decision in decisions(Prose(round_.reasoning), tools)],
    )
    return next(filter(None, ([tool.name for tool in tools if tool.name in names] for names in evidence)), [])
