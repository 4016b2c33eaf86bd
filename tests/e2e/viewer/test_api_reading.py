"""Orders, matches, counts, trends and the export."""

import itertools
import json
from datetime import datetime

import pytest

from proxy.records import Flag, Round, ToolCall, Usage
from proxy.store.database import FILE_NAME, opened
from proxy.store.write.deletion import delete_turn
from proxy.store.write.marks import mark_turn
from tests.support.turns import make_turn, store


@pytest.fixture
def db(tap):
    with opened(tap.data_dir / FILE_NAME) as db:
        yield db


async def got(tap, path, **query):
    return (await tap.get(f"/api/{path}", **query)).raise_for_status().json()


async def test_every_order_pages_through_all_turns(tap, db):
    flags = {"read": "ungrounded", "grave": "ungrounded", "broken": "looped", "a": "date_math", "b": "date_math"}
    store(db, make_turn(id="plain"), *(make_turn(id=name, flags=[Flag(code)]) for name, code in flags.items()))
    store(db, make_turn(id="unfair", flags=[Flag("ungrounded", dismissed=True)]))
    mark_turn(db, "read", read=True)
    oldest = ["plain", *flags, "unfair"]
    worth = ["grave", "broken", "b", "a", "read", "unfair", "plain"]
    for (order, expected), q in itertools.product(
        {"oldest": oldest, "newest": oldest[::-1], "worth": worth}.items(), ("", "hello")
    ):
        seen, cursor = [], ""
        while cursor is not None:
            page = await got(tap, "turns", order=order, limit=3, cursor=cursor, q=q)
            seen, cursor = seen + [turn["id"] for turn in page["turns"]], page["next"]
        assert seen == expected
    assert (await tap.get("/api/turns", order="worth", cursor="5")).status_code == 400


async def test_a_match_shows_the_words_around_the_hit(tap, db):
    filler = "so on " * 100
    store(db, make_turn(reasoning=f"decafe {filler}the <b>Café</b>\nis shut{filler}今日の天気は {filler}a -> b"))
    for q, shown in [("cafe", "the <b>Café</b> is shut"), ("天気", "今日の天気は"), ("->", "a -> b")]:
        page = await got(tap, "turns", q=q)
        assert page["terms"] == [q]
        assert shown in page["turns"][0]["match"]
        assert len(page["turns"][0]["match"]) <= 162


@pytest.fixture
def varied(db):
    calls = [Round(tool_calls=[ToolCall("clock")])]
    store(
        db,
        make_turn(model="a", agent="x", reviewed=True, flags=[Flag("guessed"), Flag("mine", label="Mine")]),
        make_turn(model="a", agent="y", reviewed=True, flags=[Flag("guessed", dismissed=True)], starred=True),
        make_turn("Owls?", model="b", agent="x", label="voice", confidence=0.5, rounds=calls),
        make_turn(model="b", agent="x", flags=[Flag("yours", "note")], origin="import"),
        make_turn(model="a", agent="x", kind="background"),
        make_turn(model="a", agent="x", origin="vote", parent_id="p"),
    )


async def test_facets(tap, varied):
    assert await got(tap, "facets", model="a") == {
        "turns": 2,
        "flagged": 1,
        "tools": 0,
        "starred": 1,
        "measured": 0,
        "unread": 2,
        "background": 1,
        "all_kinds": 3,
        "flags": [
            {"code": "guessed", "label": "Guessed", "count": 2, "warnings": 1, "dismissed": 1},
            {"code": "mine", "label": "Mine", "count": 1, "warnings": 1, "dismissed": 0},
        ],
        "models": [
            {"name": "a", "turns": 2, "reviewed": 2, "flagged": 1, "flag_rate": 0.5},
            {"name": "b", "turns": 2, "reviewed": 0, "flagged": 0, "flag_rate": None},
        ],
        "agents": [{"name": "x", "turns": 1}, {"name": "y", "turns": 1}],
        "labels": [],
        "origins": [{"name": "client", "turns": 2}, {"name": "vote", "turns": 1}],
        "second_looks": 0,
        "introspected": 0,
        "ratings": {"good": 0, "bad": 0},
        "receipts": {"tainted": 0, "pending": 0, "approved": 0, "rejected": 0},
        "stored": 6,
    }


async def test_each_count_is_the_length_of_the_list_it_leads_to(tap, db, varied):
    first, second = (turn["id"] for turn in await tap.turns(model="b"))
    mark_turn(db, first, read=True, starred=True)
    delete_turn(db, second)
    store(db, make_turn("Owls?", label="voice", confidence=0.5))
    choices = [{}, {"agent": "x"}, {"flag": "mine"}, {"flag": "own_checks"}, {"kind": "all"}, {"kind": "background"}]
    choices += [{"origin": "all"}, {"origin": "vote"}, {"parent_id": "p"}, {"q": "owls"}, {"label": "voice"}]
    for chosen in choices:
        counts = await got(tap, "facets", **chosen)
        leads = [({}, counts["turns"])]
        leads += [({name: True}, counts[name]) for name in ("flagged", "tools", "starred", "measured", "unread")]
        leads += [({"flag": flag["code"]}, flag["count"]) for flag in counts["flags"]]
        leads += [({"flag": "", "warning": flag["code"]}, flag["warnings"]) for flag in counts["flags"]]
        leads += [({"kind": "all"}, counts["all_kinds"])]
        for name in ("model", "agent", "label", "origin"):
            leads += [({name: entry["name"]}, entry["turns"]) for entry in counts[f"{name}s"]]
        for lead, count in leads:
            assert len(await tap.turns(**chosen | lead)) == count, (chosen, lead)


async def test_numbers_count_only_what_was_measured(tap, db):
    empty = await got(tap, "numbers")
    assert {name for name, value in empty.items() if value is not None} == {"turns", "disk_bytes", "second_looks"}
    store(
        db,
        make_turn(rounds=[Round("abcd", "Hi", usage=Usage(5, 20, None, 10))], duration_s=1),
        make_turn(rounds=[Round("abcdef", "Hi", usage=Usage(5, 20))], duration_s=2),
        make_turn(rounds=[Round(tool_calls=[ToolCall("clock")])]),
        make_turn(status="cancelled"),
    )
    assert await got(tap, "numbers") | {"disk_bytes": 0} == {
        "second_looks": {"turns": 0, "changed": 0, "outcomes": {}, "tokens": 0, "seconds": 0},
        "turns": 4,
        "median_thinking_tokens": 10,
        "median_thinking_chars": 5,
        "median_duration_s": 1.5,
        "tool_share": 0.25,
        "cut_off_share": 0,
        "cut_off_advice": None,
        "disk_bytes": 0,
    }


async def test_a_turn_that_looped_is_not_advised_a_higher_limit(tap, db):
    ending = Round(finish_reason="length", usage=Usage(10, 50), settings={"max_tokens": 50})
    store(db, make_turn(rounds=[ending], flags=[Flag("looped")]))
    advice = (await got(tap, "numbers"))["cut_off_advice"]
    assert "stop_loops" in advice and "max_tokens" not in advice


@pytest.mark.parametrize(
    ("ending", "advice"),
    [
        (Round(finish_reason="length", usage=Usage(10, 50), settings={"max_tokens": 50}), "max_tokens in the frontend"),
        (Round(finish_reason="length", usage=Usage(90, 10), settings={"max_tokens": 50}), "full context"),
        (Round(error="the request exceeds the available context size"), "full context. Raise num_ctx"),
        (Round(finish_reason="length"), "Raise num_predict"),
        (Round(error="out of memory"), "failing server"),
    ],
)
async def test_advice_follows_the_cause_of_cut_offs(tap, db, ending, advice):
    store(db, make_turn(rounds=[ending], context_size=100, server="Ollama"), make_turn(), make_turn(status="cancelled"))
    numbers = await got(tap, "numbers")
    assert numbers["cut_off_share"] == 0.5
    assert advice in numbers["cut_off_advice"]
    store(db, *(make_turn() for _ in range(5)))
    assert (await got(tap, "numbers"))["cut_off_advice"] is None


async def test_trends_widen_their_buckets_and_keep_the_biggest_series(tap, db):
    assert (await got(tap, "trends"))["series"] == []
    flagged = make_turn(model="a", reviewed=True, flags=[Flag("looped")], confidence=0.5, days_ago=3)
    store(db, flagged, make_turn(model="a", reviewed=True), *(make_turn(model=str(n)) for n in range(9)))
    trends = await got(tap, "trends")
    first = trends["series"][0]
    assert (trends["bucket"], len(trends["series"])) == ("day", 8)
    assert (first["key"], first["flag_rate"], first["confidence"]) == ("a", 0.5, 0.5)
    assert [point["flag_rate"] for point in first["points"]] == [1, 0]
    assert first["points"][0]["start"] == flagged.started_at.astimezone().date().isoformat()
    for days_ago, bucket, starts in [(100, "week", lambda day: day.weekday()), (900, "month", lambda day: day.day - 1)]:
        store(db, make_turn(model="a", days_ago=days_ago))
        trends = await got(tap, "trends")
        assert trends["bucket"] == bucket
        assert {starts(datetime.fromisoformat(point["start"])) for point in trends["series"][0]["points"]} == {0}


async def test_a_prompts_series_is_titled_by_its_text(tap):
    await tap.record([{"role": "system", "content": "Be\nbrief."}, {"role": "user", "content": "Hi"}])
    await tap.record()
    titles = [series["title"] for series in (await got(tap, "trends", by="prompt"))["series"]]
    assert titles == ["Be brief.", "No system prompt"]


async def test_the_export_holds_the_filters_whole_turns(tap):
    turns = [await tap.record(text) for text in ("Bees?", "Owls?", "More bees?")]
    turns = [{name: value for name, value in turn.items() if name not in ("unsaid", "received")} for turn in turns]
    response = await tap.get("/api/export", q="bees")
    assert response.headers["Content-Disposition"].startswith("attachment")
    assert [json.loads(line) for line in response.content.splitlines()] == [turns[0], turns[2]]
