"""The tools that `tools.builtin` can name. Their schemas are short, since every prompt pays for them."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from introspection.mcp_server import introspect
from proxy.errors import UserError
from proxy.records import Json, Turn
from proxy.store.pool import Readers
from proxy.tools.own_tool import OwnTool, ToolFailedError
from proxy.wire.dialects.base import Tool

_ZONE = "Such as Europe/Paris. Default: local."


def builtin_tools(readers: Readers) -> list[OwnTool]:
    async def measure(arguments: Json, turn: Turn) -> str:
        try:
            return await readers.run(introspect, _text(arguments, "turn_id"), turn.agent, turn.conversation)
        except UserError as error:
            raise ToolFailedError(str(error)) from None
        except sqlite3.OperationalError as error:
            raise ToolFailedError(f"the database cannot be used just now: {error}") from None

    measured = "How sure you were of an answer, as measured."
    now, until = "The date and time now.", "How long it is until or since a date or time."
    when = "2030-01-31, 2030-01-31T14:30 or 14:30"
    return [
        OwnTool(Tool("introspect", measured, _schema(turn_id="Default: your last answer.")), measure),
        _clock_tool(Tool("get_datetime", now, _schema(timezone=_ZONE)), get_datetime),
        _clock_tool(Tool("time_until", until, _schema(when=when, timezone=_ZONE) | {"required": ["when"]}), time_until),
    ]


def get_datetime(arguments: Json, now: datetime) -> str:
    return _spelled(now.astimezone(_zone(arguments)))


def time_until(arguments: Json, now: datetime) -> str:
    zone, typed = _zone(arguments), _text(arguments, "when")
    try:
        then = _moment(typed, now, zone)
        # Between two times of one zone, Python would count by the wall clock and miss a change to summer time.
        gap = then.astimezone(UTC) - now.astimezone(UTC)
        days = (then.astimezone(zone).date() - now.astimezone(zone).date()).days
    except (ValueError, OverflowError, OSError):
        raise ToolFailedError(f"when must be like 2030-01-31, 2030-01-31T14:30 or 14:30, not {typed[:80]!r}") from None
    calendar = f" By the calendar that is {_counted(abs(days), 'day')}." if days else ""
    return f"{_spelled(then)} {'was' if gap < timedelta() else 'is'} {_span(gap)}.{calendar}"


def _moment(typed: str, now: datetime, zone: tzinfo | None) -> datetime:
    """A time alone means the next time that the clock shows it."""
    if ":" in typed[:3]:
        clock = time.fromisoformat(typed if typed[2:3] == ":" else f"0{typed}")
        today = now.astimezone(clock.tzinfo or zone).date()
        wall = datetime.combine(today, clock)
        if _placed(wall, zone).timestamp() < now.timestamp():
            wall += timedelta(days=1)
    else:
        wall = datetime.fromisoformat(typed)
    then = _placed(wall, zone)
    if ":" in typed and then.replace(tzinfo=None) != wall.replace(tzinfo=None):
        raise ToolFailedError(f"{wall:%Y-%m-%d %H:%M} does not exist there, because the clocks go forward")
    return then


def _placed(wall: datetime, zone: tzinfo | None) -> datetime:
    return wall if wall.tzinfo else wall.replace(tzinfo=zone).astimezone(UTC).astimezone(zone)


def _span(gap: timedelta) -> str:
    minutes, seconds = divmod(round(abs(gap.total_seconds())), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [_counted(n, unit) for n, unit in ((days, "day"), (hours, "hour"), (minutes, "minute")) if n]
    words = ", ".join(parts) or _counted(seconds, "second")
    return f"{words} ago" if gap < timedelta() else f"in {words}"


def _counted(number: int, unit: str) -> str:
    return f"{number} {unit}{'' if number == 1 else 's'}"


def _spelled(moment: datetime) -> str:
    return f"{moment:%A} {moment.isoformat(timespec='seconds')} ({moment.tzname()})"


def _zone(arguments: Json) -> tzinfo | None:
    """None is this computer's."""
    name = _text(arguments, "timezone")
    if name.lower() in ("", "local"):
        return None
    if name.lower() in ("utc", "z"):
        return UTC
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo(name)
    raise ToolFailedError(f"there is no time zone {name[:80]!r}; give a name such as Europe/Paris or UTC")


def _text(arguments: Json, name: str) -> str:
    if not isinstance(value := arguments.get(name), str | None):
        raise ToolFailedError(f"{name} must be text")
    return (value or "").strip()


def _clock_tool(tool: Tool, answer: Callable[[Json, datetime], str]) -> OwnTool:
    async def run(arguments: Json, turn: Turn) -> str:
        return answer(arguments, datetime.now(UTC))

    return OwnTool(tool, run)


def _schema(**descriptions: str) -> Json:
    properties = {name: {"type": "string", "description": text} for name, text in descriptions.items()}
    return {"type": "object", "properties": properties}
