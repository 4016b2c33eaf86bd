"""Shows the model the calls that its client does not send back, and hides the exchanges that were repaired."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic import TypeAdapter

from proxy.assist.prompts import without_notes
from proxy.config.schema import Config
from proxy.conversation.history_edits import Edit, as_fingerprinted, own_part
from proxy.conversation.omissions import omission_fingerprint
from proxy.exchange import Exchange
from proxy.hashing import hash_of
from proxy.middleware.base import Middleware
from proxy.records import Json, ToolCall, to_json
from proxy.tools.offer import changes_tools
from proxy.wire.dialects.base import RESULT_NOT_STORED, Message
from proxy.wire.dialects.editor import Editor, Rewrite, Step
from proxy.wire.loose_json import load_object
from proxy.wire.think_tags import without_thinking

_STEPS = TypeAdapter(list[Step])


class _Entry(NamedTuple):
    """A message, and the items that make it up."""

    items: list[Json]
    message: Message


class _Fingerprints:
    """Names each reply of a history in turn. The same words may answer the same question twice."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange, self._seen = exchange, Counter[int]()

    def next(self, question: str, reply: Message) -> int:
        turn, tags = self._exchange.turn, self._exchange.config.thoughts.tags
        if not reply.calls:
            said = as_fingerprinted(without_thinking(reply.text, tags))
        else:
            said = reply.calls[0].name if self._exchange.request.may_drop_call_ids else reply.calls[0].id
        key = hash_of("steps", turn.agent, turn.conversation, question.strip().partition("\n")[0], said)
        self._seen[key] += 1
        return hash_of(key, self._seen[key])


class ApplyToolHistory(Middleware):
    acts_alone = False

    async def prepare(self, exchange: Exchange) -> None:
        editor, edits = exchange.route.editor, self.runtime.edits
        if not editor or not any(each.role == "assistant" for each in exchange.request.messages):
            return
        omitted = await self.runtime.omissions.current()
        if not omitted and not edits.has_steps:
            return
        fingerprints, agent, tags = _Fingerprints(exchange), exchange.turn.agent, exchange.config.thoughts.tags
        entries, question = _entries(exchange, editor), ""
        history: list[list[Json]] = []
        shown: set[tuple[str, str]] = set()
        results: list[Message] = []
        for number, (items, message) in enumerate(entries):
            if message.role == "user" and message.text:
                question, shown = message.text, set()
            elif message.role == "assistant":
                keep, _, added = edits.get(fingerprints.next(question, message))
                if keep:
                    items = _cut_down(editor, items, own_part(message.text, keep, tags))
                for step in _STEPS.validate_json(added) if added else ():
                    if calls := [
                        call for call in step.calls if shown.isdisjoint({(call.id, call.name), ("", call.name)})
                    ]:
                        history.append(editor.step_items(replace(step, calls=calls)))
                        shown.update((call.id, call.name) for call in calls)
                        results += (Message("tool", call.result or "") for call in calls)
                shown.update((call.id, call.name) for call in message.calls)
                is_alone = not shown and 0 < number < len(entries) - 1 and entries[number - 1].message.role == "user"
                if (
                    omitted
                    and is_alone
                    and omission_fingerprint(agent, question, without_thinking(message.text, tags)) in omitted
                ):
                    history.pop()
                    continue
            history.append(items)
        if history != [entry.items for entry in entries]:
            exchange.body = exchange.body | {editor.history_field: [item for items in history for item in items]}
            exchange.request = replace(exchange.request, messages=[*results, *exchange.request.messages])


class RememberToolHistory(Middleware):
    def enabled(self, config: Config) -> bool:
        return changes_tools(config)

    async def finish(self, exchange: Exchange) -> None:
        turn, plan = exchange.turn, exchange.plan
        calls = [call for round_ in turn.rounds for call in round_.tool_calls if call.proxied or call.rescued]
        if not calls or exchange.plan.refusal or exchange.request.previous_reply or not exchange.route.editor:
            return
        # Without `replay` the client's next request must still have the results of a round that we shared with it.
        if not plan.all_calls and not exchange.config.tools.replay:
            return
        ids = {call.id for call in calls if call.proxied or not plan.all_calls}
        messages = exchange.route.dialect.read_request(exchange.body).messages
        steps = list(_latest_steps(messages, [call for call in calls if call.id in ids]))
        if not steps:
            return
        fingerprints, question = _Fingerprints(exchange), ""
        for _, message in _entries(exchange, exchange.route.editor):
            if message.role == "user" and message.text:
                question = message.text
            elif message.role == "assistant":
                fingerprints.next(question, message)
        fingerprint = fingerprints.next(question, Message("assistant", plan.text, plan.all_calls))
        stored = steps if exchange.config.thoughts.keep_tool_results else list(map(_without_results, steps))
        keep = plan.own_span if plan.has_steps else None
        edits = (Edit(keep, added=to_json(each).decode()) for each in (steps, stored))
        self.runtime.remember_edit(exchange, fingerprint, *edits)


def _entries(exchange: Exchange, editor: Editor) -> list[_Entry]:
    """Of the request as the client wrote it."""
    groups: list[list[Json]] = []
    for item in editor.history(exchange.request.body):
        if groups and editor.joins(groups[-1][-1], item):
            groups[-1].append(item)
        else:
            groups.append([item])
    read = (exchange.route.dialect.read_request({editor.history_field: items}).messages for items in groups)
    return [
        _Entry(items, (messages or [Message("system", "")])[-1]) for items, messages in zip(groups, read, strict=True)
    ]


def _cut_down(editor: Editor, items: list[Json], own: Rewrite) -> list[Json]:
    body = {editor.history_field: items}
    return editor.history(editor.rewritten(body, lambda question, text: own) or body)


def _latest_steps(messages: Sequence[Message], wanted: list[ToolCall]) -> Iterator[Step]:
    """The `wanted` calls since the user last spoke. A client may have sent them and their results back without ids."""
    spoke = (n for n, each in enumerate(messages) if each.role == "user" and without_notes(each.text).strip())
    steps: list[Step] = []
    ids, rescued = {call.id for call in wanted}, [call for call in wanted if call.rescued]
    in_order: Iterator[ToolCall] = iter(())
    for message in messages[max(spoke, default=0) :]:
        if message.calls:
            calls = [
                ToolCall(call.name, call.arguments or "{}", call.id or _take_id(call, rescued))
                for call in message.calls
            ]
            steps.append(Step(message.text, [call for call in calls if call.id in ids]))
            in_order = iter(calls)
        elif message.role == "tool" and steps:
            answered = next(in_order, None)
            for call in steps[-1].calls:
                if call.id == message.call_id or (not message.call_id and call is answered):
                    call.result = message.text
    return (step for step in steps if step.calls and all(call.result is not None for call in step.calls))


def _take_id(call: ToolCall, among: list[ToolCall]) -> str:
    """That of the first which is the same call. It is taken off the list."""
    arguments = load_object(call.arguments.encode()) or {}
    for number, each in enumerate(among):
        if each.name == call.name and load_object(each.arguments.encode()) == arguments:
            return among.pop(number).id
    return ""


def _without_results(step: Step) -> Step:
    return replace(step, calls=[replace(call, result=RESULT_NOT_STORED) for call in step.calls])
