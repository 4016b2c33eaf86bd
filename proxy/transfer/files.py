"""Which files of a folder are looked at, and whether one has changed."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

_SUFFIXES = (".jsonl", ".ndjson", ".json", ".db", ".sqlite", ".sqlite3")
Stamp = tuple[tuple[int, int], ...]


def files_in(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, onerror=on_error):
        folders.sort()
        # Antigravity's full transcript goes before its shortened one.
        paths = (Path(parent, name) for name in sorted(names, key=lambda name: ("_full." not in name, name)))
        yield from (path for path in paths if path.suffix.lower() in _SUFFIXES and path.is_file())


def stamp_of(path: Path) -> Stamp:
    """A database's new rows may be in its log alone."""
    stats = [path.stat()]
    with suppress(OSError):
        stats.append(Path(f"{path.resolve()}-wal").stat())
    return tuple((stat.st_size, stat.st_mtime_ns) for stat in stats)
