"""The replay as a job: it chooses the rounds, then sends them one by one.

The table of pairs is all that it has to remember. A new turn and its place in that table are stored together, so a
replay that is killed has neither a turn too many nor one too few.
"""

import asyncio
import re
import time
from collections.abc import Callable
from contextlib import aclosing
from functools import partial
from typing import cast

from sqlite_utils import Database

from introspection.jobs import Job, JobKind
from introspection.replay.giving_way import Clients
from introspection.replay.pairs import left_out
from introspection.replay.params import ReplayParams
from introspection.replay.requests import recorded_body
from introspection.replay.rescoring.step import rescored
from introspection.replay.selecting import Choice, Recorded, choose_rounds, older_turns, recorded_round
from introspection.replay.sending import check_settings, send
from introspection.replay.servers import AwayError, OtherModelError, Servers, Target, file_name
from proxy.config.addresses import noted_address
from proxy.errors import UserError
from proxy.http.request_info import Caller
from proxy.records import Kind, Round, Turn
from proxy.store.lab import pairs
from proxy.store.lab.pairs import PairRow
from proxy.store.maintenance.retention import used_bytes
from proxy.wire.stored_request import route_of

ORIGIN = "replay"
# How long a server that has gone away, or is loading its model, is waited for.
PATIENCE_S = 300.0
RETRY_S = 0.5
_TRIES = 3
# So many failures in a row are the server's state, and say nothing about the model.
_MOST_FAILURES = 5
_BUSY = re.compile(r"loading|unavailable|overloaded|rate.?limit|too many requests|\b(?:429|502|503)\b", re.IGNORECASE)
_TOO_LONG = re.compile(r"context.{0,12}(?:size|length|window)|too long|too large", re.IGNORECASE)
# Well over what one turn takes.
_ROOM_BYTES = 20e6


class _Replay:
    def __init__(self, job: Job, params: ReplayParams, servers: Servers, clients: Clients) -> None:
        self.job, self.params, self.servers, self.clients = job, params, servers, clients
        self.id = job.record.id
        # Failed requests, held back until it is known that the server still works.
        self.failed: list[tuple[PairRow, Turn]] = []
        # How the recorded reply of the latest request scored under the other file.
        self.rescored: str | None = None
        self.done = self.total = 0

    async def run(self) -> None:
        job, position = self.job, -1
        await self.servers.look_again()
        if not await job.readers.run(pairs.are_chosen, self.id):
            await self._choose()
        self.done, self.total = await job.readers.run(pairs.progress, self.id)
        while row := await job.readers.run(pairs.next_to_send, self.id, position):
            position = row.position
            await self._report()
            await self._check_room()
            turn = await self._replayed(row)
            if turn is None:
                self.total -= 1
                continue
            self.done += 1
            error = _error_of(turn)
            if error and not _TOO_LONG.search(error):
                await self._hold(row, turn)
            else:
                await self._store([*self.failed, (row._replace(rescored=self.rescored), turn)])
        if self.failed and len(self.failed) == self.total:
            raise self._failure()
        await self._store(self.failed)
        await job.save("", self.done, self.total)

    async def _choose(self) -> None:
        job, params = self.job, self.params
        await job.save("Choosing the turns")
        await self._write(partial(pairs.forget_pairs, job_id=self.id))
        chosen, count, last = 0, 0, None
        # Why a model that is to stay as it was cannot be had.
        absent: dict[tuple[str, str, str | None], UserError] = {}
        while chosen < params.limit and (turns := await job.readers.run(older_turns, params.filter, last)):
            rows = []
            for last in turns:
                choices = await self._choices(last, absent)
                for number, choice in reversed([*enumerate(choices)]):
                    count += 1
                    rows.append(PairRow(self.id, -count, last.id, number, left_out=choice.left_out))
                chosen += any(not choice.left_out for choice in choices)
                if chosen == params.limit:
                    break
            await self._write(partial(pairs.add_pairs, rows=rows))
        if not chosen:
            reasons = "; ".join(each.words for each in await job.readers.run(left_out, self.id))
            none = UserError(f"nothing can be replayed: {reasons}" if reasons else "no recorded turn matches")
            raise next(iter(absent.values()), none)
        await self._write(partial(pairs.close_choice, job_id=self.id))

    async def _choices(self, turn: Recorded, absent: dict[tuple[str, str, str | None], UserError]) -> list[Choice]:
        change, key = self.params.change, (turn.upstream, turn.model, turn.model_file)
        if not self.job.runtime.config_file.current().for_agent(turn.agent).thoughts.enabled:
            return [Choice("recording_off", 0)] * turn.rounds
        if key not in absent:
            try:
                profile = (await self.servers.for_turn(turn, change)).server.profile
                check_settings(change, profile)
                return await self.job.readers.run(choose_rounds, turn, change, profile)
            except (AwayError, OtherModelError) as error:
                if change.model or change.upstream:
                    raise
                absent[key] = error
        return [Choice("model_gone", 0)] * turn.rounds

    async def _replayed(self, row: PairRow) -> Turn | None:
        """None if the recorded turn has been deleted."""
        tries, give_up_at = 0, None
        while True:
            try:
                turn = await self.clients.between(
                    partial(self._send, row), partial(self._report, "Waiting for clients")
                )
                if turn is None or not (error := _error_of(turn)) or _TOO_LONG.search(error):
                    return turn
                if _BUSY.search(error):
                    raise AwayError(f"the server failed: {error[:300]}")
                if (tries := tries + 1) == _TRIES:
                    return turn
                await asyncio.sleep(RETRY_S * tries)
            except AwayError:
                give_up_at = give_up_at or time.monotonic() + PATIENCE_S
                if time.monotonic() > give_up_at:
                    raise
                await self._report("Waiting for the model server")
                await asyncio.sleep(4 * RETRY_S)

    async def _send(self, row: PairRow) -> Turn | None:
        job, change, began = self.job, self.params.change, time.monotonic()
        # Read at the last moment, so that nothing is sent which was deleted while the replay waited.
        if (found := await job.readers.run(recorded_round, row.turn_id, row.round)) is None:
            await self._write(partial(pairs.leave_out, row=row, reason="deleted"))
            return None
        recorded, round_ = found
        if not job.runtime.config_file.current().for_agent(recorded.agent).thoughts.enabled:
            raise UserError(f"recording has been switched off for {recorded.agent} (thoughts.enabled)")
        target = await self.servers.for_turn(recorded, change)
        self._pin(target)
        await self._report()
        turn = await self._ask(recorded, round_, target)
        self.rescored = None if _error_of(turn) else await rescored(job, self.params, row, round_, target)
        # It may have been restarted since it was last looked at, with another model under the same name.
        if target.upstream.is_due:
            await target.upstream.refresh()
        if target.upstream.server is None and _error_of(turn):
            raise AwayError(f"no model server answers at {target.upstream.url}")
        self._pin(target._replace(server=target.upstream.server or target.server))
        job.state["timed"] = job.state.get("timed", 0) + 1
        job.state["working_s"] = job.state.get("working_s", 0) + time.monotonic() - began
        return turn

    async def _ask(self, recorded: Recorded, round_: Round, target: Target) -> Turn:
        self.job.record.calls += 1
        # The same agent and kind, so that the new turn is reviewed by the same rules.
        caller = Caller(recorded.agent, self.id, cast(Kind, recorded.kind), "", {}, record=True)
        body, change, path = recorded_body(round_), self.params.change, route_of(round_, recorded.model)
        return await send(self.job.recorder, body, change, target, caller, ORIGIN, recorded.id, path=path, stores=False)

    def _pin(self, target: Target) -> None:
        if now := file_name(target.server.model_file or ""):
            first = self.job.state.setdefault("model_files", {}).setdefault(target.upstream.url, now)
            if first != now:
                raise UserError(f"the replay began with {first}, and {target.upstream.url} now has {now}")

    async def _hold(self, row: PairRow, turn: Turn) -> None:
        self.failed.append((row, turn))
        if len(self.failed) < _MOST_FAILURES:
            return
        first = self.failed[0][0].position
        # If they fail again after a resume, and others have not, it is these requests that the server cannot take.
        if self.job.state.get("stopped_at") != first or self.done == len(self.failed):
            self.job.state["stopped_at"] = first
            raise self._failure()
        await self._store(self.failed)

    def _failure(self) -> UserError:
        turn = self.failed[-1][1]
        where = f"{turn.upstream}{route_of(turn.rounds[-1], turn.model)}"
        return UserError(f"the server failed at {where}: {_error_of(turn)[:300]}")

    async def _store(self, replayed: list[tuple[PairRow, Turn]]) -> None:
        for row, turn in replayed:
            await self._write(partial(pairs.save_replay, row=row, turn=turn))
        self.failed = []

    async def _write(self, apply: Callable[[Database], None]) -> None:
        writer = self.job.runtime.writer
        if not await asyncio.shield(asyncio.wrap_future(writer.submit(apply))):
            raise UserError(f"the replay could not be stored: {writer.problem or 'the log says why'}")

    async def _check_room(self) -> None:
        limit = self.job.runtime.config_file.current().thoughts.max_size_gb * 1e9
        if limit and await self.job.readers.run(used_bytes) > limit - _ROOM_BYTES:
            raise UserError("the database is nearly full, and a replay pushes no turns out; raise thoughts.max_size_gb")

    async def _report(self, doing: str = "") -> None:
        state, record = self.job.state, self.job.record
        if not doing:
            doing = f"Replaying {self.total} request{'s' * (self.total != 1)}"
            if timed := state.get("timed"):
                doing += f", {_time_left(state['working_s'] / timed * (self.total - self.done))} left"
        if (doing, self.done) != (record.doing, record.done):
            await self.job.save(doing, self.done - len(self.failed), self.total)


def _error_of(turn: Turn) -> str:
    if not turn.rounds:
        raise UserError("a reply could not be recorded; the log says why")
    return turn.rounds[-1].error or ""


def _time_left(seconds: float) -> str:
    if seconds < 60:
        return "under a minute"
    return f"about {seconds / 60:.0f} min" if seconds < 5400 else f"about {seconds / 3600:.1f} h"


async def _work(job: Job, params: ReplayParams) -> None:
    data_dir = job.readers.path.parent
    # Sent through the proxy, each request would look like a client's, and the replay would give way to itself.
    if (port := noted_address(data_dir, "proxy").rpartition(":")[2]).isdecimal():
        job.runtime.upstreams.own_ports.add(int(port))
    async with aclosing(Servers(job.runtime)) as servers, aclosing(Clients(job.runtime, data_dir)) as clients:
        await _Replay(job, params, servers, clients).run()


REPLAY = JobKind(ReplayParams, lambda params: params.change.words, _work)
