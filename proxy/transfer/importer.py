"""Finds the format of each file, and reads what is new in it."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from proxy.errors import UserError
from proxy.transfer.files import Stamp, files_in, stamp_of
from proxy.transfer.source import Format, Source, UnknownFormatError, explain, is_half_written
from proxy.transfer.storing import Storer

# When following, a file's reader is kept for this long after its last change. After that the file is read anew.
_ACTIVE_S = 3600


class Importer:
    """`report` gets the file, the place in it, and the problem."""

    def __init__(
        self, storer: Storer, formats: Sequence[type[Format]], report: Callable[[Path, str, str], None], follow: bool
    ) -> None:
        self._storer, self._formats, self._report, self._follow = storer, formats, report, follow
        self._stamps: dict[Path, Stamp] = {}
        self._readers: dict[Path, Format] = {}
        self._companions: dict[Path, None] = {}
        self._recognised = False

    def read(self, path: Path) -> None:
        """Imports a file or a folder. Called again, it reads what has changed since."""
        if path.is_dir():
            self._read_folder(path)
            if not self._recognised and not self._follow:
                raise UnknownFormatError(f"it holds no file of a known format; {self._known()}")
        else:
            try:
                self._companions |= dict.fromkeys(self._read_file(path))
            except UnknownFormatError as error:
                raise UnknownFormatError(f"unknown format ({error}); {self._known()}") from None
            except OSError as error:
                if not (self._recognised and isinstance(error, FileNotFoundError)):  # it is being replaced
                    raise UserError(error.strerror) from None
            for companion in self._companions:
                if companion.is_dir():
                    self._read_folder(companion)
                elif companion.is_file():
                    self._try_file(companion)
        self._readers = {path: reader for path, reader in self._readers.items() if self._is_active(path)}

    def _read_folder(self, folder: Path) -> None:
        for path in files_in(folder, lambda error: self._problem(Path(error.filename), "", str(error.strerror), True)):
            self._try_file(path)

    def _try_file(self, path: Path) -> None:
        try:
            self._read_file(path)
        except UnknownFormatError:
            self._problem(path, "", "unknown format; passed over", False)
        except UserError as error:
            self._problem(path, "", str(error), True)
        except OSError as error:
            self._problem(path, "", str(error.strerror), True)

    def _read_file(self, path: Path) -> list[Path]:
        if (stamp := stamp_of(path)) == self._stamps.get(path):
            return []
        self._stamps[path] = stamp
        # Checked before it is opened: closing any handle on it would release this process's locks.
        if self._storer.is_stored_in(path):
            raise UnknownFormatError("it is the database that is being imported into")
        reader = self._readers.pop(path, None)
        if not (reader and reader.source.only_grew()) and not (reader := self._reader_for(path)):
            return []
        self._storer.store(reader.turns())
        self._recognised = True
        if self._follow and self._is_active(path):
            self._readers[path] = reader
        return reader.companions()

    def _reader_for(self, path: Path) -> Format | None:
        """None for a file that has no whole line yet."""

        def report(place: str, problem: str, lost: bool) -> None:
            if lost or not self._follow:
                self._problem(path, place, problem, lost)

        source = Source(path, report)
        for format_ in self._formats:
            if (reader := format_(source)).fits():
                return reader
        with path.open("rb") as file:
            first = next((line for line in file if line.strip()), b"")
        if not first:
            return None
        if is_half_written(first):
            report("line 1", "not written to its end, so it is left for the next import", False)
            return None
        try:
            first.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise UnknownFormatError(explain(error)) from None
        is_json = source.first_rows or source.document
        raise UnknownFormatError("JSON with other fields" if is_json else "not JSON objects, one on each line")

    def _is_active(self, path: Path) -> bool:
        return time.time() - max(changed for _, changed in self._stamps[path]) / 1e9 < _ACTIVE_S

    def _problem(self, path: Path, place: str, problem: str, lost: bool) -> None:
        self._storer.result.failed += lost
        self._report(path, place, problem)

    def _known(self) -> str:
        return "thinktap imports " + ", ".join(format_.title for format_ in self._formats)
