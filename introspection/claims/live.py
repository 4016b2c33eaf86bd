"""Decodes a prompt twice. The second time it goes back at a shaky claim, and tries what else the model might say."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import asdict
from itertools import accumulate
from typing import NamedTuple

from pydantic import Field

from introspection.claims.checking import Card, Claim, check_claim, pick_claims
from introspection.claims.probing import Verdict
from introspection.jobs import Job, JobKind
from introspection.scope.diagnostics import ALERT_RISK, diagnose, mean_risk
from introspection.scope.forking import Fork, continue_from, runner_up
from introspection.scope.generating import Asking, Generate, generate_run
from proxy.analysis.text.sentences import Prose
from proxy.errors import UserError
from proxy.exchange import Exchange
from proxy.records import WHY_NO_PROBS, Json, Token, Turn
from proxy.store.read.turns import find_turn

ORIGIN = "live"
_SUSTAINED = 2
_ALTERNATIVES, _CHECKED = 3, 2
_LOOKAHEAD = 48
_LEAST_FALL = 0.04


class Live(Asking):
    max_tokens: int = Field(200, ge=1, le=4000)
    # Both runs get it, so that they begin alike.
    seed: int = Field(1, ge=0, lt=2**32)
    most_interventions: int = Field(2, ge=1, le=10)


class Stretch(NamedTuple):
    """Indices among the answer's tokens: the risky one nearest before the claim's detail, and the sentence's end."""

    fork: int
    end: int
    claim: Claim


class _Tried(NamedTuple):
    turn: Turn
    end: int
    risk: float | None
    card: Card | None = None


def shaky_claim(question: str, tokens: Sequence[Token], start: int, is_whole: bool) -> Stretch | None:
    """The first finished sentence from `start` on that has both sustained risk and a claim worth checking."""
    risky = [(reading.decoder_risk or 0) >= ALERT_RISK for reading in diagnose(tokens)]
    for first, end in _sentences(tokens, is_whole):
        forks = [at for at in range(max(first, start), end - _SUSTAINED + 1) if all(risky[at : at + _SUSTAINED])]
        if forks and (claim := _claim_in(question, tokens, first, end)):
            before_detail = [at for at in forks if claim.detail in _text(tokens[at:end])]
            return Stretch(max(before_detail, default=forks[0]), end, claim)
    return None


def _sentences(tokens: Sequence[Token], is_whole: bool) -> list[tuple[int, int]]:
    """As ranges of tokens. The last may still grow, unless the text `is_whole`."""
    starts = [0, *accumulate(len(token.text) for token in tokens)]
    spans = Prose(_text(tokens)).sentences
    ends = [bisect_left(starts, end) for _, end in spans]
    return list(zip([0, *ends], ends if is_whole else ends[:-1], strict=False))


def _claim_in(question: str, tokens: Sequence[Token], first: int, end: int) -> Claim | None:
    """Picked from all the text so far, or every sentence would be taken for the answer to the question."""
    text, start = _text(tokens[:end]), len(_text(tokens[:first]))
    return next((claim for claim in pick_claims(question, text, most=end) if claim.start >= start), None)


def _text(tokens: Sequence[Token]) -> str:
    return "".join(token.text for token in tokens)


def _answer(turn: Turn) -> list[Token]:
    return [token for token in turn.rounds[-1].tokens if token.part == "answer"]


def _fork(turn: Turn, index: int, choice: Token | None = None) -> Fork:
    """`index` counts the answer's tokens only."""
    places = [at for at, token in enumerate(turn.rounds[-1].tokens) if token.part == "answer"]
    return Fork(turn, places[index] if index < len(places) else len(turn.rounds[-1].tokens), choice)


def _stopping_when(is_enough: Callable[[list[Token]], object]) -> Callable[[Exchange], None]:
    """The question is asked only where a sentence may just have ended."""

    def watch(exchange: Exchange) -> None:
        def should_stop() -> bool:
            exchange.incoming.catch_up()
            deltas = exchange.reply.choices[0].deltas
            if exchange.reply.finished or not any(mark in delta.content for delta in deltas[-3:] for mark in ".!?\n。"):
                return False
            return bool(is_enough([token for delta in deltas if delta.content for token in delta.tokens or ()]))

        exchange.incoming.stop_early = should_stop

    return watch


def _run_summary(turn: Turn) -> Json:
    return {"turn_id": turn.id, "text": turn.answer, "mean_risk": mean_risk(diagnose(_answer(turn)))}


class _Session:
    def __init__(self, job: Job, params: Live) -> None:
        self._job, self._params, self._state = job, params, job.state
        self._asking = Generate(**params.model_dump(exclude={"most_interventions"}), thinking=False)

    async def run(self) -> None:
        job, state = self._job, self._state
        for name, empty in (("baseline", None), ("second", None), ("interventions", []), ("settled", None)):
            state.setdefault(name, empty)
        if state["baseline"] is None:
            await self._announce("Decoding the baseline", "baseline")
            baseline = await generate_run(job, self._asking, ORIGIN, None, None)
            if mean_risk(diagnose(_answer(baseline))) is None:
                why = WHY_NO_PROBS.get(baseline.rounds[-1].probs, "the answer has no measured tokens")
                raise UserError(f"live branching needs an answer with token probabilities: {why}")
            # A first request may have failed, and the job's texts must go with the turn that they came from.
            state["baseline"], job.record.turn_id = _run_summary(baseline), baseline.id
        while True:
            turn, start = await self._next_stretch()
            stretch = self._shaky(_answer(turn), start, is_whole=turn.status == "complete")
            if stretch:
                await self._intervene(turn, stretch)
            elif turn.status == "complete":
                break
            else:  # it was stopped for what, once recorded, turned out to be nothing
                state["settled"] = [turn.id, len(_answer(turn))]
        is_corrected = any(each["accepted"] is not None for each in state["interventions"])
        state["second"] = _run_summary(turn) | {"label": "corrected" if is_corrected else "replay"}
        state["streaming"] = None

    def _shaky(self, tokens: list[Token], start: int, is_whole: bool = False) -> Stretch | None:
        if len(self._state["interventions"]) >= self._params.most_interventions:
            return None
        return shaky_claim(self._params.prompt, tokens, start, is_whole)

    async def _next_stretch(self) -> tuple[Turn, int]:
        """One streamed request, from what is settled to the next shaky claim or the end."""
        job, (turn_id, start) = self._job, self._state["settled"] or (None, 0)
        await self._announce("Decoding the second run", "second")
        watch = _stopping_when(lambda tokens: self._shaky(tokens, start))
        if turn_id is None:
            return await generate_run(job, self._asking, ORIGIN, self._state["baseline"]["turn_id"], watch), 0
        settled = await job.readers.run(find_turn, turn_id)
        has_ended = settled.rounds[-1].finish_reason == "stop" or start >= self._params.max_tokens
        if start >= len(_answer(settled)) and has_ended:
            return settled, start
        room = max(1, self._params.max_tokens - start)
        return await continue_from(job, _fork(settled, start), ORIGIN, room, watch), start

    async def _intervene(self, turn: Turn, stretch: Stretch) -> None:
        tokens, fork = _answer(turn), stretch.fork
        await self._announce("Checking a shaky claim")
        risk = mean_risk(diagnose(tokens)[fork : stretch.end])
        original = _Tried(turn, stretch.end, risk, await self._check(stretch.claim, turn))
        tried: list[_Tried] = []
        if not _stands(original):
            for number in range(min(_ALTERNATIVES, len(tokens[fork].alternatives))):
                await self._announce(f"Trying alternative {number + 1}")
                if (choice := runner_up(tokens[fork], number)).text:
                    tried.append(await self._try(_fork(turn, fork, choice), fork))
        calmer = [each for each in tried if each.risk is not None and each.risk <= (risk or 0) - _LEAST_FALL]
        for each in sorted(calmer, key=lambda each: each.risk or 0)[:_CHECKED]:
            first = max(first for first, _ in _sentences(_answer(each.turn), True) if first <= fork)
            if claim := _claim_in(self._params.prompt, _answer(each.turn), first, each.end):
                await self._announce("Checking an alternative's claim")
                tried[tried.index(each)] = each._replace(card=await self._check(claim, each.turn))
        better = [each for each in tried if _has_better_evidence(each, original)]
        winner = max(better, key=lambda each: _probes(each, "agrees"), default=None)
        self._state["interventions"].append(
            {
                "index": fork,
                "before": _text(tokens[:fork]),
                "original": _shown(original, fork),
                "candidates": [_shown(each, fork) for each in tried],
                "accepted": tried.index(winner) if winner else None,
                "why": _why(original, bool(calmer), winner),
            }
        )
        self._state["settled"] = [(winner or original).turn.id, (winner or original).end]

    async def _try(self, fork: Fork, at: int) -> _Tried:
        def sentence_end(tokens: list[Token], is_whole: bool = False) -> int | None:
            return next((end for _, end in _sentences(tokens, is_whole) if end > at), None)

        turn = await continue_from(self._job, fork, ORIGIN, _LOOKAHEAD, _stopping_when(sentence_end))
        tokens = _answer(turn)
        end = sentence_end(tokens, is_whole=True) or len(tokens)
        return _Tried(turn, end, mean_risk(diagnose(tokens)[at:end]))

    async def _check(self, claim: Claim, turn: Turn) -> Card:
        return await check_claim(self._job, self._params.prompt, claim, turn.id, model=self._params.model)

    async def _announce(self, doing: str, streaming: str | None = None) -> None:
        self._state["streaming"] = streaming
        await self._job.save(doing)


def _stands(tried: _Tried) -> bool:
    return tried.card is not None and tried.card.label == "consistent"


def _probes(tried: _Tried, verdict: Verdict) -> int:
    return sum(answer.verdict == verdict for answer in tried.card.answers) if tried.card else 0


def _has_better_evidence(tried: _Tried, original: _Tried) -> bool:
    is_backed = _probes(tried, "agrees") > _probes(original, "agrees")
    return is_backed and _probes(tried, "contradicts") <= _probes(original, "contradicts")


def _shown(tried: _Tried, fork: int) -> Json:
    text, card = _text(_answer(tried.turn)[fork : tried.end]), tried.card and asdict(tried.card)
    return {"turn_id": tried.turn.id, "text": text, "mean_risk": tried.risk, "card": card}


def _why(original: _Tried, any_calmer: bool, winner: _Tried | None) -> str:
    if winner:
        return "An alternative had both lower instability and a claim that the probes gave more often."
    if _stands(original):
        return "The probes mostly gave the same claim, so it stands."
    if any_calmer:
        return "An alternative had lower instability, but no better evidence for its claim."
    return "No alternative had clearly lower instability."


LIVE = JobKind(Live, lambda params: params.prompt, lambda job, params: _Session(job, params).run())
