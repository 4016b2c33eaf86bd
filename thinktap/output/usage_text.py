"""Where the time went, for a terminal."""

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from proxy.records import Json
from proxy.store.read.usage.wording import duration
from thinktap.output.terminal import one_line

_BAR, _MOST_CAUSES = 24, 10
# Advice on less than this is only noise.
_TRIFLE_S = 0.1


def print_usage(report: Json) -> None:
    console = Console()
    console.print(Text(one_line(report["summary"], 1000), "bold"), soft_wrap=True)
    for top in report["causes"][:1]:
        for name, line in (("was", top["was"]), ("now" if top["was"] else "line", top["line"])):
            if line:
                console.print(Text(f"  {name}: {one_line(line, 300)}"), soft_wrap=True)
        console.print(Text(one_line(top["fix"], 1000)), soft_wrap=True)
    for table in (_split(report), _causes(report["causes"]), _groups(report)):
        if table.row_count:
            console.print("", table)


def _table(*heads: str, left: tuple[int, ...] = (0,)) -> Table:
    columns = (Column(head, justify="left" if n in left else "right", overflow="fold") for n, head in enumerate(heads))
    return Table(*columns, box=None, pad_edge=False, collapse_padding=True)


def _split(report: Json) -> Table:
    table = _table("Where the time went", "Time", "Share", "", left=(0, 3))
    parts = [part for part in report["parts"] if report[part["name"]] >= 0.005]
    for part in parts:
        seconds = report[part["name"]]
        share = seconds / report["total_s"]
        label = part["label"] + (" (inferred)" if part["inferred"] else "")
        table.add_row(label, duration(seconds), f"{share:.0%}", "█" * round(share * _BAR))
    return table


def _causes(causes: list[Json]) -> Table:
    table = _table("Avoidable", "Requests", "Cause", left=(2,))
    for cause in causes[:1] + [each for each in causes[1:_MOST_CAUSES] if each["seconds"] >= _TRIFLE_S]:
        text = Text(one_line(cause["text"], 300))
        if cause["fix"] and cause is not causes[0]:
            text.append(f"\n{one_line(cause['fix'], 1000)}", "dim")
        table.add_row("~" * cause["estimated"] + duration(cause["seconds"]), f"{cause['requests']:,}", text)
    return table


def _groups(report: Json) -> Table:
    heads = ("Requests", "Tokens\nin", "Cached", "Tokens\nout", "Read\ntok/s", "Wrote\ntok/s", "Time", "Avoidable")
    table, groups = _table(report["by"].capitalize(), *heads), report["groups"]
    total: Json = report | {"key": "all"}
    for group in [*groups, total] if len(groups) > 1 else groups:
        table.add_row(
            Text(one_line(group["key"] or "(none)", 40)),
            f"{group['requests']:,}",
            f"{group['prompt_tokens']:,}",
            _known(group["cache_hit_rate"], ".0%"),
            f"{group['completion_tokens']:,}",
            _known(group["prompt_tokens_per_s"], ",.0f"),
            _known(group["completion_tokens_per_s"], ",.1f"),
            duration(group["total_s"]),
            duration(group["avoidable_s"]),
        )
    return table


def _known(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
