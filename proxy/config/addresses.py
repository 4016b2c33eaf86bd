"""Where the thinktap of a data folder listens. Its flags may differ from the settings, so it leaves a note there."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from proxy.private_files import privately

# The two ports of `serve`, and the one of `view`.
Listener = Literal["proxy", "serve", "view"]


@contextmanager
def noting_address(data_dir: Path, listener: Listener, url: str) -> Iterator[None]:
    path = data_dir / f"{listener}.url"
    # A full disk must not keep the proxy from starting.
    with suppress(OSError), open(path, "w", encoding="utf-8", opener=privately) as file:
        file.write(url)
    try:
        yield
    finally:
        with suppress(OSError):
            if noted_address(data_dir, listener) == url:
                path.unlink()


def noted_address(data_dir: Path, listener: Listener) -> str:
    """Empty if there is no note. A process that was killed leaves its own behind."""
    try:
        return (data_dir / f"{listener}.url").read_text("utf-8", "replace").strip()
    except OSError:
        return ""
