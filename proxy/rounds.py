"""Makes a round of an exchange's reply, and adds it to the turn."""

import asyncio
import time
from dataclasses import replace

from proxy.analysis.agent.digests import note_result
from proxy.analysis.confidence import mark_forced
from proxy.analysis.thinking.thinking_budget import mark_closing
from proxy.analysis.time_split import split_time
from proxy.assist.reply_plan import Hold
from proxy.conversation.text_agents.reading import without_results
from proxy.exchange import Exchange
from proxy.received import HUNG_UP, STOPPED, error_in_words, would_change_reply
from proxy.records import Round, Status, ToolCall, Turn, joined_answer, new_id
from proxy.wire.dialects.base import server_steps
from proxy.wire.redact import credentials_in, scrub, scrub_error, scrub_round, scrub_text
from proxy.wire.reply import Choice
from proxy.wire.settings import stored_settings

_QUICK_DELTAS = 1000


async def take_reply(exchange: Exchange, broken_off: Status | None) -> list[Turn]:
    """Returns a child turn for each further choice."""
    exchange.incoming.catch_up()
    deltas = [delta for choice in exchange.reply.choices.values() for delta in choice.deltas]
    if len(deltas) > _QUICK_DELTAS or any(len(delta.tokens or ()) > _QUICK_DELTAS for delta in deltas[:1]):
        return await asyncio.to_thread(_take_reply, exchange, broken_off)
    return _take_reply(exchange, broken_off)


def note_delivery(exchange: Exchange, earlier: str, since: int, is_stopping: bool) -> None:
    """Call this once the plan is final. `earlier` is what the client got of the rounds before `since`."""
    turn, plan = exchange.turn, exchange.plan
    _note_time(exchange)
    text, calls = _sent_so_far(exchange) if plan.refusal or exchange.client.hung_up else (plan.text, plan.all_calls)
    if exchange.client.hung_up:
        is_whole = not plan.refusal and (text.strip(), len(calls)) == (plan.text.strip(), len(plan.all_calls))
        turn.undelivered = None if is_whole else STOPPED if is_stopping else HUNG_UP
    elif plan.refusal:
        turn.undelivered = error_in_words(plan.refusal.status, without_keys(exchange, plan.refusal.message))
    if plan.changes_reply or turn.undelivered or turn.delivered is not None or len(turn.rounds) > since + 1:
        delivered = "\n\n".join(filter(None, (earlier, text)))
        turn.delivered = None if delivered == turn.answer else delivered
    sent, has_lost_text = set(map(id, calls)), bool(plan.withheld or plan.replacement or turn.undelivered)
    for call in (call for round_ in turn.rounds[since:] for call in round_.tool_calls):
        is_unsent = has_lost_text if call.in_text else call.is_for_client and id(call) not in sent
        call.withheld = is_unsent or (call.in_text and call.withheld)
    _note_unsent(exchange)


def _note_time(exchange: Exchange) -> None:
    exchange.turn.duration_s = round(time.monotonic() - exchange.turn_began, 3)


def _sent_so_far(exchange: Exchange) -> tuple[str, list[ToolCall]]:
    """The text and the calls that a client has, if it gets nothing of what is still held."""
    plan, tap, editor = exchange.plan, exchange.incoming.tap, exchange.route.editor
    if plan.withheld or plan.replacement or not tap or not exchange.client.write:
        return "", []
    text = plan.first.answer
    if editor and (held := editor.text_of_events(tap.held).rstrip()):
        text = text.rstrip()[: -len(held)]
    elif not editor and plan.refusal:
        text = ""
    has_calls = not plan.refusal and not plan.retracted and exchange.hold is not Hold.ALL
    return text + exchange.client.added, plan.first.tool_calls if has_calls else []


def _note_unsent(exchange: Exchange) -> None:
    turn = exchange.turn
    new = [assist for assist in turn.assists if assist.unsent is None]
    is_overruled = any(assist.kind == "replacement" and assist.winner for assist in new)
    is_unheard = bool(turn.undelivered) or is_overruled or not exchange.config.adaptive.speak_corrections
    for assist in new:
        assist.unsent = is_unheard and would_change_reply(assist)


def without_keys(exchange: Exchange, error: str) -> str:
    route = exchange.route
    keys = (route.upstream.key, *route.client_keys, *credentials_in(exchange.request.body))
    return scrub_error(error, filter(None, keys))


def _take_reply(exchange: Exchange, broken_off: Status | None) -> list[Turn]:
    turn, reply, since = exchange.turn, exchange.reply, len(exchange.turn.rounds)
    turn.model = reply.model[:200] or turn.model
    _note_time(exchange)
    others = [choice for index, choice in sorted(reply.choices.items()) if index and choice.deltas]
    children = [replace(turn, id=new_id(), origin="choice", parent_id=turn.id, rounds=[]) for _ in others]
    for owner, choice in zip([turn, *children], [reply.choices[0], *others], strict=True):
        owner.shortened |= choice.shorten() or reply.shortened
        rounds = _rounds(exchange, choice)
        owner.rounds, round_ = [*owner.rounds, *rounds], rounds[-1]
        owner.answer, owner.reviewed = joined_answer(owner.rounds), False
        has_calls = any(call.is_for_client for call in round_.tool_calls)
        waits = has_calls and owner.origin == "client" and round_.finish_reason != "length"
        owner.status = "error" if reply.error and not broken_off else broken_off or "complete"
        if owner.status == "complete" and waits:
            owner.status = "awaiting_tools"
    first = turn.rounds[-1]
    if any(call.by_server for round_ in turn.rounds[since:] for call in round_.tool_calls):
        first = replace(first, answer=joined_answer(turn.rounds[since:]), tool_calls=[])
    exchange.plan = replace(exchange.plan, first=replace(first), closing_tag=_unclosed_tag(exchange, first))
    return children


def _rounds(exchange: Exchange, choice: Choice) -> list[Round]:
    """One, unless the server ran tools. Its counts, times and error are then on the last."""
    if not any(call.by_server for call in choice.calls):
        return [_round(exchange, choice)]
    *parts, last_part = choice.by_round()
    last, thoughts = _round(exchange, last_part), exchange.config.thoughts
    rounds = [part.to_round(thoughts.tags, opened=False) for part in parts]
    for round_ in rounds:
        scrub_round(round_)
        round_.api, round_.probs, round_.settings = last.api, last.probs, last.settings
        round_.context = last.context and replace(last.context)
    rounds.append(last)
    calls = [call for round_ in rounds for call in round_.tool_calls]
    for call in calls:
        if call.result is not None:
            call.result = scrub_text(call.result)
            note_result(call, call.result)
    # Review looks in the request for a fact's source.
    exchange.request = replace(exchange.request, messages=[*exchange.request.messages, *server_steps(rounds)])
    for call in () if thoughts.keep_tool_results else calls:
        call.result = None
    return rounds


def _round(exchange: Exchange, choice: Choice) -> Round:
    request, reply, thoughts = exchange.request, exchange.reply, exchange.config.thoughts
    dialect, incoming = exchange.route.dialect, exchange.incoming
    round_ = choice.to_round(thoughts.tags, exchange.prompt_opens_thinking(choice))
    scrub_round(round_)
    round_.api, round_.upstream_id = dialect.api, reply.id or None
    round_.error = reply.error and without_keys(exchange, reply.error)
    round_.usage, round_.timings = reply.usage, scrub(reply.timings)
    round_.first_token_s, round_.duration_s = incoming.first_token_s, round(time.monotonic() - incoming.started, 3)
    sent = exchange.body | exchange.added
    round_.settings = stored_settings({key: sent[key] for key in sent if key not in dialect.context_fields})
    if thoughts.keep_context:
        round_.context = dialect.context(exchange.body, thoughts.keep_tool_results)
        if exchange.history.client and not thoughts.keep_tool_results:
            round_.context = without_results(round_.context, exchange.history.client)
    round_.probs = exchange.why_no_probs
    if any(token.logprob is not None for token in round_.tokens):
        round_.probs = "post_sampling" if reply.post_sampling else "raw"
    if request.constrained:
        mark_forced(round_.tokens)
    # llama-server's Responses API reports a truncated reply as completed, and LM Studio's own gives no reason.
    at_limit = request.max_tokens and (reply.usage.completion_tokens or 0) >= request.max_tokens
    if at_limit and round_.api in ("responses", "lmstudio_chat") and round_.finish_reason == "stop":
        round_.finish_reason = "length"
    mark_closing(round_)
    round_.time = split_time(round_)
    return round_


def _unclosed_tag(exchange: Exchange, round_: Round) -> str:
    """The tag that would close a think block which the reply left open in its text."""
    if round_.answer:
        return ""
    content = "".join(delta.content for delta in exchange.reply.choices[0].deltas).strip()
    pairs = exchange.config.thoughts.tags
    closing = next((closing for opening, closing in pairs if content.startswith(opening)), pairs[0][1] if pairs else "")
    return closing if content and not content.endswith(closing) else ""
