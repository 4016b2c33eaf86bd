"""A turn in the form that the page draws quickly: tokens as short arrays, and Markdown rendered."""

import math
from dataclasses import fields

from aiohttp import web
from sqlite_utils import Database

from proxy.analysis.confidence import probability
from proxy.records import WHY_NO_PROBS, Json, Part, Round, Turn, to_json
from proxy.store.queries import load_turn
from viewer.markdown import render_markdown
from viewer.site import SITE, error_response, json_response

routes = web.RouteTableDef()


@routes.get("/thoughts/turn/{id}")
async def turn_for_page(request: web.Request) -> web.Response:
    def read(db: Database) -> bytes | None:
        turn = load_turn(db, request.match_info["id"], context=False)
        return to_json(_fields(turn) | {"rounds": [_round(each) for each in turn.rounds]}) if turn else None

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


def _fields(record: Turn | Round) -> Json:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _round(round_: Round) -> Json:
    return _fields(round_) | {
        "tokens": {"thinking": _tokens(round_, "thinking"), "answer": _tokens(round_, "answer")},
        "outcome": round_.outcome,
        "why_no_probs": WHY_NO_PROBS.get(round_.probs),
        "token_limit": round_.token_limit,
        "thinking_tokens": round_.tokens_by_part().get("thinking"),
    }


def _tokens(round_: Round, part: Part) -> list[object] | None:
    """Each is [text, probability, runners-up, forced]. None unless they spell the text, as imported ones may not."""
    own = [token for token in round_.tokens if token.part == part]
    if not own or "".join(token.text for token in own) != (round_.reasoning if part == "thinking" else round_.answer):
        return None
    return [
        (
            token.text,
            None if (p := probability(token)) is None else round(p, 4),
            [(other.text, round(math.exp(other.logprob), 4)) for other in token.alternatives],
            token.forced,
        )
        for token in own
    ]
