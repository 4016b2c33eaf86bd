"""Takes our own lines out of the history, so that the model does not learn to imitate us, and adds reminders."""

from functools import partial

from proxy.assist.prompts import reminder, still_unsourced
from proxy.config.schema import Config
from proxy.conversation.history_edits import Edit, as_fingerprinted, offsets, own_part, visible
from proxy.exchange import Exchange
from proxy.hashing import hash_of
from proxy.middleware.base import Middleware
from proxy.wire.dialects.editor import Rewrite
from proxy.wire.think_tags import without_thinking


class ApplyEdits(Middleware):
    acts_alone = False

    async def prepare(self, exchange: Exchange) -> None:
        edits, editor, previous = self.runtime.edits, exchange.route.editor, exchange.request.previous_reply
        if not editor:
            return
        if edits and (rewritten := editor.rewritten(exchange.body, partial(self._rewrite, exchange))):
            exchange.body = rewritten
        if previous and (successor := edits.successor(hash_of(exchange.turn.agent, previous))):
            exchange.body = editor.following(exchange.body, successor)

    def _rewrite(self, exchange: Exchange, question: str, text: str) -> Rewrite | None:
        tags = exchange.config.thoughts.tags
        answer = without_thinking(text, tags)
        of_text, of_exchange = _fingerprints(exchange.turn.agent, question, answer)
        keep = self.runtime.edits.get(of_text).keep
        unsourced = self.runtime.edits.get(of_exchange).unsourced if exchange.config.grounding.remind else ()
        if not keep and not unsourced:
            return None
        rewrite = own_part(text, keep, tags) if keep else Rewrite(text)
        answer = without_thinking(rewrite.text, tags)
        details = [answer[slice(*offsets(answer, span))] for span in unsourced]
        return rewrite._replace(note=reminder(details) if details else "")


class RememberEdits(Middleware):
    acts_alone = False

    async def finish(self, exchange: Exchange) -> None:
        plan, agent = exchange.plan, exchange.turn.agent
        if plan.resumes_from and exchange.reply.id:
            self.runtime.edits.add_successor(hash_of(agent, exchange.reply.id), plan.resumes_from)
        # A reply with steps is cut down where they are put back. Its words alone may be anybody's: "One moment."
        if plan.changes_reply and not plan.has_steps and (keep := plan.own_span):
            of_text, _ = _fingerprints(agent, exchange.request.user_text, plan.text)
            self.runtime.remember_edit(exchange, of_text, Edit(keep=keep))


class RememberUnsourced(Middleware):
    def enabled(self, config: Config) -> bool:
        return config.grounding.remind

    async def finish(self, exchange: Exchange) -> None:
        plan, turn = exchange.plan, exchange.turn
        if turn.kind != "chat" or plan.all_calls:
            return
        await self.runtime.reviewer.wait_for(turn)
        answer = plan.standing.rounds[-1].answer
        places = [(answer.index(fact.text), len(fact.text)) for fact in still_unsourced(plan.standing)]
        if spans := tuple((visible(answer[:at]), visible(answer[: at + length])) for at, length in places):
            text = plan.own_text if plan.has_steps else plan.text
            _, of_exchange = _fingerprints(turn.agent, exchange.request.user_text, text)
            self.runtime.remember_edit(exchange, of_exchange, Edit(unsourced=spans))


def _fingerprints(agent: str, question: str, answer: str) -> tuple[int, int]:
    """Our lines mark a reply wherever it turns up. A plain reply needs its question too."""
    text = as_fingerprinted(answer)
    return hash_of("edit", agent, text), hash_of("remind", agent, question.strip().partition("\n")[0], text)
