"""Joins notes to the user's messages: the model's own recent conclusions, and a request to think in tags."""

from itertools import accumulate

from proxy.assist.prompts import ELICIT, recalled, without_notes
from proxy.config.schema import Config
from proxy.conversation.history_edits import Edit
from proxy.exchange import Exchange
from proxy.hashing import hash_of
from proxy.middleware.base import Middleware
from proxy.records import Assist
from proxy.store.read.recall import recent_conclusions


class PromptNotes(Middleware):
    label = "Notes"

    def enabled(self, config: Config) -> bool:
        return bool(config.thoughts.recall) or config.receipts.elicit

    async def prepare(self, exchange: Exchange) -> None:
        config, editor = exchange.config, exchange.route.editor
        elicits = config.receipts.elicit and not exchange.route.server.thinks
        if not (config.thoughts.recall or elicits) or not editor:
            return
        if exchange.turn.kind not in ("chat", "agent") or not (questions := editor.questions(exchange.body)):
            return
        notes = await self._recalled(exchange, questions) if config.thoughts.recall else [""] * len(questions)
        if elicits:
            # Every message gets it, so that the history is the same when it comes round again.
            notes = [f"{note}\n\n{ELICIT}".lstrip() for note in notes]
        if any(notes):
            exchange.body = editor.with_notes(exchange.body, notes)

    async def _recalled(self, exchange: Exchange, questions: list[str]) -> list[str]:
        turn, count = exchange.turn, exchange.config.thoughts.recall
        _, *fingerprints = accumulate(
            (without_notes(text).strip() for text in questions), hash_of, initial=hash_of("recall", turn.agent)
        )
        if not turn.rounds and (conclusions := await self.runtime.readers.run(recent_conclusions, turn.agent, count)):
            self.runtime.remember_edit(exchange, fingerprints[-1], Edit(added=recalled(conclusions)))
            summary = f"it was given {len(conclusions)} of its earlier conclusions"
            turn.assists = [*turn.assists, Assist("recall", "given", summary)]
        elif not turn.rounds and self.runtime.edits.get(fingerprints[-1]).added:
            self.runtime.remember_edit(exchange, fingerprints[-1], Edit())
        return [self.runtime.edits.get(fingerprint).added for fingerprint in fingerprints]
