"""What an agent did, as it looks in a terminal."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from rich.text import Text

from proxy.analysis.agent.summary.build import Summary
from proxy.analysis.agent.summary.files import File
from proxy.records import StepOutcome
from thinktap.output.terminal import one_line, printable

_MARKS = {"worked": ("✓", "green"), "failed": ("✗", "red"), "unknown": ("·", "dim")}
_DIFF_STYLES = {"+": "green", "-": "red"}
_WIDE, _MOST_DIFF_LINES, _MOST_NUMBERS = 400, 40, 4


def session_lines(summary: Summary) -> Iterator[Text]:
    turns = summary.turns
    title = f"Turn {turns[0].id}" if len(turns) == 1 else f"{len(turns)} turns"
    facts = [f"{turns[0].started_at.astimezone():%Y-%m-%d %H:%M:%S}", summary.agent, summary.model, summary.folder]
    if summary.conversation and (len(turns) > 1 or summary.conversation != turns[0].id):
        title += f" of conversation {summary.conversation}"
    yield Text.assemble((one_line(title, _WIDE), "bold"), "  ", one_line(" · ".join(filter(None, facts)), _WIDE))
    yield from _section("Task", [Text(one_line(summary.task, 2 * _WIDE) or "(no text)")])
    if (last := turns[-1].task) and last != summary.task:  # the closing words answer this one
        yield from _section("Last request", [Text(one_line(last, 2 * _WIDE))])
    yield from _section("What happened", [Text(printable(summary.headline)), *_findings(summary)])
    test = summary.last_test
    ran = _entry(test.outcome, test.command, test.result, [test.step]) if test else Text("None is among these steps.")
    yield from _section("Last test run", [ran])
    yield from _section("It said at the end", [Text(printable(f"“{summary.closing}”"))] if summary.closing else [])
    yield from _section("Files", (line for file in summary.files for line in _file(file)))
    yield from _section("Commands", (_entry(c.outcome, c.command, c.result, c.steps) for c in summary.commands))
    added = (_entry(each.outcome, each.name, each.how, [each.step]) for each in summary.dependencies)
    yield from _section("Dependencies added", added)
    troubles = (
        _entry(each.outcome, each.step, "; ".join(filter(None, [each.result, each.remark])), each.steps)
        for each in summary.troubles
    )
    yield from _section("Failed or repeated", troubles)
    compactions = (each.text + f" (before step {each.step})" * bool(each.step) for each in summary.context.compactions)
    yield from _section("Time, tokens and context", map(Text, [summary.cost.text, summary.context.text, *compactions]))
    yield from _section("Steps", _steps(summary))


def _section(title: str, lines: Iterable[Text]) -> Iterator[Text]:
    for index, line in enumerate(lines):
        if not index:
            yield Text("\n").append(title, "bold")
        yield Text("  ") + line


def _findings(summary: Summary) -> Iterator[Text]:
    for finding in summary.findings:
        label = (f"[{one_line(finding.code, 40)}] ", "red" if finding.severity == "warning" else "dim")
        yield Text.assemble(label, one_line(finding.detail, _WIDE))
        if finding.evidence and finding.evidence.rstrip(".") not in finding.detail:
            yield Text(f"  “{one_line(finding.evidence, _WIDE)}”", "dim")


def _entry(outcome: StepOutcome, what: str, detail: str, steps: list[int]) -> Text:
    line = Text.assemble(_MARKS[outcome], " ", one_line(what, 200), detail and f" → {one_line(detail, 200)}")
    return line.append(f"  ({_where(steps)})" if steps else "", "dim")


def _where(steps: list[int]) -> str:
    shown = [*steps[: _MOST_NUMBERS - 1], "…", steps[-1]] if len(steps) > _MOST_NUMBERS else [*steps]
    return f"step{'s' * (len(steps) > 1)} {', '.join(map(str, shown))}"


def _file(file: File) -> Iterator[Text]:
    counts = f"+{file.added} −{file.removed}" if file.added or file.removed else ""
    yield _entry(file.outcome, file.path, ", ".join(filter(None, [counts, file.remark])), [])
    for edit in file.edits:
        yield Text("  " + one_line(", ".join(filter(None, [_where(edit.steps), edit.remark])), _WIDE), "dim")
        for line in edit.diff[:_MOST_DIFF_LINES]:
            yield Text(f"    {printable(line)}", "dim" if edit.outcome == "failed" else _DIFF_STYLES.get(line[0], ""))
        if more := edit.more_lines + len(edit.diff[_MOST_DIFF_LINES:]):
            yield Text(f"    … and {more:,} more", "dim")


def _steps(summary: Summary) -> Iterator[Text]:
    by_turn = {turn: list(steps) for turn, steps in groupby(summary.steps, lambda step: step.turn)}
    compacted = {each.step: each.text for each in summary.context.compactions}
    for turn in summary.turns:
        if len(summary.turns) > 1:
            yield Text(one_line(f"Turn {turn.id}: {turn.task}", 160), "blue")
        for step in by_turn.get(turn.id, ()):
            if step.number in compacted:
                yield Text(compacted[step.number], "yellow")
            yield Text.assemble((f"{step.number:>3} ", "dim"), _MARKS[step.outcome], " ", one_line(step.line, _WIDE))
