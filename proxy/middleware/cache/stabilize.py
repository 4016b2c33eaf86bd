"""Keeps the prompt cache: clocks and stamps in the system prompt stay at their first value, and tools in one order.

The current value joins the newest message as a note. Each request leaves an edit under the hash of its history, so
that the note is put back when that history comes round again. The first values are in one edit of their own, which
goes when the turn that brought them is deleted.
"""

import asyncio
import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import orjson
from sqlite_utils import Database

from proxy.assist.prompts import current_values, without_notes
from proxy.config.schema import Config
from proxy.conversation.held_spans import Before, Decision, Prompt, decide, read_prompt
from proxy.conversation.history_edits import Edit
from proxy.exchange import Exchange
from proxy.hashing import hash_of
from proxy.middleware.base import Middleware
from proxy.records import Assist, Json, to_json
from proxy.store.write import unrecorded
from proxy.wire.dialects.editor import Editor
from proxy.wire.redact import scrub_text

# A shorter read is mostly overhead, and says little about the server's speed.
_FEWEST_TIMED_TOKENS = 100


@dataclass
class _Sent:
    """What is remembered of one request."""

    turn: str
    at: float
    # The fingerprint of the edit that has the values which the model was shown.
    first: int
    # The client's values, where they differed from those.
    current: dict[str, str]
    moved: list[str]
    note: str
    tool_order: int
    # The longest read of the conversation so far, as tokens and seconds.
    read: list[float] = field(default_factory=lambda: [0, 0])
    # In its turn so far.
    saved_s: float = 0


class _Pending(NamedTuple):
    sent: _Sent
    fingerprints: list[int]
    changes: list[str]
    # Without us, the server would have kept no more than this share of the prompt.
    kept_anyway: float
    opening: int | None


class Stabilize(Middleware):
    @cached_property
    def _pending(self) -> WeakKeyDictionary[Exchange, _Pending]:
        return WeakKeyDictionary()

    def enabled(self, config: Config) -> bool:
        return config.cache.stabilize

    async def prepare(self, exchange: Exchange) -> None:
        turn, editor, body = exchange.turn, exchange.route.editor, exchange.body
        if not editor:
            return
        # Whatever the kind, since a request for a summary may begin as its conversation does.
        exchange.body = editor.with_tools_sorted(body)
        if turn.kind not in ("chat", "agent") or exchange.request.prefill is not None:
            return
        changes = [] if exchange.body is body else ["put the tools in order"]
        scope = hash_of("stabilize", turn.agent, exchange.record, turn.conversation)
        prompt, anchors, opening = await asyncio.to_thread(_read, exchange, editor, scope)
        if not anchors:
            return
        *earlier, newest = anchors
        known = await self._recall(exchange, [scope, *(anchors[index] for index in earlier)])
        steps = {index: _Sent(**known[anchors[index]]) for index in earlier if anchors[index] in known}
        # The conversation's latest stands in where the client has cut or rewritten the history.
        last = next(reversed(steps.values()), _Sent(**known[scope]) if scope in known else None)
        before, decision = await self._decide(exchange, prompt, last)
        shown = decision.shown

        if last and before and (before.wording, before.shown) == (prompt.wording, shown):
            first = last.first
        else:
            first = hash_of(scope, turn.id, len(turn.rounds))
            self._remember(exchange, first, {"turn": turn.id, "wording": prompt.wording, "shown": shown})
        # A value that is back at its first one must still overrule the note before it.
        overruled = last.current if last and last.first == first else {}
        told = [span for span in prompt.spans if span.value != shown[span.place] or span.place in overruled]
        note = current_values([prompt.quoted(span) for span in told]) if told else ""
        notes = {index: step.note for index, step in steps.items() if step.first == first} | {newest: note}
        held = [span for span in told if span.value != shown[span.place]]
        if held:
            exchange.body = editor.with_system_texts(exchange.body, prompt.with_values(shown))
            quotes = [f"held “{prompt.quoted(span)}” at “{shown[span.place]}”" for span in held]
            what = quotes if exchange.config.thoughts.keep_context else ["held part of the system prompt still"]
            changes[:0] = [*what, "gave the current value with the newest message"]
        if any(notes.values()):
            exchange.body = editor.with_notes_at(exchange.body, notes)

        tool_order = hash_of([tool.name for tool in exchange.request.tools])
        current = {span.place: span.value for span in held}
        sent = _Sent(turn.id, time.time(), first, current, decision.moved, note, tool_order)
        if last:
            sent.read, sent.saved_s = last.read, last.saved_s if last.turn == turn.id else 0
        for fingerprint in (fingerprints := [anchors[newest], scope]):
            self._remember(exchange, fingerprint, vars(sent))
        if steps and self._get(opening).get("conversation") == turn.conversation:
            self.runtime.remember_edit(exchange, opening, Edit())
        kept_anyway = _kept_anyway(exchange, prompt, before, shown, bool(last and last.tool_order != tool_order))
        is_opening = turn.conversation == turn.id and not turn.rounds
        self._pending[exchange] = _Pending(sent, fingerprints, changes, kept_anyway, opening if is_opening else None)

    async def finish(self, exchange: Exchange) -> None:
        if not (pending := self._pending.pop(exchange, None)):
            return
        turn, sent, reply = exchange.turn, pending.sent, exchange.reply
        total, cached = reply.usage.prompt_tokens or 0, reply.usage.cached_tokens or 0
        prompt_ms = reply.timings.get("prompt_ms")
        seconds = prompt_ms / 1000 if isinstance(prompt_ms, int | float) else exchange.incoming.first_token_s
        if seconds and total - cached >= max(sent.read[0], _FEWEST_TIMED_TOKENS):
            sent.read = [total - cached, seconds]
        if sent.read[0] and exchange.edited:
            sent.saved_s += max(0, cached - total * pending.kept_anyway) * sent.read[1] / sent.read[0]
        if pending.opening is not None:
            # Two new chats with the same words cannot be told apart later, so neither may inherit values.
            said = hash_of(turn.answer)
            if self._get(pending.opening).get("said") == said:
                sent.first = 0
            self._remember(exchange, pending.opening, {"turn": turn.id, "conversation": turn.id, "said": said})
        for fingerprint in pending.fingerprints:
            self._remember(exchange, fingerprint, vars(sent))
        if pending.changes and exchange.edited:
            *most, last = map(scrub_text, pending.changes)
            summary = f"thinktap {', '.join(most)}, and {last}" if most else f"thinktap {last}"
            if sent.saved_s >= 0.05:
                summary += f". That saved about {sent.saved_s:.1f} s of rereading"
            others = [assist for assist in turn.assists if assist.kind != "stabilize"]
            place = next((n for n, assist in enumerate(turn.assists) if assist.kind == "stabilize"), len(others))
            turn.assists = [*others[:place], Assist("stabilize", "given", summary), *others[place:]]

    async def _decide(self, exchange: Exchange, prompt: Prompt, last: _Sent | None) -> tuple[Before | None, Decision]:
        turn = exchange.turn
        names = {span.name: hash_of("moves", turn.agent, exchange.record, span.name) for span in prompt.spans}
        known = await self._recall(exchange, [*names.values(), *([last.first] if last else [])])
        before = None
        if last and (first := known.get(last.first)):
            shown = first["shown"]
            before = Before(first["wording"], shown, shown | last.current, last.moved, time.time() - last.at)
        decision = decide(prompt, before, lambda name: names[name] in known)
        for name in decision.learnt:
            if names[name] not in known:
                self._remember(exchange, names[name], {"turn": turn.id})
        return before, decision

    def _get(self, fingerprint: int) -> Json:
        added = self.runtime.edits.get(fingerprint).added
        return orjson.loads(added) if added else {}

    async def _recall(self, exchange: Exchange, fingerprints: list[int]) -> dict[int, Json]:
        """Another process may have deleted a turn, so memory alone cannot say what is still known."""
        found = {fingerprint: entry for fingerprint in fingerprints if (entry := self._get(fingerprint))}
        if not found or not exchange.record:
            return found
        gone = await self.runtime.readers.run(_deleted, {entry["turn"] for entry in found.values()})
        return {fingerprint: entry for fingerprint, entry in found.items() if entry["turn"] not in gone}

    def _remember(self, exchange: Exchange, fingerprint: int, entry: Json) -> None:
        text = to_json(entry).decode()
        may_be_stored = exchange.config.thoughts.keep_context and scrub_text(text) == text
        self.runtime.remember_edit(exchange, fingerprint, Edit(added=text), None if may_be_stored else Edit())


def _read(exchange: Exchange, editor: Editor, scope: int) -> tuple[Prompt, dict[int, int], int]:
    """The prompt, a fingerprint for each message that the model is to answer, and one for how the chat opens."""
    prompt = read_prompt(editor.system_texts(exchange.body), exchange.config.cache.patterns)
    chain, anchors = hash_of(exchange.request.previous_reply), {}
    for index, text in editor.inputs(exchange.body).items():
        chain = hash_of(chain, without_notes(text).strip())
        anchors[index] = hash_of(scope, chain)
    asked = next((message.text for message in exchange.request.messages if message.role == "user"), "")
    return prompt, anchors, hash_of("opening", exchange.turn.agent, exchange.record, asked.strip())


def _deleted(db: Database, turn_ids: set[str]) -> set[str]:
    return {turn_id for turn_id in turn_ids if unrecorded.is_kept_out(db, unrecorded.of_turn(turn_id))}


def _kept_anyway(
    exchange: Exchange, prompt: Prompt, before: Before | None, shown: dict[str, str], is_reordered: bool
) -> float:
    """By characters. Templates differ in whether tools or the system prompt come first, so it takes the worse case."""
    request = exchange.request
    tools, system = len(to_json(request.body.get("tools") or "")), sum(map(len, prompt.texts))
    said = sum(len(message.text) + sum(len(call.arguments) for call in message.calls) for message in request.messages)
    kept = [system] if is_reordered else []
    for span in prompt.spans if before else ():
        if before and before.sent.get(span.place) != span.value and before.shown.get(span.place) == shown[span.place]:
            kept.append(tools + sum(map(len, prompt.texts[: span.text])) + span.start)
    return min(kept) / (tools + said) if kept else 1
