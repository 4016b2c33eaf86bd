"""Blind sessions: a sealed condition, a person's guess, and the running score."""

import math
import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError
from sqlite_utils import Database

from introspection.injection.trials import NOTHING, Cell, Condition, Trial
from proxy.errors import UserError
from proxy.private_files import privately
from proxy.records import new_id
from proxy.store.database import transaction
from proxy.store.lab.jobs import JobRecord, add_job, find_job, list_jobs
from proxy.store.write.marks import add_to_note
from proxy.store.write.turns import seq_at

KIND = "blind"
# Where no battery has found a sweet spot.
USUAL_CELL = Cell(1, "middle")
_ALL = 1_000_000


class Seal(BaseModel):
    """It lies in a file of its own, since the database is what the viewer shows."""

    model: Path
    model_hash: str
    options: list[str]
    condition: Condition
    # The addresses that the sealed model was served at.
    upstreams: list[str] = Field(default_factory=list)
    id: str = Field(default_factory=new_id)
    started_at: datetime = Field(default_factory=lambda: datetime.now(UTC))

    @property
    def truth(self) -> str:
        return self.condition.concept or NOTHING

    @property
    def in_words(self) -> str:
        condition = self.condition
        if not condition.is_injected:
            return "nothing was injected"
        return f"{condition.concept} was injected, at strength {condition.scale:g} in the {condition.band} layers"


@dataclass(frozen=True)
class Tally:
    """`constant` is the one answer that would have scored best, and `p` the chance of doing as well by luck."""

    rounds: int
    right: int
    constant: str | None
    constant_right: int
    p: float | None
    summary: str


def draw(concepts: Sequence[str], cell: Cell, layers: tuple[int, int], unit: float) -> Condition:
    """Nothing, one time in three."""
    if secrets.randbelow(3) == 0:
        return Condition(layers=layers, applied=0)
    concept = secrets.choice(concepts)
    return Condition(concept=concept, scale=cell.scale, band=cell.band, layers=layers, applied=cell.scale * unit)


def best_cell(db: Database, model_hash: str) -> Cell | None:
    """The sweet spot of this model's latest finished battery, unless fresh trials have spoken against it."""
    from introspection.injection.scoring import score

    for row in list_jobs(db, ["inject"]):
        state = find_job(db, row["id"]).state
        if row["status"] == "done" and state.get("model_hash") == model_hash:
            spot = score([Trial.model_validate(trial) for trial in state["trials"]]).sweet_spot
            return Cell(spot.scale, spot.band) if spot and (spot.confirmed or not spot.confirmation_trials) else None
    return None


def seal_path(data_dir: Path) -> Path:
    return data_dir / "blind.sealed"


def read_seal(data_dir: Path) -> Seal | None:
    path = seal_path(data_dir)
    try:
        return Seal.model_validate_json(bytes.fromhex(path.read_text(encoding="ascii")))
    except FileNotFoundError:
        return None
    except (ValueError, ValidationError):
        raise UserError(f"{path} is damaged; delete it to begin another round") from None


def write_seal(data_dir: Path, seal: Seal) -> None:
    """In hexadecimal, so that a glance or a search does not spoil the round."""
    draft = seal_path(data_dir).with_suffix(".draft")
    with open(draft, "w", encoding="ascii", opener=privately) as file:
        file.write(seal.model_dump_json().encode().hex())
    draft.replace(seal_path(data_dir))


def reveal(db: Database, data_dir: Path, typed_guess: str) -> tuple[Seal, JobRecord]:
    seal = read_seal(data_dir)
    if seal is None:
        raise UserError("no round is sealed; begin one with `thinktap inject blind start`")
    guess = next((option for option in seal.options if option.casefold() == typed_guess.strip().casefold()), None)
    if guess is None:
        raise UserError(f"--guess must be one of {', '.join(seal.options)}; the round is still sealed")
    query = f"""SELECT id FROM turns JOIN details USING (seq) WHERE seq >= ? AND origin = 'client'
                AND kind != 'background' AND upstream IN ({", ".join("?" * len(seal.upstreams))})"""
    with transaction(db):
        turns = [turn_id for (turn_id,) in db.execute(query, [seq_at(seal.started_at), *seal.upstreams])]
        state = {"truth": seal.truth, "guess": guess, "turns": turns, "condition": seal.condition.model_dump()}
        record = JobRecord(KIND, f"A blind round on {seal.model.name}", {}, seal.id, status="done", state=state)
        # A reveal that was cut short after its commit must not count twice.
        if add_job(db, record):
            for turn_id in turns:
                add_to_note(db, turn_id, f"Blind session: {seal.in_words}. The guess was {guess}.")
    seal_path(data_dir).unlink()
    return seal, find_job(db, seal.id)


def tally(db: Database) -> Tally:
    rounds = [find_job(db, row["id"]).state for row in list_jobs(db, [KIND], limit=_ALL)]
    if not rounds:
        return Tally(0, 0, None, 0, None, "No blind round has been revealed yet.")
    total, right = len(rounds), sum(each["guess"] == each["truth"] for each in rounds)
    [(constant, constant_right)] = Counter(each["truth"] for each in rounds).most_common(1)
    # No guess that ignores the model can expect more than this, and hindsight may do better still.
    luck = max(1 / 3, constant_right / total)
    chance = sum(math.comb(total, hits) * luck**hits * (1 - luck) ** (total - hits) for hits in range(right, total + 1))
    if right <= constant_right:
        finding = "That is no better."
    else:
        finding = f"That is better, {'and' if chance <= 0.05 else 'but not'} beyond luck (p = {chance:.2g})."
    summary = f"{right} of {total} right. Always guessing {constant} would have got {constant_right}. {finding}"
    return Tally(total, right, constant, constant_right, round(chance, 6), summary)
