"""Sends the probes. No tool is ever run: a call is only judged."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from introspection.tooltest.diagnosis import Diagnosis, diagnose
from introspection.tooltest.probes import Probe, as_chat_tool
from introspection.tooltest.verdicts import Attempt, Rate, judge, rate_of
from proxy.errors import UserError
from proxy.http.request_info import Caller
from proxy.model_client import CHAT_ROUTE, ask
from proxy.recorder import Recorder
from proxy.records import Json, new_id
from proxy.upstream.connection import Upstream
from proxy.upstream.llama_api import LlamaRoutes
from proxy.wire.dialects.base import Tool

ORIGIN = "tooltest"
_TEMPLATE_WAIT_S = 10
_MODELS_NAMED = 8


class Bench:
    """One run's server and model. `planned` is how many requests the progress counts towards."""

    def __init__(self, recorder: Recorder, upstream: Upstream, model: str, progress: Callable[[int, int], None]):
        self.upstream, self.model, self.planned = upstream, model, 0
        self._recorder, self._progress, self._done = recorder, progress, 0
        self._caller = Caller(ORIGIN, new_id(), "agent", "", {}, True)

    async def attempt(
        self, body: Json, expect: str, tools: Sequence[Tool], stream: bool, route: str = CHAT_ROUTE
    ) -> Attempt:
        self._progress(self._done, self.planned)
        body = body | ({"model": self.model} if self.model else {})
        turn = await ask(self._recorder, body, self._caller, ORIGIN, None, self.upstream, stream=stream, route=route)
        self._done += 1
        self._progress(self._done, self.planned)
        attempt = judge(turn, expect, tools)
        if attempt.verdict == "error":
            await self.upstream.refresh()
            if self.upstream.server is None:  # or whatever was being tried would get the blame
                raise UserError(f"the model server went away during the test: {attempt.detail}")
        return attempt

    async def template_shows(self, tool: Tool) -> bool | None:
        """Whether the chat template puts a tool into the prompt. None if the server does not tell."""
        if self.upstream.server and self.upstream.server.profile.has_token_routes:
            chat = {"messages": [{"role": "user", "content": "?"}], "tools": [as_chat_tool(tool)]}
            with suppress(UserError, TimeoutError):
                async with asyncio.timeout(_TEMPLATE_WAIT_S):
                    prompt = await LlamaRoutes(self.upstream.send, self.model).templated(chat)
                return tool.name in prompt if prompt else None
        return None


async def open_bench(recorder: Recorder, model: str, recorded: str, progress: Callable[[int, int], None]) -> Bench:
    """`model` is the one asked for by name, and `recorded` the one that a stored request named."""
    upstream = await recorder.runtime.upstreams.for_model(model or recorded)
    server = await upstream.ready()
    if upstream.server is None:
        where = f"answers at {upstream.url}" if upstream.url else "was found; give --upstream"
        raise UserError(upstream.problem or f"no model server {where}")
    name = model or recorded
    if not name or (server.models and {name, f"{name}:latest"}.isdisjoint(server.models)):
        # llama-server answers to any name, so the result would be put down to the wrong model.
        if model or (recorded and len(server.models) > 1):
            listed = ", ".join(server.models[:_MODELS_NAMED])
            raise UserError(f"{upstream.url} has no model {name!r}; give --model with one of {listed}")
        name = next(iter(server.models), "")
    return Bench(recorder, upstream, name, progress)


@dataclass(frozen=True)
class Trial:
    prompt: str
    expect: str
    streamed: list[Attempt]
    blocking: list[Attempt]


@dataclass(frozen=True)
class ProbeReport:
    probes: list[Trial]
    streamed: Rate
    blocking: Rate
    template_shows_tools: bool | None
    diagnosis: Diagnosis


async def run_probes(
    bench: Bench, tools: Sequence[Tool], probes: Sequence[Probe], repeats: int, max_tokens: int
) -> ProbeReport:
    bench.planned = 2 * repeats * len(probes)
    trials = [Trial(*probe, [], []) for probe in probes]
    offer = {"tools": list(map(as_chat_tool, tools)), "max_tokens": max_tokens}
    for trial in trials:
        body = offer | {"messages": [{"role": "user", "content": trial.prompt}]}
        for _ in range(repeats):
            trial.streamed.append(await bench.attempt(body, trial.expect, tools, stream=True))
            trial.blocking.append(await bench.attempt(body, trial.expect, tools, stream=False))
    streamed = [attempt for trial in trials for attempt in trial.streamed]
    blocking = [attempt for trial in trials for attempt in trial.blocking]
    shown = await bench.template_shows(tools[0])
    return ProbeReport(trials, rate_of(streamed), rate_of(blocking), shown, diagnose(streamed, blocking, shown))
