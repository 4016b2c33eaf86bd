"""What a server and its model really give."""

from collections.abc import Awaitable

from introspection.doctor.cost import probability_cost
from introspection.doctor.findings import Cause, Finding
from introspection.doctor.trial import PATIENCE_S, NoAnswerError, RefusedError, Trial, fetch
from proxy.records import Json, Round
from proxy.upstream.context_window import loaded_context_size
from proxy.upstream.discovery import Server
from proxy.upstream.fixes import fix_for
from proxy.upstream.llama_api import sender
from proxy.wire.loose_json import as_count, as_objects

_QUESTION = "A train leaves at 9:40 and travels for 2 hours and 35 minutes. When does it arrive, and why?"
_TOKENS = 64
_BUDGET = 4
# The usual default, which one pasted file or an agent's system prompt overflows.
_SMALL_CONTEXT = 4096
# Thinking of fewer characters could have fitted the budget by chance.
_ENOUGH_THINKING = 80
_WITH_TOOLS = "probabilities with tools"
_TOOL = {
    "name": "get_weather",
    "description": "Gives the weather in a city.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}


async def check_abilities(trial: Trial, embedder: str | None) -> list[Finding]:
    """Raises if even a plain request fails."""
    plain = (await trial.chat(_QUESTION, _TOKENS)).round
    probabilities = await _tried(trial, "probabilities", _probabilities(trial))
    tools = await _tried(trial, "tools", _tools(trial))
    findings = [await _context(trial), _reasoning(trial, plain), probabilities]
    if probabilities.status == "ok":
        if tools.cause != "refused":
            findings.append(await _tried(trial, _WITH_TOOLS, _probabilities_with_tools(trial)))
        findings.append(await probability_cost(trial))
    return [
        *findings,
        await _tried(trial, "thinking budget", _budget(trial, plain)),
        tools,
        await _tried(trial, "embeddings", _embeddings(trial, embedder)),
    ]


def speculation_gap(server: Server, effect: str) -> Finding:
    detail = f"The server uses speculative decoding, so {effect}."
    return Finding("probabilities", "gap", detail, fix_for("speculative decoding", server.kind), "ignored")


async def _tried(trial: Trial, check: str, test: Awaitable[Finding]) -> Finding:
    try:
        return await test
    except RefusedError as error:
        return _gap(trial, check, "refused", str(error))
    except NoAnswerError as error:
        return Finding(check, "untested", str(error), "Try again when it is idle.")


def _gap(trial: Trial, check: str, cause: Cause, detail: str) -> Finding:
    return Finding(check, "gap", detail, fix_for(check, trial.server.kind), cause)


async def _context(trial: Trial) -> Finding:
    """After a request, because that may have loaded the model, or loaded it again with another size."""
    server = trial.server
    size = server.context_size or await loaded_context_size(
        sender(trial.client, server.url), server.profile, trial.model
    )
    if not size:
        return Finding("context", "untested", "The server does not say how many tokens a request may have.")
    detail = f"The context in effect is {size:,} tokens, for a prompt and its reply."
    if not server.profile.context_size_routes:
        return Finding("context", "ok", detail)
    detail += " The server may cut a longer prompt without saying so."
    if size > _SMALL_CONTEXT:
        return Finding("context", "ok", detail)
    return Finding("context", "gap", detail, fix_for("context", server.kind))


def _reasoning(trial: Trial, plain: Round) -> Finding:
    if plain.reasoning.strip():
        return Finding("reasoning", "ok", "Thinking arrives, and can be told from the answer.")
    why = " Its chat template has no place for it." if trial.server.thinks is False else ""
    return _gap(trial, "reasoning", "model", f"This model showed no thinking.{why}")


async def _probabilities(trial: Trial) -> Finding:
    reply = (await trial.chat(_QUESTION, 16, trial.probability_fields)).round
    measured, written = _measured(reply), reply.usage.completion_tokens
    if as_count(reply.timings.get("draft_n")) and written:
        return speculation_gap(trial.server, f"only {measured} of {written} tokens got a probability")
    if trial.server.speculates:
        return speculation_gap(trial.server, "the tokens that it drafts get no probability")
    if not measured:
        detail = "The server took the chat request but sent none, so replies get no confidence."
        return _gap(trial, "probabilities", "ignored", detail)
    unused = "" if trial.thoughts.token_probs else " thinktap does not ask for them: thoughts.token_probs is off."
    return Finding("probabilities", "ok", f"They came for {measured} tokens of a short reply.{unused}")


async def _probabilities_with_tools(trial: Trial) -> Finding:
    """Many frontends offer tools with every chat, and some servers then refuse probabilities or leave them out."""
    fields = trial.probability_fields | {"tools": [{"type": "function", "function": _TOOL}]}
    reply = (await trial.chat(_QUESTION, 16, fields)).round
    if measured := _measured(reply):
        return Finding(_WITH_TOOLS, "ok", f"They came for {measured} tokens with a tool on offer.")
    if not (reply.reasoning + reply.answer).strip():
        return Finding(_WITH_TOOLS, "untested", "With a tool on offer, this model wrote no text to measure.")
    return _gap(trial, _WITH_TOOLS, "ignored", "With a tool on offer the server sent none.")


def _measured(reply: Round) -> int:
    return sum(token.logprob is not None for token in reply.tokens)


async def _budget(trial: Trial, plain: Round) -> Finding:
    check, free = "thinking budget", len(plain.reasoning.strip())
    if free < _ENOUGH_THINKING:
        return Finding(check, "untested", "This model thought too little for a budget to show.")
    field = trial.server.profile.chat_budget_field or "thinking_budget_tokens"
    limited = (await trial.chat(_QUESTION, _TOKENS, {field: _BUDGET})).round
    thought = len(limited.reasoning.strip())
    detail = f"It thought {thought} characters on a budget of {_BUDGET} tokens, and {free} without."
    if thought <= free / 2:
        return Finding(check, "ok", detail)
    return _gap(trial, check, "ignored", f"The server took the budget but did not keep to it. {detail}")


async def _tools(trial: Trial) -> Finding:
    fields: Json = {"tools": [{"type": "function", "function": _TOOL}]}
    if trial.server.profile.takes_thinking_budget:
        fields |= {"chat_template_kwargs": {"enable_thinking": False}, "thinking_budget_tokens": _TOKENS}
    reply = (await trial.chat("Use your tool to get the weather in Oslo.", 4 * _TOKENS, fields)).round
    if any(call.name == _TOOL["name"] for call in reply.tool_calls):
        return Finding("tools", "ok", "The model called the tool that it was offered.")
    if reply.finish_reason == "length" and not reply.answer.strip():
        return Finding("tools", "untested", "The server took the tool, but this model was still thinking at the limit.")
    return _gap(trial, "tools", "model", "The server took the tool, but this model did not call it.")


async def _embeddings(trial: Trial, model: str | None) -> Finding:
    if model is None:
        return Finding(
            "embeddings", "untested", "No embedding model is loaded.", fix_for("embeddings", trial.server.kind)
        )
    reply = await fetch(
        trial.client, f"{trial.server.url}/v1/embeddings", PATIENCE_S, {"model": model, "input": "Oslo"}
    )
    vector = next((entry.get("embedding") for entry in as_objects(reply.get("data"))), None)
    if isinstance(vector, list) and vector:
        return Finding("embeddings", "ok", f"{model} gives vectors of {len(vector)} numbers.")
    return _gap(trial, "embeddings", "ignored", "The server took the request but sent no vector.")
