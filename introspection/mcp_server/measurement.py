"""One turn's measurements, handed back to the model that wrote it."""

import math
from collections import Counter
from collections.abc import Iterator

from sqlite_utils import Database

from introspection.mcp_server.finding import last_finished, named_turn
from introspection.mcp_server.wording import answered, first_of, heading
from proxy.analysis.confidence import probability
from proxy.analysis.risk.headline import headline_and_reason
from proxy.analysis.text.wording import clipped
from proxy.received import received
from proxy.records import WHY_NO_PROBS, Round, Token, Turn, to_json

_MOST_WORDS = 5
_UNLIKELY = 0.9
_WORDS_BEFORE, _LONGEST_BEFORE = 3, 40


def introspect(
    db: Database, turn_id: str | None = None, agent: str | None = None, conversation: str | None = None
) -> str:
    """Only `agent`'s turns can be read. Without an id, it is the last finished one, in `conversation` if given."""
    typed = (turn_id or "").strip()
    turn = last_finished(db, agent, conversation) if typed in ("", "last") else named_turn(db, typed, agent)
    if turn is None:
        return "No finished turn has been recorded yet, so there is nothing to measure."
    lines = [heading(turn), f"Asked: {clipped(turn.user_text, 120)}", f"Answered: {answered(turn, 160) or '-'}"]
    if received(turn).is_other:
        lines.append(f"The figures below are of what the model first wrote: {clipped(turn.answer, 160) or '-'}")
    if turn.risk_signals:
        lines.append(f"Risk: {clipped(headline_and_reason(turn), 300)}")
    lines += [*_confidence(turn), *_least_likely(turn), f"Flags: {_flags(turn)}", f"Tools called: {_tools(turn)}"]
    if turn.meta:
        lines.append(f"Meta, as the client sent it: {clipped(to_json(turn.meta).decode(), 200)}")
    return "\n".join(lines)


def _confidence(turn: Turn) -> Iterator[str]:
    if turn.confidence is None:
        yield f"Confidence: not measured ({_why_unmeasured(turn)}). That says nothing about how sure the model was."
    else:
        yield (
            f"Confidence: {_percent(turn.confidence)}, the mean probability of the answer's tokens. "
            "This is a measurement, not an opinion, and a likely answer can still be wrong."
        )
    if scored := [(fact.probability, fact.text) for fact in (*turn.specifics, *turn.names) if fact.probability]:
        share, text = min(scored)
        yield f"Weakest fact, where it first appeared: {clipped(text, 60)!r} {_percent(share)}"


def _why_unmeasured(turn: Turn) -> str:
    if not turn.answer.strip():
        return "there was no answer"
    reason = WHY_NO_PROBS.get(turn.rounds[-1].probs) if turn.rounds else None
    return f"no token probabilities: {reason}" if reason else "too few of the answer's tokens have a probability"


def _least_likely(turn: Turn) -> Iterator[str]:
    scored = [
        (share, token, round_)
        for round_ in turn.rounds
        for token in round_.tokens
        if token.part == "answer" and any(map(str.isalnum, token.text)) and (share := probability(token)) is not None
    ]
    unlikely = sorted((each for each in scored if each[0] < _UNLIKELY), key=lambda each: each[0])
    if unlikely:
        yield "Least likely words, or parts of words:"
        yield from (_word(*each) for each in unlikely[:_MOST_WORDS])
    elif scored:
        yield f"No measured word was below {_UNLIKELY:.0%}."


def _word(share: float, token: Token, round_: Round) -> str:
    line = f"- {clipped(token.text, 30)!r} {_percent(share)}"
    if before := round_.answer[: token.offset][-_LONGEST_BEFORE:].split()[-_WORDS_BEFORE:]:
        line += f" after {' '.join(before)!r}"
    others = sorted((other for other in token.alternatives if other.text != token.text), key=lambda o: -o.logprob)
    named = [f"{clipped(other.text, 30) or other.text[:4]!r} {_percent(math.exp(other.logprob))}" for other in others]
    return f"{line}; runners-up: {', '.join(named[:2]) or 'not recorded'}"


def _percent(share: float) -> str:
    return "<1%" if share < 0.01 else ">99%" if share > 0.99 else f"{share:.0%}"


def _flags(turn: Turn) -> str:
    standing = sorted((flag for flag in turn.flags if not flag.dismissed), key=lambda flag: flag.severity != "warning")
    named = [clipped(f"{flag.code} ({flag.detail})" if flag.detail else flag.code, 100) for flag in standing]
    return first_of(named, 4) or ("none" if turn.reviewed else "not reviewed")


def _tools(turn: Turn) -> str:
    withheld, counts = set(received(turn).withheld_calls), Counter[str]()
    for number, round_ in enumerate(turn.rounds):
        for position, call in enumerate(round_.tool_calls):
            fate = " (not run)" if call.is_unapproved else " (failed)" if call.error else ""
            counts[clipped(call.name, 40) + (" (withheld)" if (number, position) in withheld else fate)] += 1
    return first_of([name if count == 1 else f"{name} ×{count}" for name, count in counts.items()], 6, ", ") or "none"
