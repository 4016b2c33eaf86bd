"""Wires the proxy and the viewer into one running process."""

import asyncio
import os
import signal
import sys
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from introspection.jobs import Jobs
from introspection.tools.builtin import builtin_tools
from proxy.config.addresses import noting_address
from proxy.config.loader import ConfigFile
from proxy.config.schema import ThoughtsConfig
from proxy.errors import UserError
from proxy.http.server import ProxyServer
from proxy.recorder import Recorder
from proxy.runtime import Runtime
from proxy.store import database
from proxy.store.maintenance import corruption
from proxy.store.maintenance.upkeep import upkeep
from proxy.store.pool import Readers
from proxy.store.write.left_over import settle_left_over
from proxy.store.writer import Writer
from proxy.telemetry.otel.export import TraceExport
from thinktap.runtime import sd_notify
from thinktap.runtime.console import Announcer, console_logging, log
from thinktap.runtime.notify import Notifier
from thinktap.runtime.ports import listen, serve_and_drain, serve_on, url_of
from thinktap.runtime.tuning import keep_pauses_short, share_one_heap
from viewer.api.stats import count_ahead
from viewer.app import application
from viewer.context import Site

# Looking at a database must not trim it.
_NO_LIMITS = ThoughtsConfig(max_records=0, max_size_gb=0)
_SILENT_WAIT_S = 0.5


@dataclass
class Service:
    runtime: Runtime
    proxy_url: str
    viewer_url: str


def serve(config_file: ConfigFile, data_dir: Path, *, hint: str = "") -> None:
    """Runs until SIGINT or SIGTERM. SIGHUP reloads, except on a terminal, where it means that the window has closed."""
    on_terminal = os.isatty(1)

    async def run() -> None:
        hurry = asyncio.Event()
        stop = stop_signal(again=hurry.set)
        async with AsyncExitStack() as stack:
            stack.push_async_callback(_cancel, asyncio.create_task(sd_notify.feed_watchdog()))
            service = await stack.enter_async_context(running(config_file, data_dir, hurry))
            Announcer(service.runtime, service.proxy_url, service.viewer_url).start(data_dir, hint)
            tuning = keep_pauses_short(lambda: service.runtime.is_idle and not service.runtime.under_way)
            stack.push_async_callback(_cancel, asyncio.create_task(tuning))
            with _on_sighup(stop.set if on_terminal else lambda: None if stop.is_set() else _reload(config_file)):
                sd_notify.ready()
                await stop.wait()
            sd_notify.stopping(config_file.current().proxy.shutdown_s)

    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    share_one_heap()
    with console_logging():
        run_loop(run())


def rehearse(config_file: ConfigFile, data_dir: Path) -> None:
    """Starts and stops the service, so that a busy port or an unwritable folder shows before a long wait."""

    async def run() -> None:
        async with running(with_upstream(config_file, ""), data_dir):
            pass

    run_loop(run())


def with_upstream(config_file: ConfigFile, url: str) -> ConfigFile:
    overrides = config_file.overrides | {"upstream.url": url, "upstream.ports": ()}
    return ConfigFile(config_file.path, overrides, config_file.assist)


@contextmanager
def _on_sighup(act: Callable[[], object]) -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    loop = asyncio.get_running_loop()
    # The loop's own signal handlers give way to the default when it closes, and the default kills.
    before = signal.signal(signal.SIGHUP, lambda *_: loop.call_soon_threadsafe(act))
    try:
        yield
    finally:
        signal.signal(signal.SIGHUP, before)


def _reload(config_file: ConfigFile) -> None:
    with sd_notify.reloading():
        try:
            # `current` complains of a bad file only once, but whoever asks for a reload needs an answer.
            config_file.parse(config_file.read())
        except UserError as error:
            log.warning("Not reloaded: %s.", error)
        else:
            config_file.current()
            log.info("Reloaded the settings. A new host or port needs a restart.")


def stop_signal(again: Callable[[], None] = lambda: None) -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        with suppress(NotImplementedError):
            asyncio.get_running_loop().add_signal_handler(number, lambda: again() if stop.is_set() else stop.set())
    return stop


def run_loop(main: Coroutine[Any, Any, None]) -> None:
    if sys.platform == "win32":
        asyncio.run(main)
    else:
        import uvloop

        uvloop.run(main)


@asynccontextmanager
async def running(
    config_file: ConfigFile, data_dir: Path, hurry: asyncio.Event | None = None
) -> AsyncIterator[Service]:
    """Leaving the block waits for replies and writes, until `proxy.shutdown_s` is over or `hurry` is set."""
    config, hurry = config_file.current(), hurry or asyncio.Event()
    async with AsyncExitStack() as stack:
        proxy_socket = stack.enter_context(listen(config.proxy, "proxy"))
        viewer_socket = stack.enter_context(listen(config.viewer, "viewer"))
        path, was_damaged = corruption.prepare_or_replace(data_dir)
        stack.enter_context(noting_address(data_dir, "proxy", url_of(proxy_socket)))
        stack.enter_context(noting_address(data_dir, "serve", url_of(viewer_socket)))
        runtime = Runtime(config_file, path)
        runtime.viewer_url = url_of(viewer_socket)
        runtime.writer.submit(settle_left_over)
        if was_damaged:
            runtime.metrics.recording_failed("damaged")
        stack.push_async_callback(TraceExport(runtime).aclose)
        stack.push_async_callback(Notifier(runtime, url_of(viewer_socket)).aclose)
        stack.push_async_callback(_close_patiently, runtime, hurry)
        readers = stack.enter_context(closing(Readers(path, 3, on_damage=runtime.writer.report_damage)))
        runtime.upstreams.own_ports |= {proxy_socket.getsockname()[1], viewer_socket.getsockname()[1]}
        await runtime.upstreams.start()
        for own in builtin_tools(readers):
            runtime.toolbox.register(own)
        tools = [each.tools for each in (config, *config.agents.values())]
        if config.mcp.servers or any(each.builtin or each.rescue for each in tools):
            # These check a call's arguments on the event loop, where a first import would stall every stream.
            import_module("jsonschema")
        runtime.toolbox.servers.start()
        recorder = Recorder(runtime)
        jobs = await stack.enter_async_context(aclosing(Jobs(recorder, readers)))
        site = Site(config_file, readers, runtime, url_of(proxy_socket), jobs)
        await serve_on(stack, viewer_socket, application(site))
        await serve_and_drain(stack, proxy_socket, ProxyServer(recorder).application(), runtime, hurry)
        for chore in (runtime.upstreams.watch(), recorder.expire_abandoned(), count_ahead(readers)):
            stack.push_async_callback(_cancel, asyncio.create_task(chore))
        stack.callback(_begin_stopping, runtime)
        yield Service(runtime, url_of(proxy_socket), url_of(viewer_socket))


def _begin_stopping(runtime: Runtime) -> None:
    runtime.stopping = True
    runtime.writer.give_up_at = time.monotonic() + runtime.config_file.current().proxy.shutdown_s


async def _close_patiently(runtime: Runtime, hurry: asyncio.Event) -> None:
    """Turns that wait for the database get what is left of `proxy.shutdown_s`, unless `hurry` is set."""
    writer = runtime.writer

    async def watch() -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(hurry.wait(), _SILENT_WAIT_S)
        if not hurry.is_set() and len(writer) and (left_s := writer.give_up_at - time.monotonic()) > 0:
            log.info("Stopping. Waiting turns get %.0f s for the database; a second signal drops them.", left_s)
        await hurry.wait()
        writer.give_up_at = 0

    watching = asyncio.create_task(watch())
    try:
        await runtime.aclose()
    finally:
        await _cancel(watching)


@asynccontextmanager
async def viewing(config_file: ConfigFile, data_dir: Path) -> AsyncIterator[str]:
    """The viewer alone. Gives its URL."""
    async with AsyncExitStack() as stack:
        listening = stack.enter_context(listen(config_file.current().viewer, "viewer"))
        path = database.prepare(data_dir)
        stack.enter_context(noting_address(data_dir, "view", url_of(listening)))
        readers = stack.enter_context(closing(Readers(path, 3)))
        # It writes no turns, but it is what clears deleted ones out of the files.
        writer = Writer(path, lambda db: upkeep(db, _NO_LIMITS), lambda reason: None)
        stack.push_async_callback(asyncio.to_thread, writer.close)
        await serve_on(stack, listening, application(Site(config_file, readers)))
        yield url_of(listening)


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task
