"""Short pieces of a turn, each on one line."""

from datetime import UTC

from proxy.analysis.agent.summary.build import Summary
from proxy.analysis.text.wording import clipped
from proxy.analysis.thinking.highlight import highlight
from proxy.received import received
from proxy.records import Turn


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


def work_lines(summary: Summary, most: int) -> list[str]:
    """What an agent did, for a reader with little room. Each list names `most` items."""
    test = summary.last_test
    lists = {
        "Last test run": [f"{clipped(test.command, 80)}: {test.result}"] if test else [],
        "It said at the end": [f"“{summary.closing}”"] if summary.closing else [],
        "Warnings": [f"{each.code}: {each.detail}" for each in summary.findings if each.severity == "warning"],
        "Files": [f"{file.path} ({file.remark or f'+{file.added} -{file.removed}'})" for file in summary.files],
        "Commands": [f"{clipped(each.command, 80)} ({each.outcome})" for each in summary.commands],
        "Dependencies added": [f"{each.name} ({each.how})" for each in summary.dependencies],
        "Failed or repeated": [
            f"{clipped(each.step, 80)} ({'; '.join(filter(None, [each.remark, each.result]))})"
            for each in summary.troubles
        ],
    }
    named = (
        f"{title}: {first_of([clipped(item, 240) for item in items], most)}" for title, items in lists.items() if items
    )
    return [summary.headline, *named]
