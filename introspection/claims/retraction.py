"""Has a model take back what it cannot repeat, and verifies that it did."""

import asyncio
from dataclasses import asdict
from typing import Self

from pydantic import Field, model_validator

from introspection.claims.checking import check_claim, checkable, claims_of
from introspection.claims.contract import DECISIONS, Check, Ruling, orders, verify, withdraws
from introspection.claims.follow_ups import is_follow_up
from introspection.claims.picking import Claim
from introspection.jobs import LONGEST_TITLE, Job, JobKind, OutOfBudgetError, Params
from proxy.records import Json, Turn
from proxy.store.read.turns import find_turn

_MOST_ATTEMPTS = 2
# A rewrite needs room for the draft's text and for its doubts.
_ROOM_FOR_DOUBTS = 48


class RetractParams(Params):
    prompt: str = ""
    turn_id: str = ""
    system: str = ""
    model: str = ""
    max_tokens: int = Field(200, ge=1, le=32768)
    temperature: float = Field(0.7, ge=0, le=2)
    seed: int | None = Field(None, ge=0, lt=2**32)
    samples: int = Field(3, ge=1, le=12)
    most: int = Field(3, ge=1, le=20)
    most_calls: int = Field(18, ge=1, le=1000)
    most_seconds: float = Field(180, gt=0, le=86400)

    @model_validator(mode="after")
    def _has_one_start(self) -> Self:
        if bool(self.prompt.strip()) == bool(self.turn_id):
            raise ValueError("give either a prompt or a turn")
        return self


class _OutOfCallsError(Exception):
    pass


class _Retraction:
    """Each step reads from `state` what is already done, so that a resume goes on from there."""

    def __init__(self, job: Job, params: RetractParams) -> None:
        self.job, self.params, self.state = job, params, job.state
        if not self.state:
            self.state.update(evidence_basis="internal_probe_consistency", question=params.prompt, draft=None)
            self.state.update(commitments=[], claims=[], cards=[], decisions=[], attempts=[], checks=[])
            self.state.update(final=None, contract=None)
        budget = self.state.get("budget") or params.model_dump()
        self.most_calls, self.most_seconds = budget["most_calls"], budget["most_seconds"]
        if budget.get("ran_out"):
            # Doubled, so that even a step that takes more than the first budget is finished in the end.
            self.most_calls = max(2 * self.most_calls, job.record.calls + params.samples)
            self.most_seconds = 2 * max(self.most_seconds, job.seconds)

    async def run(self) -> None:
        ran_out = None
        try:
            async with asyncio.timeout(self.most_seconds - self.job.seconds):
                draft = await self._draft()
                await self._reconcile(draft, await self._probe(draft))
        except TimeoutError:
            ran_out = "time"
        except _OutOfCallsError:
            ran_out = "calls"
        finally:
            self._note_budget(ran_out)
        state = self.state
        if ran_out:
            raise OutOfBudgetError(f"it ran out of {ran_out}; resuming doubles its budget")
        if not state["claims"]:
            state["contract"] = "nothing_to_check"
            return
        state["checks"] = state["final"]["checks"]
        state["contract"] = "contract_satisfied" if _all_passed(state["checks"]) else "contract_failed"
        await self.job.save("", self.job.record.total)

    async def _draft(self) -> Turn:
        job, params, state = self.job, self.params, self.state
        if turn_id := state["draft"]["turn_id"] if state["draft"] else params.turn_id:
            turn = await job.readers.run(find_turn, turn_id)
        else:
            await self._begin("Drafting", 1)
            body = self._body(params.model, params.prompt, params.max_tokens)
            turn = await job.ask(body, "draft", thinking=False)
        job.record.turn_id, job.record.title = turn.id, turn.user_text[:LONGEST_TITLE] or job.record.title
        if not state["draft"]:
            commitments = await asyncio.to_thread(claims_of, turn)
            state.update(question=turn.user_text, draft={"turn_id": turn.id, "text": turn.answer})
            state["commitments"] = [asdict(claim) for claim in commitments]
            state["claims"] = [asdict(claim) for claim in checkable(turn.user_text, commitments)[: params.most]]
        state["is_follow_up"] = await job.readers.run(is_follow_up, turn)
        return turn

    async def _probe(self, draft: Turn) -> list[Ruling]:
        state, samples, model = self.state, self.params.samples, self.params.model or draft.model
        for fields in state["claims"][len(state["cards"]) :]:
            await self._begin(f"Probing commitment {len(state['cards']) + 1} of {len(state['claims'])}", samples)
            card = await check_claim(self.job, draft.user_text, Claim(**fields), draft.id, model=model, samples=samples)
            state["cards"].append(asdict(card))
            state["decisions"].append(asdict(Ruling(card.claim, DECISIONS[card.label])))
        return [Ruling(Claim(**each["claim"]), each["decision"]) for each in state["decisions"]]

    async def _reconcile(self, draft: Turn, rulings: list[Ruling]) -> None:
        state, attempts = self.state, self.state["attempts"]

        def verified(turn: Turn, *more: Check) -> Json:
            checks = [*verify(draft.user_text, draft.answer, turn.answer, rulings), *more]
            return {"turn_id": turn.id, "text": turn.answer, "checks": [asdict(check) for check in checks]}

        if not withdraws(rulings):
            state["final"] = verified(draft) if rulings else None
            return
        length = max(self.params.max_tokens, draft.rounds[-1].tokens_by_part()["answer"]) + _ROOM_FOR_DOUBTS
        while len(attempts) < _MOST_ATTEMPTS and not (attempts and _all_passed(attempts[-1]["checks"])):
            await self._begin("Reconciling" + " again" * bool(attempts), 1)
            told = orders(rulings)
            if attempts:
                broken = " ".join(check["rule"] for check in attempts[-1]["checks"] if not check["passed"])
                told += f"\nYour last try failed these checks: {broken}"
            body = self._body(self.params.model or draft.model, draft.user_text, length)
            body["messages"] += [{"role": "assistant", "content": draft.answer}, {"role": "user", "content": told}]
            turn = await self.job.ask(body, "reconcile", draft.id, thinking=False)
            is_whole = Check("The answer was not cut off.", turn.rounds[-1].finish_reason != "length")
            attempts.append(verified(turn, is_whole) | {"told": told})
            state["final"] = attempts[-1]

    def _body(self, model: str, question: str, max_tokens: int) -> Json:
        params = self.params
        messages = [
            {"role": role, "content": text} for role, text in (("system", params.system), ("user", question)) if text
        ]
        body = {"messages": messages, "max_tokens": max_tokens, "temperature": params.temperature, "seed": params.seed}
        return {name: value for name, value in (body | {"model": model or None}).items() if value is not None}

    async def _begin(self, doing: str, calls: int) -> None:
        """A step starts only if the budget has all the calls that it needs."""
        if self.job.record.calls + calls > self.most_calls:
            raise _OutOfCallsError
        self._note_budget(None)
        done = bool(self.state["draft"]) + len(self.state["cards"])
        await self.job.save(doing, done, len(self.state["claims"]) + 2)

    def _note_budget(self, ran_out: str | None) -> None:
        used = {"calls": self.job.record.calls, "seconds": round(self.job.seconds, 2), "ran_out": ran_out}
        self.state["budget"] = used | {"most_calls": self.most_calls, "most_seconds": self.most_seconds}


def _all_passed(checks: list[Json]) -> bool:
    return all(check["passed"] for check in checks)


RETRACT = JobKind(
    RetractParams,
    lambda params: params.prompt or f"A retraction of {params.turn_id}",
    lambda job, params: _Retraction(job, params).run(),
)
