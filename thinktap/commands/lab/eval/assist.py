"""`thinktap eval assist`."""

from collections.abc import Callable
from typing import Any

import click

from introspection.evaluation.assist import score
from introspection.evaluation.assist_samples import MODES, gather, name_run
from introspection.evaluation.questions import Question
from introspection.evaluation.rows import read_rows
from proxy.errors import UserError
from proxy.recorder import Recorder
from proxy.records import Json, to_json
from thinktap.commands.lab.eval.common import Asking, asking_options

_ROW = "{:<17} {:>8}  {:<28} {:>5} {:>6} {:>12} {:>9} {:>6}"


@click.command("assist")
@click.option("--no-reflect", is_flag=True, help="Leave out reflection, which takes up to two more replies a question.")
@click.option("--mode", "modes", type=click.Choice(MODES), multiple=True, help="Try only this. Can be repeated.")
@click.option("--skip-low", is_flag=True, help="Save tokens: do not ask again after an answer of low risk.")
@asking_options
def eval_assist(no_reflect: bool, modes: tuple[str, ...], skip_low: bool, **options: Any) -> None:
    """Ask the model, and see what assist or reflection gains and costs.

    QUESTIONS holds JSON lines with question and answers, a list of the accepted ones. Half of them tune the
    vote's trigger, and the other half test it. Each reply is stored as a turn with the origin eval, so the
    same command resumes a run, or scores a finished one again without the model.
    """
    asking = Asking(**options)
    rows = read_rows(asking.questions, Question)
    # A repeated question would count twice, and could both tune and report.
    chosen = list({row.question: row for row in asking.choose(rows)}.values())
    if len(chosen) < 2:
        raise UserError("at least two different questions are needed: one to tune on, and one to report on")

    tried = [mode for mode in MODES if mode in (modes or MODES) and not (no_reflect and mode == "reflect")]

    async def work(recorder: Recorder, progress: Callable[[int, int], None]) -> Json:
        run = await name_run(recorder, rows, asking.settings)
        config = recorder.runtime.config_file.current().for_agent(run.agent)
        samples = await gather(recorder, run, chosen, asking.settings, asking.parallel, progress, tried, skip_low)
        return {"conversation": run.conversation, "skipped_low": skip_low} | score(samples, tried, config)

    result = asking.run(work)
    click.echo(to_json(result) if asking.as_json else "\n\n".join(_report(result)))


def _report(result: Json) -> list[str]:
    everything = result["all"]
    notes = []
    if everything["cut_off"]:
        notes.append(f"Plain answers that ran out of tokens, and so were not asked again: {everything['cut_off']}.")
    if result["skipped_low"]:
        notes.append('Answers of low risk were not asked again, so "always" means at medium or high risk.')
    if "rethink" in everything["policies"] and not result["rethinks_thought"]:
        notes.append("The model did not think, so a rethink was only one more sample.")
    return [
        _table(f"All {everything['questions']} questions, with {_trigger(result['configured'])}", everything),
        _table(f"The {result['reporting']['questions']} questions that were not used for tuning", result["reporting"]),
        "\n".join([*notes, _gain(everything), *([_advice(result)] if "vote" in everything["policies"] else [])]),
    ]


def _table(title: str, part: Json) -> str:
    heads = ("", "Accuracy", "Points gained (95% interval)", "Fixed", "Broken", "Extra tokens", "Re-asked", "AUROC")
    lines = [f"{title}. Plain answers took {part['plain_tokens']} tokens.", _ROW.format(*heads)]
    for name, tally in part["policies"].items():
        counts = (tally["fixed"], tally["broken"], tally["extra_tokens"], f"{tally['looked_at']:.0%}")
        area = "-" if tally["risk"]["auroc"] is None else f"{tally['risk']['auroc']:.2f}"
        lines.append(_ROW.format(name.replace("_", " "), f"{tally['accuracy']:.1%}", _points(tally), *counts, area))
    return "\n".join(lines)


def _gain(part: Json) -> str:
    gaining = [name.replace("_", " ") for name, tally in part["policies"].items() if _beats_chance(tally)]
    if gaining:
        return f"A gain beyond chance: {', '.join(gaining)}."
    return "No gain was shown: no policy beat the plain answer by more than chance."


def _advice(result: Json) -> str:
    if not result["recommended"]:
        return "No trigger is recommended: on the tuning questions, none gained for half of always-voting's tokens."
    tuned, always = (result["reporting"]["policies"][name] for name in ("recommended_vote", "always_vote"))
    return (
        f"The tuning questions recommend {_trigger(result['recommended'])} in [adaptive].\n"
        f"On the others, that gave {tuned['fixed'] - tuned['broken']:+} right answers for {tuned['extra_tokens']} "
        f"tokens, against always-voting's {always['fixed'] - always['broken']:+} for {always['extra_tokens']}."
        + ("" if _beats_chance(tuned) else " That shows no gain beyond chance.")
    )


def _beats_chance(tally: Json) -> bool:
    return bool(tally["interval"] and tally["interval"][0] > 0)


def _points(tally: Json) -> str:
    if not tally["interval"]:
        return "-"
    return "{:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * share for share in (tally["difference"], *tally["interval"])))


def _trigger(settings: Json) -> str:
    return f"rethink_below = {settings['rethink_below']:g} and max_share = {settings['max_share']:g}"
