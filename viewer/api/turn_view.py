"""A turn in the form that the page draws quickly: tokens in their stored columns, and Markdown rendered."""

from dataclasses import fields

import orjson
from aiohttp import web
from sqlite_utils import Database

from proxy.analysis.agent.summary.build import is_agents_work, summarise
from proxy.analysis.risk.headline import claim_lines, headline_fields
from proxy.analysis.speculation import speculation_note
from proxy.analysis.thinking.first_answer import first_answer
from proxy.analysis.thinking.omitted_thoughts import unsaid
from proxy.received import call_remarks, received, round_outcomes
from proxy.records import WHY_NO_PROBS, Json, Round, Turn, to_json
from proxy.store.read.conversations import conversation_size
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import list_turns, load_turn, token_columns
from viewer.context import SITE, error_response, json_response
from viewer.reports.markdown import render_markdown
from viewer.wording import explanations, with_plain_failures

routes = web.RouteTableDef()
_MOST_CHILDREN = 50


@routes.get("/thoughts/turn/{id}")
async def turn_for_page(request: web.Request) -> web.Response:
    def read(db: Database) -> bytes | None:
        if (turn := load_turn(db, request.match_info["id"], tokens=False, context=False)) is None:
            return None
        turn = with_plain_failures(turn)
        rounds = zip(turn.rounds, token_columns(db, turn.id), round_outcomes(turn), call_remarks(turn), strict=False)
        children = list_turns(db, TurnFilter(parent_id=turn.id, kind="all"), _MOST_CHILDREN, order="oldest")
        return to_json(
            _fields(turn)
            | {"rounds": [_round(*each) for each in rounds], "introspected": turn.introspected, "unsaid": unsaid(turn)}
            | {"received": received(turn).as_json(), "speculation": speculation_note(turn)}
            | {"summary": summarise([turn]) if is_agents_work(turn) else None}
            | {"first_answer": first_answer(turn), "claims": claim_lines(turn)}
            | {"place": conversation_size(db, turn.conversation, turn.id), "explanations": explanations(turn.flags)}
            | headline_fields(turn.risk, turn.risk_signals)
            | {"children": children.turns, "more_children": children.next is not None}
        )

    body = await request.app[SITE].readers.run(read)
    return (
        json_response(body)
        if body
        else error_response(404, "This turn is not in the record. It may have been deleted.")
    )


@routes.get("/thoughts/turn/{id}/markdown")
async def turn_as_markdown(request: web.Request) -> web.Response:
    def read(db: Database) -> list[Json]:
        turn = load_turn(db, request.match_info["id"], tokens=False, context=False)
        rounds = turn.rounds if turn else []
        return [
            {"thinking": str(render_markdown(r.reasoning)), "answer": str(render_markdown(r.answer))} for r in rounds
        ]

    return json_response(await request.app[SITE].readers.run(read))


@routes.get("/thoughts/turn/{id}/received")
async def turn_in_a_chat(request: web.Request) -> web.Response:
    def read(db: Database) -> Json:
        if (turn := load_turn(db, request.match_info["id"], tokens=False, context=False)) is None:
            return {"html": "", "asked": "", "thinking": "", "shortfall": "", "errors": []}
        turn = with_plain_failures(turn)
        got = received(turn)
        return {
            "html": str(render_markdown(got.text)),
            "asked": turn.user_text.strip(),
            "thinking": "\n\n".join(filter(None, (each.reasoning.strip() for each in turn.rounds))),
            "shortfall": got.shortfall,
            "errors": [each.error for each in turn.rounds],
        }

    return json_response(await request.app[SITE].readers.run(read))


def _fields(record: Turn | Round) -> Json:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _round(round_: Round, columns: bytes, outcome: str, remarks: list[str]) -> Json:
    return _fields(round_) | {
        "tokens": orjson.Fragment(columns),
        "outcome": outcome,
        "call_remarks": remarks,
        "why_no_probs": WHY_NO_PROBS.get(round_.probs),
        "token_limit": round_.token_limit,
        "thinking_tokens": round_.tokens_by_part().get("thinking"),
    }
