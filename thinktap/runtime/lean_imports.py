"""Imports libraries without the parts that they load unasked, which would take a third of the time to start."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


@contextmanager
def lean_imports() -> Iterator[None]:
    """For the imports of a command that serves. Call it before any other thread runs."""
    # Modules make many objects and next to no garbage.
    gc.disable()
    try:
        with _missing("numpy", "pandas"):  # only to learn their column types
            import_module("sqlite_utils")
        with _missing("httpx._main"):  # its command line, with rich and pygments
            import_module("httpx")
        # aiohttp loads the system's certificates twice, into defaults that `http_client.py` does not use.
        with _variable("SSL_CERT_FILE", os.devnull):
            import_module("aiohttp")
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _missing(*names: str) -> Iterator[None]:
    """Importing these fails within the block, and works again after it."""
    hidden = dict.fromkeys(name for name in names if name not in sys.modules)
    sys.modules.update(hidden)  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


@contextmanager
def _variable(name: str, value: str) -> Iterator[None]:
    before, os.environ[name] = os.environ.get(name), value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before
