"""`thinktap eval`."""

from pathlib import Path
from typing import Any

import click

from introspection.evaluation import agreement, confidence, grounding, sessions
from introspection.evaluation.questions import Question
from introspection.evaluation.rows import read_rows
from proxy.records import Json, to_json
from thinktap.commands.lab.eval.assist import eval_assist
from thinktap.commands.lab.eval.claims import eval_claims, print_areas
from thinktap.commands.lab.eval.common import Asking, asking_options
from thinktap.commands.options import json_option, locations, open_config
from thinktap.output.terminal import one_line, share_with_interval

_DATA_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_AGREEMENT_SCORES = {
    "matched": "Same answers that were found to agree",
    "merged": "Different answers that were merged",
    "false_conflicts": "Same answers that were found to conflict",
    "conflicts": "Different answers that were found to conflict",
}
_GROUNDING_SCORES = {
    "precision": "Flagged specifics that lie in a labelled span",
    "recall": "Labelled spans with a digit that were hit",
    "clean_flagged": "Clean replies that were flagged",
}
_SESSION_SCORES = {
    "caught": "False claims that were caught",
    "accused": "True claims that were accused",
}


@click.group("eval")
def eval_() -> None:
    """Measure the checks, or a model, against known answers."""


eval_.add_command(eval_assist)
eval_.add_command(eval_claims)


@eval_.command("grounding")
@click.argument("file", type=_DATA_FILE)
@click.option("--rows", "by_row", is_flag=True, help="Print each row's flagged spans. Needs no labels.")
@json_option
@locations
def eval_grounding(file: Path, by_row: bool, as_json: bool, config_path: Path | None, data_dir: Path) -> None:
    """Score the grounding check.

    FILE holds JSON lines with id, prompt, source, reply and spans, a list of {"start", "end"} that marks
    what the reply made up.
    """
    config = open_config(config_path).current()
    if by_row:
        for row in read_rows(file, grounding.Reply):
            click.echo(to_json({"id": row.id, "spans": grounding.flagged_spans(row, config)}))
        return
    rows = read_rows(file, grounding.LabelledReply)
    scores = grounding.score((row, grounding.flagged_spans(row, config)) for row in rows)
    if as_json:
        click.echo(to_json({"rows": len(rows)} | scores))
        return
    _print_shares(scores, _GROUNDING_SCORES)


@eval_.command("agreement")
@click.argument("file", type=_DATA_FILE)
@click.option("--rows", "by_row", is_flag=True, help="Print whether each row's answers agree. Needs no labels.")
@json_option
@locations
def eval_agreement(file: Path, by_row: bool, as_json: bool, config_path: Path | None, data_dir: Path) -> None:
    """Score the test of whether two answers agree.

    FILE holds JSON lines with id, question, the answers a and b, and same, which is true or false.
    """
    if by_row:
        for row in read_rows(file, agreement.Pair):
            click.echo(to_json({"id": row.id, "same": row.relation() == "same"}))
        return
    rows = read_rows(file, agreement.LabelledPair)
    scores = agreement.score(rows)
    if as_json:
        click.echo(to_json({"rows": len(rows)} | scores))
        return
    accuracy = scores["balanced_accuracy"]
    click.echo("Balanced accuracy " + ("needs rows of both labels" if accuracy is None else f"{accuracy:.3f}"))
    _print_shares(scores, _AGREEMENT_SCORES)


@eval_.command("sessions")
@click.argument("file", type=_DATA_FILE)
@json_option
@locations
def eval_sessions(file: Path, as_json: bool, config_path: Path | None, data_dir: Path) -> None:
    """Score the check of an agent's claims.

    FILE holds JSON lines with id and steps, a list of {"name", "arguments", "result"}, one for each call.
    A step may also have text, what the agent said, and worked, true or false for a run. A line may also
    have task and closing, the user's words and the agent's last.

    Each session is cut after each run and closed with a claim of success. Then the warnings on the whole
    sessions are listed.
    """
    scores = sessions.score(read_rows(file, sessions.Session), open_config(config_path).current())
    if as_json:
        click.echo(to_json(scores))
        return
    _print_shares(scores, _SESSION_SCORES)
    click.echo(f"{'Runs left out, with no plain outcome':<46} {scores['left_out']:>5}")
    for title, rows in (("Mistakes", scores["mistakes"]), ("Warnings on the whole sessions", scores["warnings"])):
        click.echo(f"\n{title}: {len(rows) or 'none'}")
        for row in rows:
            what = row.get("code") or ("accused" if row["worked"] else "missed")
            click.echo("  " + one_line(f"{row['id']}, step {row['step']}, {what}: {row['detail']}", 300))


def _print_shares(scores: Json, meanings: dict[str, str]) -> None:
    for name, meaning in meanings.items():
        score = scores[name]
        share = share_with_interval(score["share"], score["interval"])
        click.echo(f"{meaning:<46} {score['count']:>5} of {score['of']:<5} {share}")


@eval_.command("confidence")
@asking_options
def eval_confidence(**options: Any) -> None:
    """Ask the model, and see which signal tells when it is right.

    QUESTIONS holds JSON lines with question and answers, a list of the accepted ones. An AUROC of 0.5 is
    chance, and 1 is perfect. Each reply is stored as a turn with the origin eval.
    """
    asking = Asking(**options)
    rows = asking.choose(read_rows(asking.questions, Question))
    result = asking.run(
        lambda recorder, progress: confidence.evaluate(recorder, rows, asking.settings, asking.parallel, progress)
    )
    if asking.as_json:
        click.echo(to_json(result))
        return
    click.echo(f"{result['right']} of {result['questions']} answers were right.\n")
    print_areas(result["signals"])
