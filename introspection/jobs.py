"""Runs long lab work, for the command line and the API alike: with progress, cancelling and resuming."""

import asyncio
import logging
import re
import sqlite3
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from proxy.errors import UserError
from proxy.exchange import Exchange
from proxy.http.request_info import Caller
from proxy.model_client import CHAT_ROUTE, ask
from proxy.recorder import Recorder
from proxy.records import Json, Turn
from proxy.runtime import Runtime
from proxy.snapshot import Snapshot, snapshot
from proxy.store.lab.jobs import (
    JobRecord,
    JobStatus,
    add_job,
    claim_job,
    is_still_wanted,
    job_row,
    show_life,
    update_job,
)
from proxy.store.lab.scopes import find_run
from proxy.store.pool import Readers
from proxy.upstream.connection import Upstream

log = logging.getLogger(__name__)
LAB_AGENT = "lab"
MOST_RUNNING = 4
# Each kind's module, which has a `JobKind` of that name in capitals. It is imported when it is first used.
KINDS = {
    "generate": "introspection.scope.generating",
    "branch": "introspection.scope.generating",
    "claims": "introspection.claims.checking",
    "live": "introspection.claims.live",
    "retract": "introspection.claims.retraction",
    "reflect": "introspection.reflection.loop",
    "replay": "introspection.replay.job",
    "inject": "introspection.injection.battery",
}
# These take a path and start a program, which no page may ask for.
COMMANDS_ONLY = ("inject",)
_WATCH_S = 0.5
_LOCK_PATIENCE_S = 3
LONGEST_TITLE = 200
_RECORDING_IS_OFF = "the lab keeps its steps as turns, and recording is off (thoughts.enabled)"


class OutOfBudgetError(UserError):
    """The job is interrupted, with this as the reason. It has not failed."""


class Params(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


Given = TypeVar("Given", bound=Params)


@dataclass(frozen=True)
class JobKind(Generic[Given]):
    """`work` is called again on a resume, with the `state` that it last saved."""

    params: type[Given]
    title: Callable[[Given], str]
    work: Callable[["Job", Given], Awaitable[None]]


def kind_named(name: str) -> JobKind[Any]:
    if name not in KINDS:
        raise UserError(f"kind: it must be one of {', '.join(KINDS)}")
    kind: JobKind[Any] = getattr(import_module(KINDS[name]), name.upper())
    return kind


def _check_recording(runtime: Runtime) -> None:
    if not runtime.config_file.current().for_agent(LAB_AGENT).thoughts.enabled:
        raise UserError(_RECORDING_IS_OFF)


class Job:
    """What a kind's `work` is given."""

    def __init__(self, recorder: Recorder, readers: Readers, record: JobRecord) -> None:
        self.recorder, self.runtime, self.readers, self.record = recorder, recorder.runtime, readers, record
        self.state = record.state
        self._asking: Exchange | None = None
        self._began = time.monotonic() - record.seconds

    def arriving(self) -> Snapshot | None:
        """The request under way, for whoever shows its tokens as they come."""
        return snapshot(self._asking) if self._asking else None

    @property
    def inherited(self) -> int:
        """How many of the arriving pieces were given to the model to go on from."""
        return len(self._asking.incoming.lead) if self._asking else 0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    async def ask(
        self,
        body: Json,
        origin: str,
        parent_id: str | None = None,
        *,
        route: str = CHAT_ROUTE,
        upstream: Upstream | None = None,
        thinking: bool | None = None,
        started: Callable[[Exchange], None] | None = None,
        tolerated: re.Pattern[str] | None = None,
    ) -> Turn:
        """One step, stored as a turn. `thinking` is None for the server's own setting. `started` may set `stop_early`.

        A failure of the server ends the job, unless its message is `tolerated`.
        """

        def begin(exchange: Exchange) -> None:
            self._asking = exchange
            self.record.calls += 1
            self.record.turn_id = self.record.turn_id or parent_id or exchange.turn.id
            if thinking is False:
                exchange.body = exchange.route.without_thinking(exchange.body)
            elif thinking and exchange.route.server.profile.thinking_switch == "obeyed":
                exchange.body = exchange.body | {"chat_template_kwargs": {"enable_thinking": True}}
            if started:
                started(exchange)

        # What it is about to send may quote a turn that has just been deleted, and the job with it.
        with suppress(sqlite3.OperationalError):
            if not await self.readers.run(is_still_wanted, self.record.id):
                raise asyncio.CancelledError
        _check_recording(self.runtime)
        caller = Caller(LAB_AGENT, self.record.id, None, "", {}, record=True)
        try:
            turn = await ask(self.recorder, body, caller, origin, parent_id, upstream, route=route, started=begin)
            if self._asking and not self._asking.record:
                raise UserError(_RECORDING_IS_OFF)
        finally:
            self._asking = None
        error = turn.rounds[-1].error if turn.rounds else "its reply could not be recorded"
        if error and not (tolerated and tolerated.match(error)):
            raise UserError(f"the server failed: {error[:300]}")
        return turn

    async def save(self, doing: str = "", done: int | None = None, total: int | None = None) -> None:
        """Stores `state` and the progress. Every turn asked for so far can be read when this returns."""
        record = self.record
        record.doing, record.seconds = doing, round(self.seconds, 2)
        record.done, record.total = record.done if done is None else done, total or record.total
        row = job_row(record)
        await asyncio.shield(asyncio.wrap_future(self.runtime.writer.submit(lambda db: update_job(db, row))))


class Jobs:
    def __init__(self, recorder: Recorder, readers: Readers) -> None:
        self._recorder, self._readers = recorder, readers
        self.running: dict[str, Job] = {}
        self._runs: dict[str, tuple[asyncio.Task[None], asyncio.Event]] = {}
        self._is_closing = False

    async def start(self, kind_name: str, given: Json) -> Job:
        kind = await asyncio.to_thread(kind_named, kind_name)
        params = kind.params.model_validate(given)
        self._check_ready()
        turn_id = None
        if typed := getattr(params, "turn_id", None):
            # By the time of a resume, `last` or the start of an id may mean another turn.
            turn_id = (await self._readers.run(find_run, typed)).id
            params = params.model_copy(update={"turn_id": turn_id})
        title = kind.title(params)[:LONGEST_TITLE]
        record = JobRecord(kind_name, title, params.model_dump(mode="json"), turn_id=turn_id)
        await self._readers.run(add_job, record)
        return self._launch(record)

    async def resume(self, typed: str, kind: str | None = None) -> Job:
        self._check_ready()
        return self._launch(await self._readers.run(claim_job, typed, kind))

    def cancel(self, job_id: str) -> None:
        if job_id in self._runs:
            self._runs[job_id][1].set()

    async def finished(self, job_id: str) -> None:
        if job_id in self._runs:
            await asyncio.wait([self._runs[job_id][0]])

    async def aclose(self) -> None:
        self._is_closing = True
        for job_id in list(self._runs):
            self.cancel(job_id)
            await self.finished(job_id)

    def _check_ready(self) -> None:
        _check_recording(self._recorder.runtime)
        if len(self._runs) >= MOST_RUNNING:
            raise UserError(f"{MOST_RUNNING} jobs are running already; stop one, or wait for it")

    def _launch(self, record: JobRecord) -> Job:
        job, stop = Job(self._recorder, self._readers, record), asyncio.Event()
        self.running[record.id], self._runs[record.id] = job, (asyncio.create_task(self._run(job, stop)), stop)
        return job

    async def _run(self, job: Job, stop: asyncio.Event) -> None:
        record = job.record
        work, stopped = asyncio.create_task(self._work(job)), asyncio.create_task(stop.wait())
        sign_of_life = None
        try:
            while not work.done() and not stop.is_set():
                await asyncio.wait([work, stopped], timeout=_WATCH_S, return_when=asyncio.FIRST_COMPLETED)
                # Through the writer, so that a locked database holds up neither a reader nor a stop.
                if sign_of_life is None or sign_of_life.done():
                    sign_of_life = job.runtime.writer.submit(lambda db: show_life(db, record.id))
                with suppress(sqlite3.OperationalError):
                    if not await self._readers.run(is_still_wanted, record.id):
                        break
            work.cancel()
            await self._wait_for(work, stop)
            if work.cancelled():
                record.status = "interrupted" if self._is_closing else "cancelled"
            else:
                record.status, record.error = work.result()
            await self._wait_for(asyncio.create_task(job.save()), stop)
        finally:
            stopped.cancel()
            del self.running[record.id], self._runs[record.id]

    async def _wait_for(self, task: asyncio.Task[Any], stop: asyncio.Event) -> None:
        """A job that is told to stop does not wait out a locked database. Its writes stay in the queue."""
        while (await asyncio.wait([task], timeout=_LOCK_PATIENCE_S))[1]:
            if stop.is_set() and self._recorder.runtime.writer.stuck:
                task.cancel()

    async def _work(self, job: Job) -> tuple[JobStatus, str | None]:
        """How it ended, and why if it did not finish."""
        try:
            kind = kind_named(job.record.kind)
            await kind.work(job, kind.params.model_validate(job.record.params))
        except UserError as error:
            return "interrupted" if isinstance(error, OutOfBudgetError) else "error", str(error)
        except Exception:
            log.exception("The job %s failed.", job.record.id)
            return "error", "a fault in thinktap; its log has more"
        return "done", None
