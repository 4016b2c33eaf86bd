"""The saves and templates of LLM Reflection Lab."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pydantic import BaseModel, Field
from sqlite_utils import Database

from introspection.jobs import LONGEST_TITLE
from introspection.reflection.loop import KIND, new_state
from introspection.reflection.stopping import THRESHOLD, Rule
from introspection.reflection.template_files import Templates, template_from
from introspection.scope.importing import RunStorer
from proxy.config.schema import Config
from proxy.records import Count, Round, Turn, Usage
from proxy.store.database import transaction
from proxy.store.lab.jobs import JobRecord, add_job, find_job, job_row, update_job
from proxy.store.write.turns import iso_time
from proxy.transfer.source import Format, Found, stable_id, time_at
from proxy.wire.redact import scrub_text

_NAME = "llm-reflection-lab"


class _Usage(BaseModel):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None


class _Iteration(BaseModel):
    timestamp: str | None = None
    reasoning: str | None = None
    response: str | None
    usage: _Usage | None = None
    elapsed_time: float | None = Field(None, ge=0, lt=1e9)


class _Loop(BaseModel):
    question: str
    timestamp: str
    iterations: list[_Iteration] = Field(max_length=1000)
    is_running: bool = False
    converged_early: bool = False
    convergence_threshold: float | None = Field(None, ge=0, le=1)


@dataclass
class FoundIteration(Found):
    """The last of a loop's iterations carries the loop."""

    loop: JobRecord | None = None


class LoopStorer(RunStorer):
    """Stores other formats as a `RunStorer` does. `loops` and `templates` say of each one met whether it was new."""

    def __init__(
        self, db: Database, config: Config, reviewing: bool, on_failure: Callable[[str], None], kept: Templates
    ) -> None:
        super().__init__(db, config, reviewing, on_failure)
        self.loops: dict[str, bool] = {}
        self.templates: dict[str, bool] = {}
        self._kept = kept

    @property
    def formats(self) -> tuple[type[Format], ...]:
        """A template is no turn, so its format hands it straight to this storer."""
        storer = self

        class TemplateFile(Format):
            title = "reflection templates"

            def fits(self) -> bool:
                return not {"reflection_template", "system_reflection"}.isdisjoint(self.source.document)

            def turns(self) -> Iterator[Found]:
                with self.source.reporting(""):
                    path = self.source.path
                    name = path.stem if path.suffix.lower() == ".json" else ""
                    name, is_new = storer._kept.add(template_from(self.source.document, name))
                    storer.templates.setdefault(name, is_new)
                return iter(())

        return SaveFile, TemplateFile

    def store(self, turns: Iterator[Found]) -> None:
        loops: list[JobRecord] = []

        def noting() -> Iterator[Found]:
            for found in turns:
                if isinstance(found, FoundIteration) and found.loop:
                    loops.append(found.loop)
                yield found

        super().store(noting())
        for loop in loops:
            self.loops[loop.id] = self._store_loop(loop) or self.loops.get(loop.id, False)

    def _store_loop(self, loop: JobRecord) -> bool:
        """Saves are cumulative, so a loop may come again, and longer."""
        with transaction(self._db):
            if add_job(self._db, loop):
                return True
            stored = find_job(self._db, loop.id)
            if has_grown := _extent(loop) > _extent(stored):
                update_job(self._db, job_row(loop))
            return has_grown


class SaveFile(Format):
    title = "LLM Reflection Lab saves"

    def fits(self) -> bool:
        return isinstance(self.source.document.get("thinking_loops"), list)

    def turns(self) -> Iterator[Found]:
        for number, loop in enumerate(self.source.document["thinking_loops"], 1):
            with self.source.reporting(f"loop {number}"):
                yield from _read(_Loop.model_validate(loop))


def _read(saved: _Loop) -> list[FoundIteration]:
    began, question = time_at({"timestamp": saved.timestamp}, "timestamp"), scrub_text(saved.question)
    loop_id, rule = stable_id(_NAME, saved.question, saved.timestamp), Rule(question, THRESHOLD)
    state, turns = new_state(rule, "", ""), list[Turn]()
    for number, each in enumerate(saved.iterations, 1):
        usage = Usage(**each.usage.model_dump()) if each.usage else Usage()
        round_ = Round(each.reasoning or "", each.response or "", usage=usage, duration_s=each.elapsed_time)
        turn = Turn(
            time_at({"timestamp": each.timestamp}, "timestamp") if each.timestamp else began,
            question,
            [round_],
            id=stable_id(loop_id, number),
            agent=_NAME,
            conversation=loop_id,
            parent_id=turns[0].id if turns else None,
            answer=round_.answer,
            label=f"iteration {number}",
            meta={"imported_from": _NAME},
            duration_s=each.elapsed_time,
        )
        turns.append(turn)
        state["iterations"].append(rule.entry(turns))
    if not turns:
        return []
    # Its own verdict rests on another measure, which overlooks digits and denials, so ours is taken.
    state |= (saved.converged_early and rule.ending(turns)) or {"stopped": "cancelled" if saved.is_running else "limit"}
    state["imported"] = {"from": _NAME} | saved.model_dump(include={"converged_early", "convergence_threshold"})
    params = {"question": question, "iterations": len(turns), "until_converged": saved.converged_early}
    loop = JobRecord(KIND, question[:LONGEST_TITLE], params, loop_id, iso_time(began), "done", state=state)
    loop.done = loop.total = loop.calls = len(turns)
    loop.turn_id, loop.seconds = turns[0].id, round(sum(turn.duration_s or 0 for turn in turns), 2)
    return [FoundIteration(turn, loop=loop if turn is turns[-1] else None) for turn in turns]


def _extent(loop: JobRecord) -> tuple[int, bool]:
    return loop.done, loop.state["stopped"] != "cancelled"
