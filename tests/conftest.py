"""Fixtures for every test. Most need only `tap` and `upstream`."""

import functools
import gc
import itertools
import subprocess
import sys
from contextlib import AsyncExitStack

import httpx
import pytest

from proxy.config.loader import known_settings
from tests.support.personalities import LlamaServer
from tests.support.process import TapProcess
from tests.support.tap import Tap
from tests.support.upstream import Upstream

pytest_plugins = ["tests.support.real_server", "tests.support.replays", "tests.support.skipping"]
SHARED = ("smollm3_url", "ollama_url", "llama_url", "current_llama_url", "wheel")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a costly fixture go to one worker, so that it is made once. Groups start first."""
    for item in items:
        if shared := [name for name in SHARED if name in item.fixturenames]:
            item.add_marker(pytest.mark.xdist_group(shared[0]))
        if "ollama_url" in item.fixturenames:  # it takes most of a minute to fetch and start
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    # The imported modules and the collected tests live for good, so the collector need not walk them again.
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _own_settings(tmp_path_factory):
    """Keeps the developer's settings out of the tests, and the tests out of the developer's records."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ["config", "data_dir", *(setting for setting, _ in known_settings())]:
            patch.delenv("THINKTAP_" + name.replace(".", "_").upper(), raising=False)
        for variable in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"):
            patch.setenv(variable, str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _fit_for_a_busy_machine():
    with pytest.MonkeyPatch.context() as patch:
        # Loading the certificates is a third of the cost of a tap.
        patch.setattr("httpx.create_ssl_context", functools.cache(httpx.create_ssl_context))
        # For every llama-server: its threads spin while they wait for each other, so two are slower than one.
        patch.setenv("LLAMA_ARG_THREADS", "1")
        yield


@pytest.fixture(scope="session")
def wheel(tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", folder, pytestconfig.rootpath], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture
async def start_upstream():
    async with AsyncExitStack() as stack:
        yield lambda personality=None: stack.enter_async_context(Upstream(personality))


@pytest.fixture
async def start_tap(tmp_path, start_upstream):
    """Starts a thinktap for a server's URL, or for the ports to search. It stops before the upstreams do."""
    numbers = itertools.count()
    async with AsyncExitStack() as stack:

        async def start(upstream_url="", *, ports=(), config="", process=False):
            tap = (TapProcess if process else Tap)(tmp_path / f"tap{next(numbers)}", upstream_url, ports)
            stack.push_async_callback(tap.close)
            tap.configure(config)
            await tap.start()
            return tap

        yield start


@pytest.fixture
def personality():
    """Parametrise a test by this name for an upstream other than llama-server."""
    return LlamaServer()


@pytest.fixture
async def upstream(start_upstream, personality):
    return await start_upstream(personality)


@pytest.fixture
async def tap(start_tap, upstream):
    return await start_tap(upstream.url)


@pytest.fixture
async def tap_process(start_tap, upstream):
    return await start_tap(upstream.url, process=True)
