"""Which turns count as recent: those of today and of the last day of use before it, so that Monday still has Friday."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from math import ceil

from sqlite_utils import Database

from proxy.analysis.checks.registry import flag_bits
from proxy.store.read.filters import Selection, TurnFilter
from proxy.store.write.turns import seq_at

_DAY_MS, _MOST_DAYS = 86_400_000, 7


class Period:
    def __init__(self, db: Database, midnight: datetime) -> None:
        last = latest_seq(db, TurnFilter(since=midnight - timedelta(days=_MOST_DAYS), until=midnight))
        self.since = midnight - timedelta(days=1 if last is None else ceil((seq_at(midnight) - last) / _DAY_MS))
        # A turn from days ahead has a wrong date, and would never go away.
        self.turns = TurnFilter(since=self.since, until=datetime.now(UTC) + timedelta(days=1)).select()

    def warned(self, codes: Iterable[str]) -> Selection:
        """Those with a warning of one of these codes, that nobody has rated."""
        found = self.among("turns INDEXED BY turns_by_worth", f"warnings > 0 AND warnings & {flag_bits(codes)}")
        return found._replace(sql=f"{found.sql} AND t.rating IS NULL")

    def among(self, table: str, condition: str) -> Selection:
        """For a condition that an index answers, so that the other turns are never read."""
        rows = f"SELECT seq FROM {table} WHERE {condition} AND seq >= {seq_at(self.since)}"
        return self.turns._replace(sql=f"{self.turns.sql} AND t.seq IN ({rows})")


def latest_seq(db: Database, wanted: TurnFilter) -> int | None:
    sql, values, _ = wanted.select()
    return next((seq for (seq,) in db.execute(f"SELECT t.seq {sql} ORDER BY 1 DESC LIMIT 1", values).fetchall()), None)
