"""Streams the round after a tool to the client as it arrives, where the API and the holds allow that."""

from contextlib import suppress

from proxy.exchange import Exchange
from proxy.wire.call_watch import possible_call


class Onward:
    """What it has not sent goes out with the reply's ending."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._read = 0
        self._content = ""
        self._has_sent_text = False
        delivery, editor, tap = exchange.delivery, exchange.editor, exchange.tap
        self._is_on = bool(editor and tap and exchange.write and exchange.hold == "ending" and not delivery.closing_tag)
        if self._is_on and editor and tap:
            written = "".join(delta.content for delta in exchange.reply.choices[0].deltas)
            # Inline thinking would turn up in mid-answer, and text that is still held would come too late.
            self._is_on = written == delivery.first.answer and not delivery.cut(editor.text_of_events(tap.held)).strip()

    async def send(self, look: Exchange) -> None:
        exchange, deltas = self._exchange, look.reply.choices[0].deltas
        if not self._is_on or not exchange.editor or not exchange.write:
            return
        fresh, self._read = deltas[self._read :], len(deltas)
        self._content += "".join(delta.content for delta in fresh)
        settled, openings = self._content.strip(), [opening for opening, _ in exchange.config.thoughts.tags]
        may_be_thinking = any(opening.startswith(settled[: len(opening)]) for opening in openings)
        if may_be_thinking or look.prompt_opens_thinking(look.reply.choices[0]):
            settled = ""
        elif exchange.offer and exchange.offer.rescues and (call := possible_call(settled)):
            settled = settled[: call[0]].rstrip()
        text = exchange.delivery.added_text(settled)[exchange.delivery.streamed :]
        thought = "".join(delta.reasoning for delta in fresh)
        reasoning = {exchange.server.profile.reasoning_field: thought} if thought else {}
        if (text or thought) and (event := exchange.editor.further_event(exchange.reply, reasoning, text)):
            exchange.delivery.streamed += len(text)
            self._has_sent_text |= bool(settled)
            with suppress(ConnectionError):
                await exchange.write(event)

    def paragraph(self, look: Exchange) -> str:
        """The finished look's text, beginning with whatever was sent of it."""
        if self._has_sent_text:
            return look.delivery.cut("".join(delta.content for delta in look.reply.choices[0].deltas)).strip()
        return look.delivery.text.strip()
