"""Gathers every answer that a vote or a rethink could want for each question, from the store or else from the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from zlib import crc32

from sqlite_utils import Database

from introspection.evaluation.confidence import SYSTEM_PROMPT, for_each, unusable
from introspection.evaluation.questions import Question
from introspection.reflection.stopping import Rule
from introspection.reflection.template_files import BUILTIN, read_template
from proxy.assist.voting import resampled
from proxy.errors import UserError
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


@dataclass(frozen=True)
class Sample:
    question: Question
    plain: Turn
    votes: list[Turn]
    rethink: Turn
    # The iterations after the plain answer. None if reflection is left out.
    reflections: list[Turn] | None = None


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
    reflect: bool,
) -> list[Sample]:
    runtime = recorder.runtime
    config = runtime.config_file.current().for_agent(run.agent)
    steps = ["plain", *(f"vote {number + 1}" for number in range(config.adaptive.votes)), "rethink"]
    stored = await runtime.readers.run(_stored, run.conversation)
    samples: dict[int, Sample] = {}
    template = read_template(BUILTIN / "default.toml")
    # A longer answer holds an accepted one more often, so all are asked to be equally short.
    template = template.model_copy(update={"system_reflection": f"{template.system_reflection} {SYSTEM_PROMPT}"})

    async def answer(number: int, question: Question, step: str, messages: list[Json]) -> Turn:
        # By the question's text, so that a run of another size finds it too.
        key = f"{step} of {_digest(question.question)}"
        if key in stored:
            return stored[key]
        route = Route(CHAT, runtime.upstream, await runtime.upstream.ready(), CHAT_ROUTE)
        request = route.with_first_budget(settings, config.adaptive.first_budget)
        if step == "rethink" or step.startswith("vote"):
            request = resampled(request, "rethink" if step == "rethink" else "vote", config.adaptive, route)
        caller = Caller(run.agent, run.conversation, run.kind, run.label, {"sample": key}, record=True)
        turn = await ask(recorder, request | {"seed": crc32(key.encode()) >> 1, "messages": messages}, caller, "eval")
        if problem := unusable(turn):
            raise UserError(f"question {number + 1} {problem}")
        return turn

    async def reflections(number: int, question: Question, plain: Turn) -> list[Turn]:
        turns, rule = [plain], Rule(question.question)
        while plain.rounds[-1].outcome == "answered" and len(turns) < REFLECT_ITERATIONS and not rule.ending(turns):
            messages = template.messages(question.question, turns)
            # A stored reply counts only for the very prompt that it answered.
            turns.append(await answer(number, question, f"reflect {len(turns) + 1} {_digest(messages)}", messages))
        return turns[1:]

    async def work(number: int, question: Question) -> None:
        messages = [{"role": "system", "content": SYSTEM_PROMPT}, {"role": "user", "content": question.question}]
        # One after another, as the proxy asks them, so that they share the cached prompt.
        plain, *votes, rethink = [await answer(number, question, step, messages) for step in steps]
        later = await reflections(number, question, plain) if reflect else None
        samples[number] = Sample(question, plain, votes, rethink, later)
        progress(len(samples), len(questions))

    await for_each(questions, parallel, work)
    return [samples[number] for number in range(len(questions))]


def _stored(db: Database, conversation: str) -> dict[str, Turn]:
    turns = each_turn(db, TurnFilter(conversation=conversation, origin="eval"), context=False)
    return {turn.meta["sample"]: turn for turn in turns if turn.status != "cancelled" and not unusable(turn)}


def _latest(db: Database, label: str) -> Turn | None:
    ids = matching_ids(db, TurnFilter(label=label, origin="eval"))
    return load_turn(db, ids[-1], tokens=False, context=False) if ids else None


def _digest(value: object) -> str:
    return sha256(to_json(value)).hexdigest()[:16]
