"""llama.cpp's programs, from PATH or from conda-forge. Users need no conda."""

import asyncio
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from introspection.launcher.cache import Say, cache_folder, cached, first_sentence
from proxy.errors import UserError

BUILD = "9222"
# Left free, the solver may take gigabytes of CUDA libraries. macOS has no such build.
_SPEC = f"llama.cpp =={BUILD}" if sys.platform == "darwin" else f"llama.cpp =={BUILD} cpu*"
_ENTRY = f"llama.cpp-{BUILD}"


def find_program(name: str, say: Say) -> Path:
    """The user's own build, which suits their hardware, or else the pinned one."""
    on_path = shutil.which(name)
    return Path(on_path) if on_path else pinned_program(name, say)


def pinned_program(name: str, say: Say) -> Path:
    """A program of llama.cpp build `BUILD`, downloaded on first use."""

    def fill(draft: Path) -> None:
        with _ctrl_c_ends_the_process():
            asyncio.run(_install(draft, say))

    prefix = cached(_ENTRY, fill)
    return prefix / (f"Library/bin/{name}.exe" if sys.platform == "win32" else f"bin/{name}")


@contextmanager
def _ctrl_c_ends_the_process() -> Iterator[None]:
    """rattler's threads cannot be cancelled, and panic if Python shuts down around them."""
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            restore.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_DFL))
        yield


async def _install(draft: Path, say: Say) -> None:
    import rattler

    say(f"Fetching llama.cpp build {BUILD} from conda-forge into {cache_folder()}")
    downloads = cache_folder() / "conda"
    try:
        records = await rattler.solve(
            ["conda-forge"],
            [_SPEC],
            gateway=rattler.Gateway(cache_dir=downloads / "index", show_progress=True),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records,
            target_prefix=draft,
            alternative_target_prefix=cache_folder() / _ENTRY,
            cache_dir=downloads / "packages",
        )
    except Exception as error:  # rattler's errors share no base class.
        raise UserError(
            f"cannot fetch llama.cpp from conda-forge ({first_sentence(error)}); "
            "check the network, or put a llama-server on PATH"
        ) from None
