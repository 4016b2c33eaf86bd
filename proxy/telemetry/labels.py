"""Limits on the values of a metric's labels."""

_MOST_VALUES = 20
_LONGEST_VALUE = 100


class BoundedLabel:
    """Clients choose model and agent names, and must not be able to make series without end."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def __call__(self, value: str) -> str:
        value = value[:_LONGEST_VALUE] or "unknown"
        if len(self._seen) < _MOST_VALUES:
            self._seen.add(value)
        return value if value in self._seen else "other"
