"""Tells an agent that its steps are in a loop, in a note that joins the result which shows it."""

from proxy.analysis.agent.loops import Loop, loops_in, results_sent
from proxy.assist.prompts import about_a_loop
from proxy.config.schema import Config
from proxy.conversation.history_edits import Edit
from proxy.conversation.text_agents.reading import as_tool_loop
from proxy.exchange import Exchange
from proxy.hashing import hash_of
from proxy.middleware.base import Middleware
from proxy.records import Assist

_ROUNDS_READ = 30
# A model that has been told gets this many more tries before it is told again.
_TRIES_BETWEEN = 3
# Of a result. Clients may add to its end while it is the latest.
_FINGERPRINTED = 200


class PointOutStepLoops(Middleware):
    def enabled(self, config: Config) -> bool:
        return config.adaptive.stop_loops

    async def prepare(self, exchange: Exchange) -> None:
        turn, editor, edits = exchange.turn, exchange.route.editor, self.runtime.edits
        if not editor or turn.kind != "agent":
            return
        loop = _just_continued(exchange)
        if not loop and not edits.has_text:
            return
        # An agent that writes its calls as text sends their results in the user's name.
        results = editor.results(exchange.body)
        fingerprints = _fingerprints(exchange, results or editor.questions(exchange.body))
        if loop and fingerprints and not any(edits.get(each).added for each in _latest(loop, exchange, fingerprints)):
            self.runtime.remember_edit(exchange, fingerprints[-1], Edit(added=about_a_loop(loop.in_words)))
            turn.assists = [*turn.assists, Assist("stop_loops", "given", f"it was told: {loop.in_words}")]
        notes = [edits.get(fingerprint).added for fingerprint in fingerprints]
        if any(notes):
            exchange.body = (editor.with_result_notes if results else editor.with_notes)(exchange.body, notes)


def _just_continued(exchange: Exchange) -> Loop | None:
    """The loop that the results in this request are part of."""
    rounds, messages = exchange.turn.rounds[-_ROUNDS_READ:], exchange.request.messages
    loops = loops_in(rounds, 0, lambda: results_sent(rounds, as_tool_loop(messages, exchange.history.client)))
    going_on = (loop for loop in loops if not loop.is_over and not loop.is_doubtful)
    return next((loop for loop in going_on if loop.tries[-1].round == len(rounds) - 1), None)


def _latest(loop: Loop, exchange: Exchange, fingerprints: list[int]) -> list[int]:
    """Those of the results that came with the loop's last few tries."""
    rounds = exchange.turn.rounds[-_ROUNDS_READ:][loop.tries[-_TRIES_BETWEEN].round :]
    sizes = (1 if round_.tool_calls[0].in_text else len(round_.tool_calls) for round_ in rounds if round_.tool_calls)
    return fingerprints[-sum(sizes) :]


def _fingerprints(exchange: Exchange, results: list[str]) -> list[int]:
    """Each depends on all the results before it, since ids repeat or are missing, and a loop's results are alike."""
    request = exchange.request
    task = next((message.text for message in request.messages if message.role == "user"), "")
    chain, fingerprints = hash_of("loop", exchange.turn.agent, request.previous_reply, task[:_FINGERPRINTED]), []
    for result in results:
        fingerprints.append(chain := hash_of(chain, result[:_FINGERPRINTED]))
    return fingerprints
