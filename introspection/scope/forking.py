"""Continues a recorded round from one of its tokens. The new turn holds the whole run."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from introspection.jobs import Job
from introspection.scope.prefix import (
    Prefix,
    inherited_tokens,
    markup_at,
    prefix_of,
    request_of,
    without_split_characters,
)
from proxy.errors import UserError
from proxy.exchange import Exchange
from proxy.model_client import CHAT_ROUTE
from proxy.records import Alternative, Json, Round, Token, Turn
from proxy.store.write.turns import iso_time
from proxy.upstream.llama_api import LlamaRoutes
from proxy.wire.dialects.base import Message
from proxy.wire.loose_json import as_count
from proxy.wire.reply import Delta
from proxy.wire.settings import FORMAT_FIELDS
from proxy.wire.stored_request import stored_request
from proxy.wire.think_tags import TagPairs

_NOT_INHERITED = (
    *("n", "n_cmpl", "n_predict", "max_tokens", "max_completion_tokens", "stream_options", "tool_choice"),
    *("logprobs", "top_logprobs", "post_sampling_probs", "top_n", "chunk_size", *FORMAT_FIELDS),
)
_BUDGET_FIELDS = ("thinking_budget_tokens", "reasoning_budget_tokens")
_FEWEST_TOKENS, _DEFAULT_TOKENS = 16, 1024


@dataclass
class Fork:
    """Keeps the parent's tokens before `index`, and then has the `choice`: a token, typed text or nothing."""

    parent: Turn
    index: int
    choice: Token | str | None = None

    @property
    def place(self) -> tuple[Round, int]:
        """The round, and the index within it."""
        index = self.index
        for round_ in self.parent.rounds[:-1]:
            if index < len(round_.tokens):
                return round_, index
            index -= len(round_.tokens)
        return self.parent.rounds[-1], index


def runner_up(token: Token, number: int) -> Token:
    """The token that would have been recorded had the model chosen otherwise."""
    chosen, others = token.alternatives[number], token.alternatives[:number] + token.alternatives[number + 1 :]
    if token.logprob is not None:
        others = sorted([*others, Alternative(token.text, token.logprob, token.id)], key=lambda each: -each.logprob)
    return Token(chosen.text, token.part, 0, chosen.logprob, chosen.id, others)


async def continue_from(
    job: Job, fork: Fork, origin: str, max_tokens: int | None = None, started: Callable[[Exchange], None] | None = None
) -> Turn:
    parent, (round_, count) = fork.parent, fork.place
    if round_.api not in ("chat", "completions", "native"):
        raise UserError(f"a turn on the {round_.api} API cannot be branched; chat and raw completions can")
    upstream = await job.runtime.upstreams.for_model(parent.model)
    server, pairs = await upstream.ready(), job.runtime.config_file.current().thoughts.tags
    if parent.model_file and server.model_file and parent.model_file != server.model_file:
        raise UserError(f"the turn came from {parent.model_file}, but the server now has {server.model_file}")
    if isinstance(fork.choice, str) and not round_.tokens[count].text.isascii():
        # The first bytes of the character that is replaced go with it.
        while count and not round_.tokens[count - 1].text:
            count -= 1
    kept = round_.tokens[:count]
    in_thinking = _is_in_thinking(round_, count, pairs)
    chosen = [Token(fork.choice, "other")] if isinstance(fork.choice, str) else [fork.choice] if fork.choice else []
    settings = {name: value for name, value in round_.settings.items() if name not in _NOT_INHERITED}
    left = round_.token_limit and max(round_.token_limit + inherited_tokens(parent) - count - 1, _FEWEST_TOKENS)
    settings |= {"model": parent.model, "max_tokens": max_tokens or left or _DEFAULT_TOKENS}
    if server.profile.has_token_routes:
        llama = LlamaRoutes(upstream.send, parent.model)
        prefix = await prefix_of(llama, parent, round_, count, pairs)
        if isinstance(fork.choice, Token) and fork.choice.id is not None:
            here = (await without_split_characters(llama, round_.tokens[max(0, count - 1) : count + 1]))[-1]
            if here.id is None:
                prefix.doubt("The character at the fork took several tokens, and only the last one's id is known.")
                chosen = [here] if fork.choice == round_.tokens[count] else chosen
        if chosen and (chosen[0].id is None or parent.origin == "import"):
            pieces = await llama.tokens(chosen[0].text)
            chosen = [replace(chosen[0], id=pieces[0].id)] if len(pieces) == 1 else pieces
        written = [*prefix.written, *(token.id for token in chosen if token.id is not None)]
        opens_again = fork.choice in round_.tokens[count : count + 1] and prefix.tags[0] in markup_at(round_, count)
        route, body = "/completion", _with_budget(settings, prefix, in_thinking or opens_again, len(written))
        body |= {"prompt": [*prefix.prompt, *written], "n_predict": settings["max_tokens"]}
        sizes = {"prompt_tokens": len(prefix.prompt), "inherited_tokens": len(written)}
    else:
        prefix = Prefix(why=["This server takes no token ids. It was sent the text, and may not have continued it."])
        route, body = _as_text(request_of(parent, round_), settings, [*kept, *chosen], in_thinking, prefix)
        sizes = {}
    if any(round_.settings.get(name) for name in FORMAT_FIELDS):
        prefix.doubt("A grammar cannot be taken up in the middle, so the branch has none.")

    def begin(exchange: Exchange) -> None:
        exchange.incoming.lead = _lead(kept, chosen, prefix.tags[0] if in_thinking else None)
        turn = exchange.turn
        turn.user_text, turn.conversation, turn.kind = parent.user_text, parent.conversation, "chat"
        turn.meta = {"branch": _lineage(fork, round_.tokens[count : count + 1], chosen, prefix) | sizes}
        # Review looks here for the sources of a fact.
        if sizes:
            seen = stored_request(round_) if round_.api == "chat" else None
            exchange.request.messages = seen.messages if seen else [Message("user", parent.user_text)]
        if started:
            started(exchange)

    return await job.ask(body, origin, parent.id, route=route, upstream=upstream, started=begin)


def _is_in_thinking(round_: Round, count: int, pairs: TagPairs) -> bool:
    """A fork at the opening tag is still outside, and one at the closing tag still inside."""
    markup = markup_at(round_, count)
    if any(opening in markup for opening, _ in pairs):
        return False
    is_closing = any(closing in markup for _, closing in pairs)
    return is_closing or any(token.part == "thinking" for token in round_.tokens[count:])


def _with_budget(settings: Json, prefix: Prefix, in_thinking: bool, spent: int) -> Json:
    """`/completion` has no template to tell it where thinking begins and ends, so it is told."""
    budget = next((value for name in _BUDGET_FIELDS if (value := as_count(settings.get(name))) is not None), None)
    closing = {name: value for name, value in settings.items() if name == "reasoning_budget_message"}
    settings = {name: value for name, value in settings.items() if not name.startswith("reasoning_budget")}
    if budget is None or not in_thinking:
        return settings
    return settings | {
        **closing,
        "thinking_budget_tokens": budget,
        "reasoning_budget_tokens": max(0, budget - spent),
        "reasoning_budget_start_tag": prefix.tags[0],
        "reasoning_budget_end_tag": prefix.tags[1],
        "generation_prompt": prefix.tags[0],
    }


def _as_text(request: Json, settings: Json, tokens: list[Token], in_thinking: bool, prefix: Prefix) -> tuple[str, Json]:
    spoken = [token for token in tokens if in_thinking or token.part != "thinking"]
    text = prefix.tags[0] * in_thinking + "".join(token.text for token in spoken)
    if "messages" not in request:
        return "/v1/completions", settings | {"prompt": f"{request['prompt']}{text}"}
    messages = request["messages"][: -1 if request["messages"][-1].get("role") == "assistant" else None]
    return CHAT_ROUTE, settings | {"messages": [*messages, {"role": "assistant", "content": text}]}


def _lead(kept: Sequence[Token], chosen: Sequence[Token], opening: str | None) -> list[Delta]:
    """The tokens as if they were arriving again. With an `opening` tag, the thinking goes on in the text."""
    deltas = [Delta(content=opening)] if opening else []
    for number, token in enumerate((*kept, *chosen)):
        listed = [replace(token)] if token.id is not None or token.logprob is not None else None
        if number < len(kept) and token.part == "thinking" and not opening:
            deltas.append(Delta(token.text, "", listed))
        else:
            is_text = number >= len(kept) or token.part != "other"
            deltas.append(Delta("", token.text if is_text else "", listed))
    return deltas


def _lineage(fork: Fork, replaced: list[Token], chosen: list[Token], prefix: Prefix) -> Json:
    single = chosen[0] if len(chosen) == 1 else Token("".join(token.text for token in chosen), "other")
    prob = None if single.logprob is None else math.exp(single.logprob)
    return {
        "parent_run_id": fork.parent.id,
        "fork_index": fork.index,
        "chosen_alt_token": {"token_id": single.id, "token_text": single.text, "logprob": single.logprob, "prob": prob},
        "forcing_strategy": "approximate" if prefix.why else "token_ids",
        "approximate": bool(prefix.why),
        "why": prefix.why,
        "unchanged": fork.choice is None or fork.choice in replaced,
        "timestamp": iso_time(datetime.now(UTC)),
    }
