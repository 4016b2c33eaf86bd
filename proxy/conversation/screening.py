"""Keeps what was deleted, or said off the record, from entering the record with a later request.

It runs in the transaction that stores a turn, so no deletion can come between the check and the write.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlite_utils import Database

from proxy.assist.prompts import without_notes
from proxy.conversation.boilerplate import own_words
from proxy.conversation.fingerprints import History, Question
from proxy.conversation.text_agents.reading import is_the_user, text_agent_of
from proxy.records import Context, Turn
from proxy.store.quoting import quotable_lines
from proxy.store.read.turns import find_links
from proxy.store.write import unrecorded
from proxy.store.write.deletion import discard_turn
from proxy.store.write.turns import save_turn, seq_of
from proxy.wire.dialects.base import Dialect, Request

NOT_STORED = "[deleted, or said off the record]"


@dataclass(frozen=True)
class Source:
    """The request that a turn, or a sub-request of it, comes from."""

    turn: Turn
    history: History
    dialect: Dialect
    is_raw: bool


def hashes_of_news(agent: str, request: Request) -> list[int]:
    """For what a request adds to its chat. A reply is known later by the question that it follows."""
    texts: list[str] = []
    client = text_agent_of(agent, request)
    for message in reversed(request.messages):
        if is_the_user(message, client):
            texts += _forms(message.text)
        elif message.role == "assistant" and texts:
            break
    return [each for text in texts for each in unrecorded.of_said(agent, text, request.raw)]


def save_screened(db: Database, turn: Turn, fingerprints: Sequence[int], source: Source | None) -> bool:
    """False if nothing of the turn may be stored."""
    if not unrecorded.keeps_any_out(db):
        save_turn(db, turn, fingerprints, live=True)
        return True
    root = source.turn if source else turn
    questions = source.history.questions if source and root.origin == "client" else []
    is_raw = bool(source and source.is_raw)
    hidden = [] if is_raw else [question for question in questions if _is_hidden(db, root.agent, question)]
    leading = source.history.leading_replies if source and questions else []
    starts_hidden = any(unrecorded.is_kept_out(db, *unrecorded.of_reply(root.agent, text)) for text in leading)
    is_new = seq_of(db, root.id) is None
    if is_new and (_was_deleted(db, root) or _is_about_hidden(db, root, questions, hidden)):
        discard_turn(db, turn.id)
        if questions and root.kind != "background":
            unrecorded.keep_out(db, unrecorded.of_said(root.agent, questions[-1].text, is_raw))
        return False
    if source and (hidden or starts_hidden):
        marks = {mark for question in hidden for mark in _marks(root.agent, question.text)}
        rounds = [
            replace(round_, context=round_.context and _without(round_.context, marks, starts_hidden, source))
            for round_ in turn.rounds
        ]
        turn = replace(turn, rounds=rounds)
        for question in hidden:
            # Another chat may have let its words in since. And a transcript may begin between it and its reply.
            replies = (each for step in question.steps for each in unrecorded.of_reply(root.agent, step.sent))
            unrecorded.keep_out(db, [*unrecorded.of_quotations(root.agent, question.text), *replies])
    elif is_raw and questions and _quotes(db, root.agent, quotable_lines(questions[-1].text)[:-1]):
        # One string holds the whole chat, and nothing says where a message ends.
        turn = replace(turn, user_text=NOT_STORED, rounds=[replace(round_, context=None) for round_ in turn.rounds])
    elif is_new and questions and not is_raw and root.kind != "background":
        # It has now been said on the record, so a request for this chat's title may quote it.
        unrecorded.let_in(db, unrecorded.of_quotations(root.agent, root.user_text))
    save_turn(db, turn, fingerprints, live=True)
    return True


def _was_deleted(db: Database, turn: Turn) -> bool:
    wholes = [unrecorded.EVERYTHING, unrecorded.of_conversation(turn.conversation)]
    if turn.conversation == turn.id:
        wholes.append(unrecorded.of_opening(turn.agent, turn.user_text))
    gone = [unrecorded.of_turn(each) for each in (turn.id, turn.parent_id) if each and seq_of(db, each) is None]
    return unrecorded.is_kept_out(db, *gone) or unrecorded.was_deleted_since(db, turn.started_at, *wholes)


def _is_hidden(db: Database, agent: str, question: Question) -> bool:
    """The same words may have been asked on the record too, and then the replies to them are stored."""
    if (question.is_last and not question.steps) or not unrecorded.is_kept_out(db, *_marks(agent, question.text)):
        return False
    return not question.steps or not all(find_links(db, reply) for reply in question.replies())


def _is_about_hidden(db: Database, turn: Turn, questions: list[Question], hidden: list[Question]) -> bool:
    if turn.kind == "background":
        return bool(hidden) or any(_quotes(db, turn.agent, quotable_lines(each.text)) for each in questions)
    return bool(hidden) and hidden[-1].is_last  # it carries on a reply that is not stored


def _quotes(db: Database, agent: str, lines: list[str]) -> bool:
    return unrecorded.is_kept_out(db, *unrecorded.of_lines(agent, lines))


def _without(context: Context, hidden: set[int], starts_hidden: bool, source: Source) -> Context:
    """Each hidden question goes, with all that follows it up to the next question."""
    agent = source.turn.agent
    asked = [_questions_in(entry, source) for entry in context.messages]
    # The request's own question stays, even if its words were once said off the record.
    own = unrecorded.of_question(agent, source.turn.user_text)
    current = max((index for index, marks in enumerate(asked) if own in marks), default=None)
    messages, is_hiding = [], starts_hidden
    for index, (entry, marks) in enumerate(zip(context.messages, asked, strict=True)):
        if marks:
            is_hiding = index != current and not hidden.isdisjoint(marks)
        if not is_hiding:
            messages.append(entry)
        elif marks and "parts" in entry:
            messages += ({"role": role, "parts": [{"text": NOT_STORED}]} for role in ("user", "model"))
        elif marks:
            messages += ({"role": role, "content": NOT_STORED} for role in ("user", "assistant"))
    return replace(context, messages=messages)


def _questions_in(entry: Any, source: Source) -> set[int]:
    # Each API reads its history from one of these fields.
    messages = source.dialect.read_request({field: [entry] for field in ("messages", "input", "contents")}).messages
    texts = [message.text for message in messages if is_the_user(message, source.history.client)]
    return {mark for text in texts for form in (text, without_notes(text)) for mark in _marks(source.turn.agent, form)}


def _marks(agent: str, text: str) -> list[int]:
    return [unrecorded.of_question(agent, form) for form in _forms(text)]


def _forms(text: str) -> list[str]:
    """An agent's turn has the user's words without the client's, which may differ when the message comes again."""
    return list(dict.fromkeys([text, own_words(text) or text]))
