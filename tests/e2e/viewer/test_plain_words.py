"""Flags, failures and refusals read the same everywhere, and the gauges agree with the viewer."""

import pytest

from proxy.records import Flag, Round, Token
from proxy.store import database
from tests.support.turns import make_turn, store

RAW = (
    "the connection to the server broke: Response payload is not completed: "
    "<TransferEncodingError: 400, message='Not enough data to satisfy transfer length header.'>"
)


@pytest.fixture
def db(tap):
    with database.opened(tap.data_dir / database.FILE_NAME) as db:
        yield db


async def test_a_turn_and_the_report_explain_a_flag_alike_and_quote_no_exception(tap, db):
    flags = [Flag("ungrounded", detail="$499", evidence="$499"), Flag("cut_off", detail=f"The server failed: {RAW}")]
    store(db, make_turn(id="a", starred=True, flags=flags, rounds=[Round(error=RAW)]))
    for path in ("/report", "/thoughts/turn/a"):
        text = (await tap.get(path)).text
        assert "$499 has no source" in text
        assert "the reply stopped before its end" in text
        assert "TransferEncodingError" not in text
    assert (await tap.turn("a"))["rounds"][0]["error"] == RAW


async def test_the_report_renders_markdown_without_its_html_or_images(tap, db):
    text = "**Bold** <script>x()</script> ![i](http://localhost/i.png) [j](javascript:x())"
    store(db, make_turn(starred=True, rounds=[Round(answer=text, tokens=[Token(text, "answer", logprob=-0.1)])]))
    for query, is_shaded in (({}, True), ({"markdown": "true"}, False)):
        html = (await tap.get("/report", **query)).text.partition("<main>")[2].partition("</main>")[0]
        assert "<strong>Bold</strong> &lt;script&gt;" in html
        assert ("**Bold**" in html, "<img" in html, 'href="javascript' in html) == (is_shaded, False, False)


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({"limit": "0"}, "The limit must be at least 1."),
        ({"q": "x" * 501}, "The search can have at most 500 characters."),
        ({"since": "soon"}, "The start date must be a date, such as 2025-03-01, with or without a time."),
        ({"until": "1900-01-01"}, "The end date cannot be used: the year must be from 1970 to 8999."),
    ],
)
async def test_a_refusal_has_words_for_pages_and_the_field_for_scripts(tap, query, words):
    error = (await tap.get("/api/turns", **query)).json()["error"]
    assert (error["words"], error["message"].partition(":")[0]) == (words, *query)


async def test_gauges_follow_the_record(tap, db):
    store(db, make_turn(id="a", flags=[Flag("guessed"), Flag("mine")]), make_turn(id="b", flags=[Flag("guessed")]))
    store(db, make_turn(flags=[Flag("guessed", "note")]), make_turn(kind="background"))

    async def gauges():
        counts = [await tap.metric(f"thinktap_stored_{name}") for name in ("turns", "flagged_turns")]
        return counts + [await tap.metric("thinktap_stored_flags", flag=code) for code in ("guessed", "mine")]

    assert await gauges() == [3, 2, 2, 1]
    await tap.http.patch(f"{tap.viewer_url}/api/turns/b/flags/0", json={"dismissed": True})
    assert await gauges() == [3, 1, 1, 1]
    await tap.http.delete(f"{tap.viewer_url}/api/turns/a")
    assert await gauges() == [2, 0, 0, 0]
    store(db, *(make_turn(model=f"model {number}") for number in range(40)))
    assert (await tap.get("/metrics")).text.count("\nthinktap_stored_turns{") == 21
    assert await gauges() == [42, 0, 0, 0]
    db.execute("ALTER TABLE tallies RENAME TO elsewhere")
    assert "\nthinktap_stored_turns{" not in (await tap.get("/metrics")).raise_for_status().text
