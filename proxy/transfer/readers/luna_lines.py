"""Luna's JSON lines: the rows of her database, without tokens."""

from collections.abc import Iterator

from proxy.transfer.readers.luna_rows import read_row
from proxy.transfer.source import Format, Found


class LunaLines(Format):
    title = "Luna's JSON lines"

    def fits(self) -> bool:
        rows = self.source.first_rows
        return any({"timestamp", "user_text"} <= row.keys() and "started_at" not in row for row in rows)

    def turns(self) -> Iterator[Found]:
        return self.source.each_row(lambda row: [Found(read_row(row))])
