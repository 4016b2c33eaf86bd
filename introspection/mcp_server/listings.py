"""Several turns at a time, each in a few short lines."""

import re
from itertools import groupby

from sqlite_utils import Database

from introspection.mcp_server.finding import calling_turn
from introspection.mcp_server.wording import answered, conclusion, first_of, heading, warnings, work_lines
from proxy.analysis.agent.summary.build import is_agents_work, summarise
from proxy.analysis.risk.headline import headline
from proxy.analysis.text.wording import clipped
from proxy.analysis.thinking.highlight import highlight
from proxy.analysis.thinking.omitted_thoughts import unsaid
from proxy.errors import UserError
from proxy.received import round_outcomes
from proxy.records import Turn
from proxy.store.read import feed
from proxy.store.read.conversations import conversation_turns
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import count_turns
from proxy.store.search import match_in, search_terms
from proxy.store.write.turns import seq_of

_CURSOR = re.compile(r"c(-?[0-9]{1,16})r([0-9]{1,9})")
_NONE_YET = "No finished turn has been recorded yet."
_LAST_STEPS = 3


def recent_thoughts(db: Database, limit: int, agent: str | None = None) -> str:
    turns = feed.latest_turns(db, TurnFilter(agent=agent), limit, feed.FINISHED)
    return "\n\n".join(map(_entry, turns)) or _NONE_YET


def new_thoughts(db: Database, cursor: str | None, limit: int, agent: str | None = None) -> str:
    """The caller keeps the cursor, so nothing is written. Without one, it begins with the latest turns."""
    wanted, bookmark = TurnFilter(agent=agent), feed.Bookmark()
    if not cursor:
        place = feed.place_before_last(db, wanted, limit)
    elif parts := _CURSOR.fullmatch(cursor.strip()):
        bookmark = feed.Bookmark(*map(int, parts.groups()))
        place = feed.place_of(db, wanted, bookmark)
    else:
        raise UserError("cursor: give the one that new_thoughts last returned, or leave it out")
    news = feed.finished_after(db, wanted, place, limit)
    seq, rounds = news.bookmark or bookmark
    more = f"{news.more} more to read. " if news.more else ""
    return "\n\n".join([*(list(map(_entry, news.turns)) or ["Nothing new."]), f"{more}Next cursor: c{seq}r{rounds}"])


def search_thoughts(db: Database, query: str, limit: int, agent: str | None = None) -> str:
    if not (terms := search_terms(query)):
        raise UserError("query: give the words to look for")
    turns = feed.latest_turns(db, TurnFilter(agent=agent, q=query), limit + 1, feed.FINISHED)
    hits = [(turn, match_in(db, seq_of(db, turn.id) or 0, terms)) for turn in turns[::-1][:limit]]
    entries = [_entry(turn) + (f"\nMatch: {match}" if match else "") for turn, match in hits]
    more = ["Older turns match too; add a word to narrow the search."] if len(turns) > limit else []
    return "\n\n".join(entries + more) or "No turn matches."


def conversation_trace(db: Database, conversation: str | None, limit: int, skip: int, agent: str | None = None) -> str:
    if not conversation:
        caller = calling_turn(db, "conversation_trace", agent)
        if not (latest := [caller] if caller else feed.latest_turns(db, TurnFilter(agent=agent), 1)):
            return _NONE_YET
        conversation = latest[0].conversation
    wanted = TurnFilter(agent=agent, conversation=conversation)
    if not (total := count_turns(db, wanted)):
        raise UserError(f"no conversation has the id {conversation[:80]!r}")
    if not (turns := feed.latest_turns(db, wanted, limit, skip=skip)):
        raise UserError(f"skip: it must be less than the conversation's number of turns, {total}")
    earlier = total - skip - len(turns)
    title = f"Conversation {clipped(conversation, 200)}: turns {earlier + 1} to {total - skip} of {total}."
    title += f" For earlier ones, set skip to {skip + len(turns)}." if earlier > 0 else ""
    if any(map(is_agents_work, turns)):
        title += "\nIn all its turns: " + "\n".join(
            work_lines(summarise(conversation_turns(db, conversation, agent)), 4)
        )
    return "\n\n".join([title, *map(_steps, turns)])


def _entry(turn: Turn) -> str:
    lines = [f"{heading(turn)} in conversation {clipped(turn.conversation, 200)}", _asked(turn)]
    lines.append(f"Concluded: {conclusion(turn) or '(no thinking was recorded)'}")
    lines += [f"Left unsaid: {clipped(point.text, 120)}" for point in unsaid(turn)[-1:]]
    return "\n".join(lines + _result(turn))


def _steps(turn: Turn) -> str:
    lines = [heading(turn), _asked(turn)]
    if len(turn.rounds) > _LAST_STEPS:
        lines.append(f"The last {_LAST_STEPS} of {len(turn.rounds)} rounds:")
    outcomes = [clipped(outcome, 60) for outcome in round_outcomes(turn)]
    for number, steps in groupby(summarise([turn]).steps if is_agents_work(turn) else (), lambda step: step.round):
        outcomes[number] = first_of([clipped(step.line, 120) for step in steps], 3)
    for round_, outcome in zip(turn.rounds[-_LAST_STEPS:], outcomes[-_LAST_STEPS:], strict=True):
        thought = highlight([round_])
        lines.append(f"- {f'Thought: {thought}' if thought else 'No thinking.'} Then {outcome}.")
    return "\n".join(lines + _result(turn))


def _asked(turn: Turn) -> str:
    return f"Asked: {clipped(turn.user_text, 100)}"


def _result(turn: Turn) -> list[str]:
    measured = "not measured" if turn.confidence is None else f"{turn.confidence:.0%}"
    flags = f". Flags: {clipped(first_of(codes, 4, ', '), 100)}" if (codes := warnings(turn)) else ""
    trust = f"Risk: {headline(turn)}" if turn.risk_signals else f"Confidence: {measured}"
    judged = f"Did: {summarise([turn]).headline[:-1]}" if is_agents_work(turn) else trust
    return [f"Answered: {answered(turn, 100) or '-'}", judged + flags]
