"""Checks the claims of a recorded turn, by asking the model about each without showing it."""

import asyncio
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial

from pydantic import Field

from introspection.claims.follow_ups import is_follow_up
from introspection.claims.picking import Claim, find_claims
from introspection.claims.probing import Card, blind_question, gather_evidence
from introspection.jobs import LONGEST_TITLE, Job, JobKind, Params
from proxy.analysis.risk.second_opinion import add_check
from proxy.analysis.stored_case import stored_case
from proxy.config.schema import Config
from proxy.errors import UserError
from proxy.records import Spot, Turn
from proxy.store.read.turns import find_turn
from proxy.store.write.turns import save_review

__all__ = ["CLAIMS", "Card", "Claim", "check_claim", "checkable", "claims_of", "pick_claims"]


class ClaimsParams(Params):
    turn_id: str = Field(min_length=1)
    samples: int = Field(3, ge=1, le=12)
    most: int = Field(3, ge=1, le=20)
    model: str = ""


def pick_claims(question: str, text: str, most: int = 3) -> list[Claim]:
    """The most central first."""
    return checkable(question, find_claims(question, text))[:most]


def checkable(question: str, claims: Iterable[Claim]) -> list[Claim]:
    return [claim for claim in claims if claim.origin == "model_draft" and blind_question(question, claim)]


def claims_of(turn: Turn) -> list[Claim]:
    """With origins that go by all that the model is known to have seen."""
    if not turn.answer.strip():
        raise UserError(f"the turn {turn.id} has no answer to check")
    # A reflection's prompt quotes the model's own earlier answer.
    messages = [] if turn.origin == "reflect" else stored_case(turn, Config()).messages
    given = [message.text for message in messages if message.role in ("system", "user")]
    material = [message.text for message in messages if message.role == "tool"]
    # Tool results are seldom stored, but the review noted what they backed.
    material += [fact.text for fact in turn.specifics if fact.source == "tool"]
    return find_claims(turn.user_text, turn.answer, "\n".join(given), "\n".join(material))


async def check_claim(job: Job, question: str, claim: Claim, parent_id: str, *, model: str, samples: int = 3) -> Card:
    """`question` is the user's. Each of the `samples` calls is stored as a child of `parent_id`."""
    ask = partial(job.ask, origin="probe", parent_id=parent_id, thinking=False)
    return await gather_evidence(ask, question, claim, model, samples)


async def _check_turn(job: Job, params: ClaimsParams) -> None:
    state, turn = job.state, await job.readers.run(find_turn, params.turn_id)
    job.record.title = turn.user_text[:LONGEST_TITLE] or job.record.title
    if "claims" not in state:
        claims = checkable(turn.user_text, await asyncio.to_thread(claims_of, turn))
        picked = [asdict(claim) for claim in claims[: params.most]]
        state.update(question=turn.user_text, answer=turn.answer, claims=picked, cards=[])
        state["unchecked"] = len(claims) - len(picked)
    state["is_follow_up"] = await job.readers.run(is_follow_up, turn)
    cards, total = state["cards"], len(state["claims"])
    for fields in state["claims"][len(cards) :]:
        await job.save(f"Checking claim {len(cards) + 1} of {total}", len(cards), total)
        model = params.model or turn.model
        card = await check_claim(job, turn.user_text, Claim(**fields), turn.id, model=model, samples=params.samples)
        cards.append(asdict(card))
        if card.label == "contradicted" and model == turn.model and not state["is_follow_up"]:
            await _note_contradiction(job, turn.id, card.claim.text)
    await job.save("", total, total)


async def _note_contradiction(job: Job, turn_id: str, sentence: str) -> None:
    """The turn is read afresh, since it may have been reviewed again during the check."""
    turn = await job.readers.run(find_turn, turn_id)
    config = job.runtime.config_file.current().for_agent(turn.agent)
    for number, round_ in enumerate(turn.rounds):
        if (start := round_.answer.find(sentence)) >= 0:
            add_check(turn, "contradicted", config, Spot(number, "answer", start, start + len(sentence)))
            await asyncio.wrap_future(job.runtime.writer.submit(partial(save_review, turn=turn)))
            return


CLAIMS = JobKind(ClaimsParams, lambda params: f"The claims of {params.turn_id}", _check_turn)
