"""Short pieces of a turn, each on one line."""

from datetime import UTC

from proxy.analysis.highlight import highlight
from proxy.received import received
from proxy.records import Turn


def clipped(text: str, width: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 1] + "…"


def conclusion(turn: Turn) -> str:
    return turn.highlight or highlight(turn.rounds)


def heading(turn: Turn) -> str:
    status = "" if turn.status == "complete" else turn.status.replace("_", " ")
    facts = [f"{turn.started_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC", clipped(turn.agent, 40), status]
    facts.append(f"receipt {turn.receipt}" if turn.receipt else "")
    return f"Turn {clipped(turn.id, 80)} ({', '.join(filter(None, facts))})"


def warnings(turn: Turn) -> list[str]:
    return list(dict.fromkeys(flag.code for flag in turn.flags if flag.severity == "warning" and not flag.dismissed))


def first_of(items: list[str], most: int, between: str = "; ") -> str:
    return between.join(items[:most] + ([f"and {len(items) - most} more"] if len(items) > most else []))


def answered(turn: Turn, length: int) -> str:
    """What the client got. A correction comes last, so a changed reply keeps its end as well as its start."""
    got = received(turn)
    text = " ".join(got.text.split())
    if got.differs and len(text) > length:
        text = f"{clipped(text, length // 4)} {text[-(length * 3 // 4 - 1) :]}"
    else:
        text = clipped(text, length)
    return f"{text} ({clipped(got.shortfall, 160)})".lstrip() if got.shortfall else text
