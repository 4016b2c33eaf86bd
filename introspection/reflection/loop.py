"""The job that asks a model to reconsider its answer, and a stored loop."""

import asyncio
from dataclasses import dataclass
from datetime import datetime

from pydantic import Field, model_validator
from sqlite_utils import Database

from introspection.jobs import LONGEST_TITLE, Job, JobKind, Params
from introspection.reflection.prompts import Template
from introspection.reflection.stopping import THRESHOLD, Compared, Rule, reasoning_of
from introspection.reflection.template_files import Templates
from proxy.errors import UserError
from proxy.exchange import Exchange
from proxy.limits import LONGEST_QUESTION
from proxy.records import Json, Round, Turn
from proxy.store.database import NotStoredError
from proxy.store.lab.jobs import JobRecord, find_job
from proxy.store.read.turns import find_turn, load_turn
from proxy.wire.dialects.base import Message
from proxy.wire.redact import scrub_text

KIND = "reflect"
ITERATIONS, MOST_ITERATIONS = 5, 100


class Reflect(Params):
    question: str = Field("", max_length=LONGEST_QUESTION)
    turn_id: str | None = Field(None, max_length=200)
    # Beside `until_converged`, the most that it may take.
    iterations: int | None = Field(None, ge=1, le=MOST_ITERATIONS)
    until_converged: bool = False
    threshold: float = Field(THRESHOLD, ge=0, le=1)
    compare: Compared = "answer"
    # A name or the template itself. Never a path, since the API takes these too.
    template: str | Template = "default"
    model: str = Field("", max_length=200)
    max_tokens: int | None = Field(None, ge=1, le=100_000)
    temperature: float | None = Field(None, ge=0, le=5)
    seed: int | None = Field(None, ge=0, lt=2**32)
    thinking: bool | None = None

    @model_validator(mode="after")
    def _has_a_start(self) -> "Reflect":
        if not self.question.strip() and not self.turn_id:
            raise ValueError("give a question, or a recorded turn to start from")
        return self

    @property
    def limit(self) -> int:
        return self.iterations or (MOST_ITERATIONS if self.until_converged else ITERATIONS)


@dataclass
class Loop:
    """A deleted turn leaves an empty one in its place, with `deleted` in its `meta`."""

    job: JobRecord
    turns: list[Turn]
    stopped: str | None


def load_loop(db: Database, typed_id: str) -> Loop:
    job = find_job(db, typed_id, KIND)
    if job.kind != KIND:
        raise NotStoredError(f"the job {job.id} is no reflection loop, but of the kind {job.kind}")
    return loop_of(db, job)


def loop_of(db: Database, job: JobRecord) -> Loop:
    # A loop that ended before it began has saved nothing.
    job.state = new_state(Rule(job.params.get("question", "")), "", "") | job.state
    endings = {"running": None, "done": job.state["stopped"], "error": "error"}
    return Loop(job, _turns(db, job), endings.get(job.status, "cancelled"))


def new_state(rule: Rule, model: str, template: str) -> Json:
    settings = {"question": rule.question, "threshold": rule.threshold, "compare": rule.compare}
    return settings | {"model": model, "template": template, "iterations": [], "stopped": None, "cycle": None}


def _turns(db: Database, job: JobRecord) -> list[Turn]:
    began = datetime.fromisoformat(job.started_at)
    return [
        load_turn(db, each["turn_id"], context=False)
        or Turn(began, job.state["question"], [Round()], id=each["turn_id"], origin=KIND, meta={"deleted": True})
        for each in job.state["iterations"]
    ]


async def _reflect(job: Job, params: Reflect) -> None:
    state = job.state
    if "prompts" not in state:
        await _begin(job, params)
    rule, turns = Rule(state["question"], params.threshold, params.compare), await job.readers.run(_turns, job.record)
    total = None if params.until_converged else params.limit
    while not (ending := await asyncio.to_thread(_ending, rule, turns, params)):
        await job.save(f"Iteration {len(turns) + 1}", len(turns), total)
        turns.append(await _ask(job, params, turns))
        # Not in a thread: a stop in between would lose an iteration that is already paid for.
        state["iterations"].append(rule.entry(turns))
        state["model"] = state["model"] or turns[-1].model
        # The first request may have failed, and the loop must not hang on that turn.
        job.record.turn_id, job.record.done = turns[0].id, len(turns)
    state.update(ending)


def _ending(rule: Rule, turns: list[Turn], params: Reflect) -> Json | None:
    ending = rule.ending(turns) if params.until_converged else None
    return ending or ({"stopped": "limit"} if len(turns) >= params.limit else None)


async def _begin(job: Job, params: Reflect) -> None:
    template, model, question = params.template, params.model, scrub_text(params.question)
    if isinstance(template, str):
        template = await asyncio.to_thread(Templates(job.runtime.config_file.path).find, template)
    first = await job.readers.run(find_turn, params.turn_id) if params.turn_id else None
    if first:
        question = question if question.strip() else first.user_text
        if not question.strip():
            raise UserError(f"the turn {first.id} has no question; give one with it")
        upstream = await job.runtime.upstreams.for_model(first.model)
        if not model and first.model in (await upstream.ready()).models:
            model = first.model
    rule = Rule(question, params.threshold, params.compare)
    job.state.update(new_state(rule, model, template.name), prompts=template.prompts)
    if first:
        job.state["iterations"].append(rule.entry([first]))
        job.record.title, job.record.done = question[:LONGEST_TITLE], 1


async def _ask(job: Job, params: Reflect, turns: list[Turn]) -> Turn:
    question, model = job.state["question"], job.state["model"]
    upstream = await job.runtime.upstreams.for_model(model)
    settings = params.model_dump(include={"max_tokens", "temperature"}) | {
        "model": model or None,
        # One seed for all would make the iterations more alike than the model is.
        "seed": None if params.seed is None else (params.seed + len(turns)) % 2**32,
        "messages": Template(**job.state["prompts"]).messages(question, turns),
    }

    def begin(exchange: Exchange) -> None:
        # Lists show the question rather than the template around it. The context keeps what was sent.
        exchange.turn.user_text, exchange.turn.kind = question, "chat"
        exchange.turn.label = f"iteration {len(turns) + 1}"
        # Review must not take the model's own earlier words, which the prompt quotes, for a source.
        earlier = [Message("assistant", f"{reasoning_of(turn)}\n\n{turn.answer}".strip()) for turn in turns[-1:]]
        exchange.request.messages = [*earlier, Message("user", question)]

    body = {name: value for name, value in settings.items() if value is not None}
    parent_id = turns[0].id if turns else None
    return await job.ask(body, KIND, parent_id, upstream=upstream, thinking=params.thinking, started=begin)


REFLECT = JobKind(Reflect, lambda params: params.question.strip() or f"The turn {params.turn_id}", _reflect)
