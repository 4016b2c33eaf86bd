"""A turn as spans, in the names of OpenTelemetry's GenAI conventions."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from urllib.parse import urlsplit

from proxy.records import Json, Round, Turn, to_json
from proxy.telemetry.otel import messages

# The conventions list only hosted providers, and naming one would make receivers apply its prices.
_PROVIDER = "local"
_OPERATIONS = {
    **dict.fromkeys(("completions", "native", "ollama_generate"), "text_completion"),
    "gemini": "generate_content",
}
_NUMERIC_SETTINGS = {
    "temperature": float,
    "top_p": float,
    "top_k": float,
    "frequency_penalty": float,
    "presence_penalty": float,
    "seed": int,
}


@dataclass(slots=True)
class Span:
    """Times are seconds after the turn's start. `error` is None unless it failed."""

    name: str
    id: int
    parent_id: int | None
    start_s: float
    end_s: float
    attributes: Json
    error: str | None = None
    calls_the_model: bool = False


def trace_id(turn: Turn) -> int:
    """Ids are derived from the turn's, because a sub-request ends, and is sent, before its parent."""
    return _number(f"trace {turn.parent_id or turn.id}", 16)


def spans_of(turn: Turn, include_text: bool) -> Iterator[Span]:
    lengths = [round_.duration_s or 0 for round_ in turn.rounds]
    end_s = max(turn.duration_s or 0, sum(lengths))
    turn_span = _number(turn.id)
    yield Span(
        f"invoke_agent {turn.agent}".strip(),
        turn_span,
        _number(turn.parent_id) if turn.parent_id else None,
        0,
        end_s,
        _known(_shared(turn) | _of_turn(turn) | (_text_of_turn(turn) if include_text else {})),
        _error(turn.rounds[-1], include_text),
    )
    for number, round_ in enumerate(turn.rounds):
        # A round's start is not recorded, so the time that tools took all falls before the last round.
        start_s = end_s - lengths[number] if 0 < number == len(lengths) - 1 else sum(lengths[:number])
        operation = _OPERATIONS.get(round_.api, "chat")
        attributes = _shared(turn) | _of_round(turn, number) | {"gen_ai.operation.name": operation}
        if include_text:
            attributes["gen_ai.input.messages"] = _json(messages.new_input(turn, number))
            attributes["gen_ai.output.messages"] = _json([messages.output(turn, [round_])])
        yield Span(
            f"{operation} {turn.model}".strip(),
            _number(f"{turn.id} {number}"),
            turn_span,
            start_s,
            start_s + lengths[number],
            _known(attributes),
            _error(round_, include_text),
            calls_the_model=True,
        )


def _shared(turn: Turn) -> Json:
    return {
        "gen_ai.provider.name": _PROVIDER,
        "gen_ai.conversation.id": turn.conversation,
        "thinktap.turn.id": turn.id,
    }


def _of_turn(turn: Turn) -> Json:
    """Usage is left to the rounds, since receivers add it up over a trace."""
    return {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": turn.agent,
        "gen_ai.request.model": turn.model,
        "error.type": "upstream_error" if turn.rounds[-1].error else None,
        "thinktap.kind": turn.kind,
        "thinktap.origin": turn.origin,
        "thinktap.status": turn.status,
        "thinktap.risk": turn.risk,
        "thinktap.confidence": turn.confidence,
        "thinktap.fact_confidence": turn.fact_confidence,
        "thinktap.flagged": turn.flagged if turn.reviewed else None,
        "thinktap.flags": sorted({flag.code for flag in turn.flags if flag.severity == "warning"}),
        "thinktap.notes": sorted({flag.code for flag in turn.flags if flag.severity == "note"}),
        "thinktap.assists": [f"{assist.kind}:{assist.outcome}" for assist in turn.assists],
    }


def _text_of_turn(turn: Turn) -> Json:
    return {
        "gen_ai.input.messages": _json(messages.new_input(turn, 0)),
        "gen_ai.output.messages": _json([messages.output(turn, turn.rounds)]),
        "thinktap.flag_details": [f"{flag.code}: {flag.detail}" for flag in turn.flags],
        "thinktap.delivered": turn.delivered,
        "thinktap.label": turn.label,
    }


def _of_round(turn: Turn, number: int) -> Json:
    round_, server = turn.rounds[number], urlsplit(turn.upstream)
    asked_for = round_.settings.get("model")
    return {
        "gen_ai.request.model": asked_for[:200] if asked_for and isinstance(asked_for, str) else turn.model,
        "gen_ai.request.max_tokens": _fitting(round_.token_limit, int),
        "gen_ai.request.stream": round_.settings.get("stream") is True or None,
        **{f"gen_ai.request.{key}": _fitting(round_.settings.get(key), to) for key, to in _NUMERIC_SETTINGS.items()},
        "gen_ai.response.model": turn.model,
        "gen_ai.response.id": round_.upstream_id,
        "gen_ai.response.finish_reasons": [messages.finish_reason(turn, round_)],
        "gen_ai.response.time_to_first_chunk": round_.first_token_s,
        "gen_ai.usage.input_tokens": round_.usage.prompt_tokens,
        "gen_ai.usage.output_tokens": round_.usage.completion_tokens,
        "gen_ai.usage.cache_read.input_tokens": round_.usage.cached_tokens,
        "gen_ai.usage.reasoning.output_tokens": round_.usage.reasoning_tokens,
        "server.address": server.hostname,
        "server.port": server.port,
        "error.type": "upstream_error" if round_.error else None,
        "thinktap.round": number,
        "thinktap.time_to_first_token": round_.first_token_s,
    }


def _error(round_: Round, include_text: bool) -> str | None:
    """A server's message may quote the prompt."""
    if not round_.error:
        return None
    return round_.error if include_text else ""


def _fitting(value: object, to: type) -> object:
    """Clients may send anything as a setting, and OTLP's integers have 64 bits."""
    is_number = isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 2**63
    return to(value) if is_number else None


def _known(attributes: Json) -> Json:
    return {name: value for name, value in attributes.items() if value not in (None, "", [])}


def _json(value: object) -> str:
    return to_json(value).decode()


def _number(name: str, size: int = 8) -> int:
    return int.from_bytes(sha256(name.encode()).digest()[:size])
