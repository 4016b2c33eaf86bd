"""The folder of downloads, in which an entry is either complete or absent."""

import shutil
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from proxy.errors import UserError

Say = Callable[[str], None]


def cache_folder() -> Path:
    return user_cache_path("thinktap")


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """The cache's folder `name`. If it is missing, `fill` writes a draft, which is then renamed."""
    entry = cache_folder() / name
    try:
        if not entry.exists():
            _create(entry, fill)
    except OSError as error:
        raise UserError(f"cannot write {entry}: {error.strerror or first_sentence(error)}") from None
    return entry


def first_sentence(error: Exception) -> str:
    """Download libraries explain themselves in paragraphs."""
    return str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".") or type(error).__name__


def _create(entry: Path, fill: Callable[[Path], None]) -> None:
    from filelock import FileLock

    entry.parent.mkdir(parents=True, exist_ok=True)
    draft = entry.with_name(f"{entry.name}.partial")
    with FileLock(entry.with_name(f"{entry.name}.lock")):
        if entry.exists():  # Another process made it while we waited.
            return
        shutil.rmtree(draft, ignore_errors=True)  # A killed run leaves its draft.
        draft.mkdir()
        try:
            fill(draft)
            draft.rename(entry)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
