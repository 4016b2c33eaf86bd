"""A replay's result, as it looks in a terminal."""

from collections.abc import Callable, Iterator

from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from introspection.replay import pairs
from introspection.replay.result import Difference, Pair, Result
from introspection.replay.selecting import Preview
from proxy.records import Turn
from proxy.store.lab.jobs import JobRecord
from thinktap.output.parting_text import parting_lines
from thinktap.output.terminal import one_line, printable

_PAIRS_SHOWN = 5
_WIDTH = 240
_STYLES = {"better": "green", "worse": "red"}


def preview_lines(found: Preview) -> Iterator[str]:
    took = f"{found.seconds:.0f} s" if found.seconds < 120 else f"{found.seconds / 60:.0f} min"
    yield f"Turns to replay: {found.turns}. Requests to send: {found.rounds}. When they were recorded they took {took}."
    yield from (f"{each.words}." for each in found.left_out)


def result_lines(
    job: JobRecord, result: Result, left_out: list[pairs.LeftOut], load: Callable[[Pair], pairs.Pair]
) -> Iterator[RenderableType]:
    yield Text(printable(result.verdict), "bold")
    if job.status != "done":
        why = one_line(job.error or job.status, _WIDTH)
        yield Text(f"Not finished: {job.done} of {job.total or 0} requests were sent ({why}).", "yellow")
    yield Text(f"\nA, as recorded: {one_line(result.a_name, _WIDTH)}\nB, replayed: {one_line(result.b_name, _WIDTH)}\n")
    if result.differences:
        yield _table(result.differences)
        yield ""
    caveats = [f"{each.label}: {each.caveat}" for each in result.differences if each.caveat]
    noise = [result.noise.words] if result.noise else []
    votes = [result.tally.words] if result.tally.a + result.tally.b + result.tally.tie else []
    if notes := dict.fromkeys([*noise, *votes, *(f"{each.words}." for each in left_out), *result.notes, *caveats]):
        yield Text(printable("\n".join(notes)) + "\n")
    if result.parting:
        yield Text(printable("\n".join(parting_lines(result.parting))) + "\n")
    if result.most_different:
        yield Text("Where they differ most", "bold")
    for judged in result.most_different[:_PAIRS_SHOWN]:
        yield _pair(judged, load(judged))


def _table(differences: list[Difference]) -> Table:
    has_noise = any(each.noise_text for each in differences)
    figures = ["Turns", "A", "B", "Change", "95% interval", *(["Noise"] if has_noise else [])]
    columns = (Column(name, justify="right", overflow="fold") for name in figures)
    table = Table(Column(overflow="fold"), *columns, "", box=None, pad_edge=False)
    for each in differences:
        cells = [each.label, str(each.turns), each.a_text, each.b_text, each.change_text, each.interval_text]
        cells += [each.noise_text] if has_noise else []
        finding = each.finding or ""
        texts = [*(Text(printable(cell)) for cell in cells), Text(finding, _STYLES.get(finding, ""))]
        table.add_row(*texts, style="" if each.is_fair else "dim")
    return table


def _pair(judged: Pair, pair: pairs.Pair) -> Table:
    about = [f"round {pair.round + 1} of {pair.rounds}"] if pair.rounds > 1 else []
    about += ["A was rated good"] if judged.is_reference else []
    grid = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 1))
    grid.add_row("?", Text.assemble(one_line(judged.prompt, _WIDTH), (f" ({', '.join(about)})" * bool(about), "dim")))
    grid.add_row("A", _said(pair.a))
    grid.add_row("B", _said(pair.b))
    grid.add_row()
    return grid


def _said(turn: Turn) -> Text:
    round_ = turn.rounds[-1]
    calls = ", ".join(f"{call.name}({call.arguments})" for call in round_.tool_calls)
    said = calls or round_.answer.strip() or f"({round_.outcome}{f': {round_.error}' if round_.error else ''})"
    warnings = dict.fromkeys(flag.label for flag in turn.flags if flag.severity == "warning" and not flag.dismissed)
    return Text.assemble(one_line(said, _WIDTH), (printable(f" [{', '.join(warnings)}]") * bool(warnings), "yellow"))
