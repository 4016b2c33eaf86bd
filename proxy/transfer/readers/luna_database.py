"""Luna's thoughts.db. It is read from a copy, because SQLite writes beside a database that has a log, even to read."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from proxy.errors import UserError
from proxy.transfer.files import stamp_of
from proxy.transfer.readers.luna_rows import read_row
from proxy.transfer.readers.luna_tokens import add_tokens
from proxy.transfer.source import Format, Found, UnknownFormatError

_COPY_ATTEMPTS = 5


class LunaDatabase(Format):
    title = "Luna's thoughts.db"

    def fits(self) -> bool:
        return self.source.start.startswith(b"SQLite format 3\0")

    def turns(self) -> Iterator[Found]:
        with TemporaryDirectory() as folder, closing(sqlite3.connect(self._copy_into(Path(folder)))) as connection:
            connection.row_factory = sqlite3.Row
            try:
                yield from self._read(connection)
            except sqlite3.DatabaseError as error:
                raise UserError(f"the database cannot be read ({error})") from None

    def _read(self, connection: sqlite3.Connection) -> Iterator[Found]:
        if not {"id", "timestamp", "user_text"} <= _columns(connection, "thoughts"):
            raise UnknownFormatError("an SQLite database without Luna's table of thoughts")
        has_tokens = {"id", "data"} <= _columns(connection, "thought_tokens")
        for row in connection.execute("SELECT * FROM thoughts ORDER BY id"):
            with self.source.reporting(f"row {row['id']}"):
                turn = read_row(dict(row))
                query = "SELECT CAST(data AS BLOB) FROM thought_tokens WHERE id = ? AND data IS NOT NULL"
                for (packed,) in connection.execute(query, [row["id"]]) if has_tokens else ():
                    with self.source.reporting(f"row {row['id']}"):
                        add_tokens(turn, packed)
                yield Found(turn)

    def _copy_into(self, folder: Path) -> Path:
        path, copy = self.source.path.resolve(), folder / "thoughts.db"
        for _ in range(_COPY_ATTEMPTS):
            before = stamp_of(path)
            shutil.copyfile(path, copy)
            for side in ("-wal", "-journal"):
                Path(f"{copy}{side}").unlink(missing_ok=True)
                with suppress(FileNotFoundError):
                    shutil.copyfile(f"{path}{side}", f"{copy}{side}")
            if stamp_of(path) == before:
                return copy
        raise UserError("the database kept changing while it was copied; try again")


def _columns(connection: sqlite3.Connection, table: str) -> set[str]:
    return {name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", [table])}
