"""`thinktap eval claims`."""

from typing import Any

import click

from introspection.claims.probing import CAVEAT
from introspection.evaluation import claims
from introspection.evaluation.questions import Question
from introspection.evaluation.rows import read_rows
from proxy.records import Json, to_json
from thinktap.commands.lab.eval.common import Asking, asking_options

_TABLES = {
    "with_confidence": "The answers that have a confidence, with a consistency of 0.5 where there was no evidence:",
    "with_every_signal": "The answers that have all three signals:",
}


@click.command("claims")
@click.option("--samples", type=click.IntRange(1, 12), default=3, show_default=True, help="Blind answers a claim.")
@asking_options
def eval_claims(samples: int, **options: Any) -> None:
    """Ask the model, and see whether a claim check tells when it is right.

    QUESTIONS holds JSON lines with question and answers, a list of the accepted ones. The central claim of
    each reply is checked. An AUROC of 0.5 is chance, and 1 is perfect.
    """
    asking = Asking(**options)
    rows = asking.choose(read_rows(asking.questions, Question))
    result = asking.run(
        lambda recorder, progress: claims.evaluate(recorder, rows, asking.settings, samples, asking.parallel, progress)
    )
    if asking.as_json:
        click.echo(to_json(result))
        return
    click.echo("{right} of {questions} answers were right, and {checked} had a claim to check.".format(**result))
    click.echo("It took {calls} calls and {seconds} s.".format(**result))
    for key, title in _TABLES.items():
        click.echo(f"\n{title}")
        print_areas(result[key])
    click.echo(f"\n{CAVEAT}")


def print_areas(signals: Json) -> None:
    click.echo(f"{'Signal':<18} {'Answers':>7}  AUROC (95% interval)")
    for name, score in signals.items():
        area = "too few right or wrong answers to tell"
        if score["auroc"] is not None:
            area = "{:.2f} ({:.2f} to {:.2f})".format(score["auroc"], *score["interval"])
        click.echo(f"{name:<18} {score['right'] + score['wrong']:>7}  {area}")
