"""Gathers the answers that each way of asking again wants for each question, from the store or else from the model."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from zlib import crc32

from sqlite_utils import Database

from introspection.evaluation.confidence import SYSTEM_PROMPT, for_each, unusable
from introspection.evaluation.questions import Question
from introspection.reflection.stopping import Rule
from introspection.reflection.template_files import BUILTIN, read_template
from proxy.assist.fact_vote import Beginning, FactVote
from proxy.assist.voting import count_votes, resampled
from proxy.errors import UserError
from proxy.exchange import Exchange
from proxy.http.request_info import Caller
from proxy.model_client import CHAT_ROUTE, ask
from proxy.recorder import Recorder
from proxy.records import Json, Turn, to_json
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import each_turn, load_turn, matching_ids
from proxy.upstream.route import Route
from proxy.wire.dialects.registry import CHAT

# The plain answer is the first.
REFLECT_ITERATIONS = 3
MODES = ("fact", "vote", "rethink", "reflect")
Edit = Callable[[Json, Route], Json]


@dataclass(frozen=True)
class Sample:
    question: Question
    plain: Turn
    # The further replies by mode, in the order asked. A mode that was not tried on this question has none.
    tries: dict[str, list[Turn]] = field(default_factory=dict)


async def name_run(recorder: Recorder, questions: Sequence[Question], settings: Json) -> Caller:
    """The same questions, model and settings give the same conversation, which is how a run resumes."""
    runtime = recorder.runtime
    config = runtime.config_file.current().for_agent("eval")
    shaping = config.adaptive.model_dump(include={"vote_temperature", "first_budget", "deep_budget"})
    asked = [question.question for question in questions]
    label = f"eval assist {_digest([SYSTEM_PROMPT, asked, settings, shaping])}"
    server = await runtime.upstream.ready()
    model = settings.get("model") or next(iter(server.models), "")
    conversation = f"eval-{_digest([label, model, server.model_file])}"
    # Only the server can say which model it has. Without it, the latest such run is meant.
    if not server.recognised and (latest := await runtime.readers.run(_latest, label)):
        conversation = latest.conversation
    return Caller("eval", conversation, "chat", label, {}, record=True)


async def gather(
    recorder: Recorder,
    run: Caller,
    questions: Sequence[Question],
    settings: Json,
    parallel: int,
    progress: Callable[[int, int], None],
    modes: Collection[str],
    skip_low: bool,
) -> list[Sample]:
    runtime = recorder.runtime
    config = runtime.config_file.current().for_agent(run.agent)
    adaptive = config.adaptive
    stored = await runtime.readers.run(_stored, run.conversation)
    samples: dict[int, Sample] = {}
    template = read_template(BUILTIN / "default.toml")
    # A longer answer holds an accepted one more often, so all are asked to be equally short.
    template = template.model_copy(update={"system_reflection": f"{template.system_reflection} {SYSTEM_PROMPT}"})

    async def work(number: int, question: Question) -> None:
        asked = [{"role": "system", "content": SYSTEM_PROMPT}, {"role": "user", "content": question.question}]

        async def answer(step: str, edit: Edit, begun: Beginning | None = None) -> Turn:
            # By the question's text, so that a run of another size finds it too.
            key = f"{step} of {_digest(question.question)}"
            if key in stored:
                return stored[key]
            route = Route(CHAT, runtime.upstream, await runtime.upstream.ready(), CHAT_ROUTE)
            request = edit(route.with_first_budget(settings | {"messages": asked}, adaptive.first_budget), route)
            caller = Caller(run.agent, run.conversation, run.kind, run.label, {"sample": key}, record=True)

            def started(exchange: Exchange) -> None:
                exchange.incoming.lead = begun.lead if begun else []

            turn = await ask(recorder, request | {"seed": crc32(key.encode()) >> 1}, caller, "eval", started=started)
            if problem := _problem(turn):
                raise UserError(f"question {number + 1} {problem}")
            stored[key] = turn
            return turn

        async def vote() -> list[Turn]:
            turns: list[Turn] = []
            while not count_votes(plain, turns, adaptive.votes):
                turns.append(await answer(f"vote {len(turns) + 1}", lambda b, r: resampled(b, "vote", adaptive, r)))
            return turns

        async def fact() -> list[Turn]:
            server, on = await runtime.upstream.ready(), FactVote.of(plain)
            # A later review may blame another fact, and the stored tries are then of no use.
            name = f"fact {_digest(on and on.before)}"
            was_tried = f"{name} 1 of {_digest(question.question)}" in stored
            if not on or not (was_tried or server.profile.continues_after_thinking):
                return await vote()
            turns: list[Turn] = []
            while (found := on.count(turns, adaptive.votes)) is None:
                step = f"{name} {len(turns) + 1}"
                turns.append(await answer(step, lambda body, route: on.request(body, adaptive, route), on.before))
            if isinstance(found, Turn):
                begun = Beginning.of(found)
                turns.append(await answer(f"fact ending {found.id}", begun.request, begun))
            return turns

        async def rethink() -> list[Turn]:
            return [await answer("rethink", lambda body, route: resampled(body, "rethink", adaptive, route))]

        async def reflect() -> list[Turn]:
            turns, rule = [plain], Rule(question.question)
            while len(turns) < REFLECT_ITERATIONS and not rule.ending(turns):
                messages = template.messages(question.question, turns)
                # A stored reply counts only for the very prompt that it answered.
                turns.append(await answer(f"reflect {len(turns) + 1} {_digest(messages)}", _asking(messages)))
            return turns[1:]

        plain = await answer("plain", _asking(asked))
        sample = Sample(question, plain)
        is_low = not plain.risk_signals or plain.risk_signals.level == "low"
        # The proxy does not compare half an answer with a whole one.
        if plain.rounds[-1].outcome == "answered" and not (skip_low and is_low):
            # One after another, as the proxy asks them, so that they share the cached prompt.
            for mode, ask_again in zip(MODES, (fact, vote, rethink, reflect), strict=True):
                if mode in modes:
                    sample.tries[mode] = await ask_again()
        samples[number] = sample
        progress(len(samples), len(questions))

    await for_each(questions, parallel, work)
    return [samples[number] for number in range(len(questions))]


def _asking(messages: list[Json]) -> Edit:
    return lambda body, route: body | {"messages": messages}


def _problem(turn: Turn) -> str | None:
    """A vote on one fact needs no probabilities, and may end before its first token."""
    if not turn.meta["sample"].startswith("fact"):
        return unusable(turn)
    last = turn.rounds[-1]
    return f"failed: {last.error}" if last.error else None


def _stored(db: Database, conversation: str) -> dict[str, Turn]:
    turns = each_turn(db, TurnFilter(conversation=conversation, origin="eval"), context=False)
    return {turn.meta["sample"]: turn for turn in turns if turn.status != "cancelled" and not _problem(turn)}


def _latest(db: Database, label: str) -> Turn | None:
    ids = matching_ids(db, TurnFilter(label=label, origin="eval"))
    return load_turn(db, ids[-1], tokens=False, context=False) if ids else None


def _digest(value: object) -> str:
    return sha256(to_json(value)).hexdigest()[:16]
