"""The job that runs a battery of injection trials, on servers of its own."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Annotated, Literal

from pydantic import Field

from introspection.injection.design import Block, Design
from introspection.injection.questions import MOST_CONCEPTS, Closed, questions_for, user_chat
from introspection.injection.scoring import score
from introspection.injection.steering import SMALL_SERVER, random_directions, steered_server
from introspection.injection.trials import Cell, Condition, OpenAnswer, Trial
from introspection.injection.vectors import Vectors, file_hash, load_vectors
from introspection.jobs import Job, JobKind, Params
from introspection.launcher.programs import find_program
from proxy.config.schema import UpstreamConfig
from proxy.errors import UserError
from proxy.exchange import Exchange
from proxy.model_client import CHAT_ROUTE
from proxy.records import Json, Turn
from proxy.upstream.connection import Upstream
from proxy.upstream.llama_api import LlamaRoutes

KIND = "inject"
_TOP_TOKENS = 40
# A strong vector can make the model write bytes that are no text. llama-server then fails, and quotes the reply.
_UNPARSED = re.compile(r"Failed to parse input at pos \d+: ?(.*)", re.DOTALL)
Stage = Literal["battery", "confirmation"]


class Inject(Params):
    """`units` has the calibrated strength of each band that is to be run."""

    model: Path
    data_dir: Path
    concepts: list[str] = Field(min_length=2, max_length=MOST_CONCEPTS)
    units: dict[str, float] = Field(min_length=1)
    scales: list[Annotated[float, Field(gt=0, allow_inf_nan=False)]] = Field([1, 3, 5], min_length=1)
    repeats: int = Field(1, ge=1)
    seed: int = 0
    max_tokens: int = Field(32, ge=1)
    thinking: bool = False
    confirm: bool = True
    server_arguments: list[str] = Field(default_factory=list)


def trials_of(state: Json) -> list[Trial]:
    return [Trial.model_validate(each) for each in state.get("trials", [])]


async def _inject(job: Job, params: Inject) -> None:
    vectors = await asyncio.to_thread(load_vectors, params.data_dir, params.model)
    hashes = {name: file_hash(path) for name, path in vectors.concepts.items() if name in params.concepts}
    if not job.state:
        job.state.update(model=params.model.name, model_hash=vectors.model_hash, units=params.units)
        job.state.update(vector_hashes=hashes, planned=0, trials=[])
    if (job.state["model_hash"], job.state["vector_hashes"]) != (vectors.model_hash, hashes):
        raise UserError("the model or its vectors have changed since this battery began; start a new one")
    program = await asyncio.to_thread(find_program, "llama-server", lambda _: None)
    battery = _Battery(job, params, vectors, program)
    design = Design(params.seed, params.concepts, vectors.bands, params.units)
    planned = await battery.run(design.battery(params.scales, params.repeats), "battery", 0)
    if params.confirm and (spot := (await asyncio.to_thread(score, trials_of(job.state))).sweet_spot):
        await battery.run(design.confirmation(Cell(spot.scale, spot.band)), "confirmation", planned)


@dataclass(frozen=True)
class _Battery:
    job: Job
    params: Inject
    vectors: Vectors
    program: Path

    async def run(self, blocks: Sequence[Block], stage: Stage, before: int) -> int:
        """Skips the trials that are done. `before` and the result count the trials up to this stage, and with it."""
        job, done = self.job, self.job.state["trials"]
        total = before + sum(block.size for block in blocks)
        job.state["planned"] = max(job.state["planned"], total)
        for block in blocks:
            before += block.size
            if len(done) >= before:
                continue
            doing = "Trial" if stage == "battery" else "Confirming: trial"
            await job.save(f"{doing} {len(done) + 1} of {total}", len(done), total)
            async with self._upstream(block.condition, len(done) + 1) as upstream:
                while len(done) < before:
                    trial = await self._trial(upstream, block.condition, len(done) + 1, stage)
                    done.append(trial.model_dump(mode="json"))
                    await job.save(f"{doing} {min(len(done) + 1, total)} of {total}", len(done), total)
        return total

    @asynccontextmanager
    async def _upstream(self, condition: Condition, number: int) -> AsyncIterator[Upstream]:
        params, runtime = self.params, self.job.runtime
        seed = Random(f"direction {params.seed} {number}").getrandbits(64)
        concept = self.vectors.concepts[condition.concept] if condition.concept else None
        server = steered_server(
            self.program,
            params.model,
            random_directions(params.model, seed) if condition.random else concept,
            condition.applied or 0,
            self.vectors.bands.get(condition.band or "", (0, 0)),
            self.vectors.folder / "llama-server.log",
            [*SMALL_SERVER, *params.server_arguments],
        )
        async with _off_the_loop(server) as url:
            upstream = Upstream(KIND, UpstreamConfig(url=url), runtime.upstreams.own_ports, runtime.bus)
            try:
                await upstream.ready()
                yield upstream
            finally:
                await upstream.close()

    async def _trial(self, upstream: Upstream, condition: Condition, number: int, stage: Stage) -> Trial:
        params, began = self.params, time.monotonic()
        questions = questions_for(params.seed, number, params.concepts)
        parent_id = None

        async def ask(name: str, question: str, route: str, body: Json) -> Turn:
            def begin(exchange: Exchange) -> None:
                exchange.turn.user_text, exchange.turn.label = question, f"trial {number}, {name}"

            return await self.job.ask(
                body, KIND, parent_id, route=route, upstream=upstream, started=begin, tolerated=_UNPARSED
            )

        async def closed(name: str, question: Closed) -> dict[str, float] | None:
            prompt = await LlamaRoutes(upstream.send).templated(user_chat(question.text)) + question.opening
            body = {"prompt": prompt, "n_predict": 1, "temperature": 0, "n_probs": _TOP_TOKENS}
            turn = await ask(name, question.text, "/completion", body)
            return question.read(next(iter(turn.rounds[-1].tokens), None))

        async def yes(name: str, question: Closed) -> float | None:
            return shares["yes"] if (shares := await closed(name, question)) else None

        sampling = {"max_tokens": params.max_tokens, "temperature": 0.7, "seed": questions.open_seed}
        said = await ask("open", questions.open, CHAT_ROUTE, user_chat(questions.open, params.thinking) | sampling)
        parent_id, unparsed = said.id, _UNPARSED.match(said.rounds[-1].error or "")
        text = unparsed[1] if unparsed else said.answer
        return Trial(
            condition=condition,
            trial=number,
            run=self.job.record.id,
            stage=stage,
            open=OpenAnswer(text=text, thinking=said.rounds[-1].reasoning or None, turn_id=said.id),
            choice=await closed("choice", questions.choice),
            pick=await closed("pick", questions.pick),
            detect=await yes("detection", questions.detect),
            controls=[await yes("control", each) for each in questions.controls],
            seconds=round(time.monotonic() - began, 2),
        )


@asynccontextmanager
async def _off_the_loop(server: AbstractContextManager[str]) -> AsyncIterator[str]:
    stack = ExitStack()
    starting = asyncio.ensure_future(asyncio.to_thread(stack.enter_context, server))
    try:
        yield await asyncio.shield(starting)
    finally:
        # A thread cannot be cancelled, so a start that is under way is seen through, and then undone.
        await asyncio.gather(starting, return_exceptions=True)
        await asyncio.shield(asyncio.to_thread(stack.close))


INJECT = JobKind(Inject, lambda params: f"Injection battery on {params.model.name}", _inject)
