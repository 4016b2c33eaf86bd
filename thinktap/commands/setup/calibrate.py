"""`thinktap calibrate`."""

from dataclasses import asdict
from typing import Any

import click

from introspection.evaluation.calibration import Calibration, Judged, ask_all, calibrate
from introspection.evaluation.questions import Question
from introspection.evaluation.risk_fit import FEWEST_OF_EACH
from introspection.evaluation.rows import read_rows
from proxy.config.loader import ConfigFile
from proxy.config.writer import write_setting
from proxy.records import Json, to_json
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import each_turn
from thinktap.commands.filter_options import open_store
from thinktap.commands.lab.eval.common import QUESTION_FILE, Asking, how_to_ask
from thinktap.commands.options import open_config
from thinktap.output.terminal import one_line

_EVIDENCE = {"both": "thinking and probabilities", "probabilities": "probabilities alone", "thinking": "thinking alone"}
_PLOT_WIDTH = 40


@click.command("calibrate")
@click.argument("questions", type=QUESTION_FILE, required=False)
@click.option("--dry-run", is_flag=True, help="Report, and leave the settings as they are.")
@how_to_ask
def calibrate_(dry_run: bool, **options: Any) -> None:
    """Fit the risk to your model.

    QUESTIONS holds JSON lines with question and answers, a list of the accepted ones. Without it, no model
    is asked: the turns that you marked good count as right, and those marked bad as wrong.

    The new weights go into the settings file, unless the shipped ones do better on held-out replies.
    """
    asking = Asking(**options)
    config_file = open_config(asking.config_path)
    config = config_file.current()
    if options["questions"]:
        results = calibrate(_asked(asking), config)
    else:
        with open_store(asking.data_dir) as db:
            filters = (TurnFilter(rating=rating, origin="all", model=asking.model) for rating in ("good", "bad"))
            turns = (turn for wanted in filters for turn in each_turn(db, wanted))
            results = calibrate(((turn, turn.rating == "bad") for turn in turns), config)
    if asking.as_json:
        click.echo(to_json([_as_json(result, saved=result.is_better and not dry_run) for result in results]))
    else:
        click.echo("\n\n".join(map(_described, results)))
    if not dry_run and any(result.is_better for result in results):
        _save(config_file, results)
        if not asking.as_json:
            click.echo(f"\nSaved in {config_file.path}. Run `thinktap review` to judge stored turns again.")


def _asked(asking: Asking) -> list[Judged]:
    rows = asking.choose(read_rows(asking.questions, Question))
    return asking.run(lambda recorder, progress: ask_all(recorder, rows, asking.settings, asking.parallel, progress))


def _save(config_file: ConfigFile, results: list[Calibration]) -> None:
    new = [result.weights for result in results if result.is_better and result.weights]
    kept = {(each.model, each.evidence): each for each in (*config_file.current().review.risk_weights, *new)}
    write_setting(config_file, "review.risk_weights", [each.model_dump() for each in kept.values()])


def _as_json(result: Calibration, saved: bool) -> Json:
    return asdict(result) | {"weights": result.weights and result.weights.model_dump(), "saved": saved}


def _described(result: Calibration) -> str:
    right, wrong = result.shipped["right"], result.shipped["wrong"]
    lines = [
        f"{one_line(result.model, 80)}, with {_EVIDENCE[result.evidence]}: {right} right and {wrong} wrong answers",
        "",
        f"{'':<18}{'AUROC (95% interval)':<22}{'Wrong, warned':<15}{'Right, warned':<15}Brier score",
        _scores("Shipped weights", result.shipped),
    ]
    if not result.held_out:
        return "\n".join([*lines, "", f"Too few to fit: that takes {FEWEST_OF_EACH} right and {FEWEST_OF_EACH} wrong."])
    lines += [_scores("Fitted, held out", result.held_out), "", *_plot(result.held_out["reliability"])]
    return "\n".join(
        lines if result.is_better else [*lines, "", "The shipped weights do better, so these are not kept."]
    )


def _scores(title: str, scores: Json) -> str:
    area = "-" if scores["auroc"] is None else "{:.2f} ({:.2f} to {:.2f})".format(scores["auroc"], *scores["interval"])
    warned = (f"{scores[f'warned_{kind}']} of {scores[kind]}" for kind in ("wrong", "right"))
    return f"{title:<18}{area:<22}{''.join(each.ljust(15) for each in warned)}{scores['brier']:.3f}"


def _plot(bands: list[Json]) -> list[str]:
    lines = [f"{'Risk':<10}{'Replies':>7}  # is the share that was wrong, and | the share that was predicted"]
    for band in bands:
        bar = list(("#" * round(band["wrong"] * _PLOT_WIDTH)).ljust(_PLOT_WIDTH + 1, "."))
        bar[round(band["risk"] * _PLOT_WIDTH)] = "|"
        span = f"{band['from'] * 100:.0f}-{band['to']:.0%}"
        lines.append(f"{span:<10}{band['replies']:>7}  {''.join(bar)} {band['wrong']:>4.0%}")
    return lines
