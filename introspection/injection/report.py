"""A stored battery with its scores and its verdict."""

from collections import defaultdict
from dataclasses import asdict, dataclass

from sqlite_utils import Database

from introspection.injection.scoring import Scores, garbled, score
from introspection.injection.trials import BANDS, Condition, Trial
from introspection.injection.verdict import verdict
from proxy.errors import UserError
from proxy.records import Json
from proxy.store.database import NotStoredError
from proxy.store.lab.jobs import JobRecord, find_job

KIND = "inject"


@dataclass
class Words:
    """One open answer, and how many trials of its condition gave it."""

    concept: str
    text: str
    thinking: str
    garbled: bool
    turn_id: str | None
    times: int = 0


@dataclass(frozen=True)
class Report:
    job: JobRecord
    trials: list[Trial]
    scores: Scores

    @property
    def verdict(self) -> list[str]:
        unfinished = f"The battery is unfinished, so this rests on {len(self.trials)} of its trials and may change."
        return [*verdict(self.scores), *([unfinished] if self.trials and self.job.status != "done" else [])]

    @property
    def counts(self) -> dict[str, int]:
        return {
            "trials": len(self.trials),
            "injected": self.scores.overall.trials,
            "uninjected": self.scores.uninjected,
            "random": self.scores.random.trials,
            "confirmation": sum(trial.stage == "confirmation" for trial in self.trials),
        }

    def as_json(self) -> Json:
        about = {"id": self.job.id, "status": self.job.status, "model": self.job.state.get("model")}
        found = {"verdict": " ".join(self.verdict), "signal": self.scores.signal, "counts": self.counts}
        return about | found | {name: value for name, value in asdict(self.scores).items() if name != "uninjected"}

    def words(self) -> dict[str, list[Words]]:
        """By setting, with the uninjected trials first."""
        groups: defaultdict[str, dict[tuple[str, str, str], Words]] = defaultdict(dict)
        for trial in sorted(self.trials, key=lambda trial: _order(trial.condition)):
            if trial.open:
                cell = trial.condition.cell
                group = groups[f"Strength {cell.scale:g}, {cell.band} layers" if cell else "Nothing injected"]
                key = (_name(trial.condition), (trial.open.text or "").strip(), (trial.open.thinking or "").strip())
                group.setdefault(key, Words(*key, bool(garbled(trial)), trial.open.turn_id)).times += 1
        return {setting: list(group.values()) for setting, group in groups.items()}


def report_of(job: JobRecord) -> Report:
    trials = [Trial.model_validate(row) for row in job.state.get("trials", ())]
    return Report(job, trials, score(trials))


def find_battery(db: Database, typed: str | None) -> JobRecord:
    """Without an id: the latest that was run here, or else the latest that was read from a file."""
    if typed is None:
        query = "SELECT id FROM jobs WHERE kind = ? ORDER BY json_type(params, '$.file'), started_at DESC"
        if not (latest := db.execute(query, [KIND]).fetchone()):
            raise UserError("there is no battery yet; run `thinktap inject trial`, or name a file of trials")
        typed = latest[0]
    job = find_job(db, typed)
    if job.kind != KIND:
        raise NotStoredError(f"the job {job.id} is of the kind {job.kind}, and no injection battery")
    return job


def _name(condition: Condition) -> str:
    if not condition.is_injected:
        return ""
    return "random vector" if condition.random else condition.concept or ""


def _order(condition: Condition) -> tuple[int, str, float, bool, str]:
    if not (cell := condition.cell):
        return -1, "", 0, False, ""
    return (*BANDS, cell.band).index(cell.band), cell.band, cell.scale, condition.random, _name(condition)
