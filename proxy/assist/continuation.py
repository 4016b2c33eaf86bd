"""Streams the round after a tool to the client as it arrives, where the API and the holds allow that."""

from contextlib import suppress

from proxy.analysis.thinking.missing_reasoning import has_trace
from proxy.assist.reply_plan import Hold, ReplyPlan
from proxy.exchange import Exchange
from proxy.wire.call_watch import possible_call


class Continuation:
    """What it has not sent goes out with the reply's ending. `plan` holds the rounds so far."""

    def __init__(self, exchange: Exchange, plan: ReplyPlan) -> None:
        self._exchange, self._plan = exchange, plan
        self._read = 0
        self._content = ""
        self._has_sent_text = False
        editor, tap = exchange.route.editor, exchange.incoming.tap
        may_be_withheld = plan.refusal and not has_trace(exchange.turn)
        self._is_on = exchange.hold is Hold.ENDING and not may_be_withheld and not plan.closing_tag
        if self._is_on and editor and tap:
            written = "".join(delta.content for delta in exchange.reply.choices[0].deltas)
            # Inline thinking would turn up in mid-answer, and text that is still held would come too late.
            self._is_on = written == plan.first.answer and not plan.cut(editor.text_of_events(tap.held)).strip()

    async def send(self, child: Exchange) -> None:
        exchange, deltas = self._exchange, child.reply.choices[0].deltas
        route, client = exchange.route, exchange.client
        if not self._is_on or not route.editor or not client.write:
            return
        child.incoming.catch_up()
        fresh, self._read = deltas[self._read :], len(deltas)
        self._content += "".join(delta.content for delta in fresh)
        settled, openings = self._content.strip(), [opening for opening, _ in exchange.config.thoughts.tags]
        may_be_thinking = any(opening.startswith(settled[: len(opening)]) for opening in openings)
        if may_be_thinking or child.prompt_opens_thinking(child.reply.choices[0]):
            settled = ""
        elif exchange.offer and exchange.offer.rescues and (call := possible_call(settled)):
            settled = settled[: call[0]].rstrip()
        text = self._plan.added_text(settled)[client.streamed :]
        thought = "".join(delta.reasoning for delta in fresh)
        reasoning = {route.server.profile.reasoning_field: thought} if thought else {}
        if (text or thought) and (event := route.editor.further_event(exchange.reply, reasoning, text)):
            client.added += text
            self._has_sent_text |= bool(settled)
            with suppress(ConnectionError):
                await client.write(event)

    def paragraph(self, child: Exchange) -> str:
        """The finished sub-request's text, beginning with whatever was sent of it."""
        if self._has_sent_text:
            return child.plan.cut("".join(delta.content for delta in child.reply.choices[0].deltas)).strip()
        return child.plan.text.strip()
