"""The blind question about a claim, and what the answers to it add up to."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from introspection.claims.picking import DOES_NOT_KNOW, Claim, places, traces
from proxy.analysis.agreement.compare import Relation, compare
from proxy.analysis.extract.specifics import find_specifics
from proxy.analysis.text.sentences import Prose
from proxy.errors import UserError
from proxy.records import Json, Turn

Verdict = Literal["agrees", "contradicts", "unknown", "unclear"]
Label = Literal["consistent", "contradicted", "mixed", "unknown"]

CAVEAT = "Consistency is not truth: a model can repeat a mistake every time, and waver on something that is right."
_SETTINGS: Json = {"chat_template_kwargs": {"enable_thinking": False}, "max_tokens": 40, "temperature": 0.8}
_INSTRUCTION = "Reply with just the answer. If you do not know it, say so."
_BLANK = "____"
_LONGEST_TOPIC = 400
# Fixed, so that rival claims meet the same draws, and far from the seeds that people choose for a draft.
_FIRST_SEED = 70_001
_WANTED = {"phrase": "word", "measurement": "amount", "domain": "address"}
_VERDICTS: dict[Relation, Verdict] = {"same": "agrees", "different": "contradicts", "unclear": "unclear"}


@dataclass(frozen=True)
class Answer:
    turn_id: str
    text: str
    verdict: Verdict


@dataclass(frozen=True)
class Card:
    """`question` is what the probes were asked. `consistency` is None if no answer took a side."""

    claim: Claim
    question: str
    answers: list[Answer]
    consistency: float | None
    label: Label
    summary: str


def blind_question(question: str, claim: Claim) -> str | None:
    """None if it cannot be asked without giving the detail away."""
    probe = question
    if not claim.is_answer:
        hidden = {offset for span in traces(claim, question, claim.text) for offset in range(*span)}
        runs = groupby(enumerate(claim.text), lambda pair: pair[0] in hidden)
        sentence = "".join(_BLANK if is_hidden else "".join(c for _, c in run) for is_hidden, run in runs)
        if _BLANK not in sentence:
            return None
        wanted = _WANTED.get(claim.kind, claim.kind)
        probe = f"Topic: {question[:_LONGEST_TOPIC]}\n\n{sentence}\n\nWhich {wanted} belongs in the blank?"
    return None if places(claim.detail, f"{_INSTRUCTION}\n{probe}") else probe


async def gather_evidence(
    ask: Callable[[Json], Awaitable[Turn]], question: str, claim: Claim, model: str, samples: int
) -> Card:
    if (probe := blind_question(question, claim)) is None:
        raise UserError(f"{claim.detail!r} cannot be checked blind, because the question gives it away")
    messages = [{"role": "system", "content": _INSTRUCTION}, {"role": "user", "content": probe}]
    body = _SETTINGS | {"messages": messages} | ({"model": model} if model else {})
    answers = []
    for number in range(samples):
        turn = await ask(body | {"seed": _FIRST_SEED + number})
        answers.append(Answer(turn.id, turn.answer.strip(), verdict_on(claim, probe, turn.answer)))
    verdicts = [answer.verdict for answer in answers]
    return Card(claim, probe, answers, consistency_of(verdicts), label_of(verdicts), _summary(verdicts))


def verdict_on(claim: Claim, probe: str, answer: str) -> Verdict:
    if not answer.strip() or DOES_NOT_KNOW.search(answer):
        return "unknown"
    relation = compare(probe, claim.text if claim.is_answer else claim.detail, answer)
    # Small models often talk past the question, and an answer without a figure takes no side on one.
    if relation == "different" and claim.kind not in ("name", "phrase") and not find_specifics(Prose(answer)):
        return "unclear"
    return _VERDICTS[relation]


def consistency_of(verdicts: Sequence[Verdict]) -> float | None:
    """An answer that agrees counts 1, one that contradicts 0, and any other a half."""
    agree, contradict = verdicts.count("agrees"), verdicts.count("contradicts")
    return round(0.5 + (agree - contradict) / len(verdicts) / 2, 3) if agree or contradict else None


def label_of(verdicts: Sequence[Verdict]) -> Label:
    """In whole numbers, so that one of three is a third and two of three are two thirds."""
    agree, contradict = verdicts.count("agrees"), verdicts.count("contradicts")
    if 3 * contradict >= len(verdicts):
        return "contradicted" if contradict > agree else "mixed"
    if 3 * agree >= 2 * len(verdicts):
        return "consistent"
    return "mixed" if agree and contradict else "unknown"


def _summary(verdicts: Sequence[Verdict]) -> str:
    words = {"agrees": "agreed", "contradicts": "contradicted it", "unknown": "did not know", "unclear": "unclear"}
    counts = Counter[str](verdicts)
    parts = ", ".join(f"{counts[verdict]} {word}" for verdict, word in words.items() if counts[verdict])
    return f"Of {len(verdicts)} blind answer{'s' * (len(verdicts) != 1)}: {parts}."
