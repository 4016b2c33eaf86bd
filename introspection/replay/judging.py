"""A replay's result, worked out from its stored pairs whenever it is asked for."""

from collections.abc import Iterator, Sequence

from sqlite_utils import Database

from introspection.replay.pairs import Pair, each_pair
from introspection.replay.params import ReplayParams
from introspection.replay.rescoring.total import parting_of
from introspection.replay.result import Difference, Noise, Outcome, Result, Tally
from introspection.replay.verdict import wording
from introspection.replay.verdict.differences import differences
from introspection.replay.verdict.measures import MEASURES
from introspection.replay.verdict.paired import FEWEST_TURNS
from introspection.replay.verdict.tally import tally
from introspection.replay.verdict.totals import Totals, is_same_model
from proxy.errors import UserError
from proxy.records import Turn
from proxy.store.lab.jobs import find_job
from proxy.store.lab.pairs import pair_rows
from proxy.store.lab.unchanged import replay_of, unchanged_jobs
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import load_turn

# Filters that do not depend on how the recorded reply went. Any other picks turns on which A was lucky or unlucky.
_BLIND_FILTERS = {"model", "agent", "conversation", "label", "parent_id", "prompt_hash", "kind", "origin", "status"}
_BLIND_FILTERS |= {"since", "until", "day", "measured"}


def replay_result(db: Database, job_id: str, *, with_pairs: bool = False) -> Result:
    job = find_job(db, job_id, "replay")
    if job.kind != "replay":
        raise UserError(f"the job {job.id} is of the kind {job.kind}, not replay")
    params = ReplayParams.model_validate(job.params)
    # A replay with no change needs another only as a baseline.
    is_wanted = not params.is_unchanged or is_picked(params.filter)
    own_job, noise, noise_rows = (is_wanted and _own_noise(db, job.id)) or (None, None, [])
    totals = Totals(_with_own_replays(db, job.id, own_job), keep_pairs=with_pairs)
    result = judge(job.id, params, totals, job_tally(db, job.id), noise, noise_rows)
    result.parting = parting_of(pair_rows(db, job.id))
    return result


def job_tally(db: Database, job_id: str) -> Tally:
    return tally(pair_rows(db, job_id))


def judge(
    job_id: str,
    params: ReplayParams,
    totals: Totals,
    votes: Tally,
    noise: Noise | None = None,
    noise_rows: Sequence[Difference] = (),
) -> Result:
    turns, picked, change = totals.against_record.turns, is_picked(params.filter), params.change
    has_baseline = picked and totals.against_replay.turns >= FEWEST_TURNS
    figures = totals.against_replay if has_baseline else totals.against_record
    testable = turns >= FEWEST_TURNS and (has_baseline or not picked)
    rows = differences(figures, noise_rows, testable=testable)
    if params.is_unchanged and not totals.is_other_model:
        for row in rows:
            if row.finding and MEASURES[row.name].is_time:
                row.finding, row.caveat = None, f"{wording.MACHINE} {row.caveat}".strip()
    outcome = _outcome(rows) if testable else "untested"
    notes = [wording.picked(is_unchanged=params.is_unchanged)] if picked and turns and not has_baseline else []
    notes += wording.notes(totals, figures, rows, is_unchanged=params.is_unchanged)
    settings = change.model_copy(update={"model": None, "upstream": None})
    b_names = [*totals.b_names, *([settings.words] if settings.given else [])]
    return Result(
        job=job_id,
        a_name=", ".join(totals.a_names),
        b_name=", ".join(b_names) or change.words,
        verdict=wording.verdict(outcome, rows, totals, figures.turns, noise),
        outcome=outcome,
        worse=outcome in ("worse", "mixed"),
        turns=turns,
        agreement=totals.agreement,
        differences=rows,
        notes=notes,
        most_different=totals.most_different,
        reference=totals.reference if totals.reference.total else None,
        noise=noise,
        tally=votes,
        pairs=totals.pairs,
    )


def is_picked(wanted: TurnFilter) -> bool:
    return not _BLIND_FILTERS.issuperset(wanted.model_dump(exclude_defaults=True))


def _outcome(rows: Sequence[Difference]) -> Outcome:
    findings = {row.finding for row in rows if not MEASURES[row.name].is_time}
    if "worse" in findings:
        return "mixed" if "better" in findings else "worse"
    return "better" if "better" in findings else "no_difference"


def _own_noise(db: Database, job_id: str) -> tuple[str, Noise, list[Difference]] | None:
    for other in unchanged_jobs(db, job_id):
        totals = Totals((pair, None) for pair in each_pair(db, other))
        figures = totals.against_record
        if totals.agreement.total > totals.failed and not totals.is_other_model:
            picked = is_picked(ReplayParams.model_validate(find_job(db, other).params).filter)
            noise = Noise(other, figures.turns, totals.agreement, wording.noise_words(totals.agreement))
            return other, noise, [row for row in differences(figures, testable=not picked) if row.is_fair]
    return None


def _with_own_replays(db: Database, job_id: str, own_job: str | None) -> Iterator[tuple[Pair, Turn | None]]:
    for pair in each_pair(db, job_id):
        again_id = replay_of(db, own_job, pair.a.id, pair.round) if own_job else None
        again = load_turn(db, again_id, context=False) if again_id else None
        yield pair, again if again and again.status != "error" and is_same_model(pair.a, again) else None
