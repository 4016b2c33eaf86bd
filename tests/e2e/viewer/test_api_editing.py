"""Stars, notes, dismissals and deletion."""

import pytest

from proxy.records import Flag
from proxy.store.database import FILE_NAME, counter, opened
from tests.support.script import Reply, eventually
from tests.support.turns import make_turn, store


@pytest.fixture
def db(tap):
    with opened(tap.data_dir / FILE_NAME) as db:
        yield db


@pytest.fixture
def send(tap):
    return lambda method, path, **body: tap.http.request(method, f"{tap.viewer_url}/api/{path}", json=body)


async def ids(tap, **filters):
    return [turn["id"] for turn in await tap.turns(**filters)]


async def test_a_note_is_searchable_at_once_and_leaves_the_other_marks_alone(tap, db, send):
    store(db, make_turn(id="a"))
    await send("PATCH", "turns/a", starred=True, note="zebra")
    assert await ids(tap, q="zebra", starred=True) == ["a"]
    summary = (await send("PATCH", "turns/a", note="okapi")).json()
    assert (summary["note"], summary["starred"], summary["read"]) == ("okapi", True, False)
    assert (await ids(tap, q="zebra"), await ids(tap, q="okapi")) == ([], ["a"])


async def test_reading_is_not_a_change(tap, db, send):
    store(db, make_turn(id="a"), make_turn(id="b"))
    before = counter(db, "changes")
    assert (await send("PATCH", "turns/a", read=True)).json()["read"] is True
    assert (await ids(tap, unread=True), await ids(tap, unread=False)) == (["b"], ["a"])
    assert counter(db, "changes") == before
    await send("PATCH", "turns/a", starred=True)
    assert counter(db, "changes") > before


async def test_a_bad_write_changes_nothing(tap, db, send):
    store(db, make_turn(id="a", flags=[Flag("guessed")]))
    before = await tap.turn("a")
    for name, value in [("answer", "Forged"), ("starred", "yes"), ("note", None), ("note", "x" * 20_001)]:
        response = await send("PATCH", "turns/a", **{"starred": True, name: value})
        assert (response.status_code, name in response.text) == (400, True)
    assert (await send("PATCH", "turns/a/flags/0", dismissed=True, detail="")).status_code == 400
    assert (await send("POST", "clear?model=other")).status_code == 400
    for method, path, kind, body in [
        ("POST", "clear", "text/plain", b"{}"),
        ("PATCH", "turns/a", "text/plain", b'{"starred": true}'),
        ("PATCH", "turns/a", "application/json", b"{"),
        ("PATCH", "turns/a", "application/json", rb'{"note": "\ud800"}'),
    ]:
        url = f"{tap.viewer_url}/api/{path}"
        assert (await tap.http.request(method, url, content=body, headers={"Content-Type": kind})).status_code == 400
    assert await tap.turn("a") == before


async def test_what_is_not_there_is_a_404(db, send):
    store(db, make_turn(id="a"))
    assert (await send("PATCH", "turns/b", read=True)).status_code == 404
    assert (await send("PATCH", "turns/a/flags/0", dismissed=True)).status_code == 404
    assert (await send("DELETE", "turns/b")).status_code == 404
    assert (await send("DELETE", "conversations/b")).status_code == 404


async def test_a_flag_is_dismissed_and_restored(tap, db, send):
    store(db, make_turn(id="a", flags=[Flag("guessed"), Flag("cut_off", "note")]))
    for dismissed in (True, False):
        summary = (await send("PATCH", "turns/a/flags/0", dismissed=dismissed)).json()
        assert [flag["dismissed"] for flag in summary["flags"]] == [dismissed, False]
        assert await ids(tap, flagged=not dismissed) == ["a"]


async def test_deleting_takes_the_children_and_counts_later_contexts(tap, db, send):
    first, _, _ = [await tap.record(text, headers={"X-Thinktap-Conversation": "c"}) for text in "123"]
    store(db, make_turn(parent_id=first["id"], origin="vote"), make_turn("no context", conversation="c"))
    response = await tap.http.delete(f"{tap.viewer_url}/api/turns/{first['id']}")
    assert response.json() == {"deleted": 2, "conversation": "c", "later_turns": 2}
    assert [turn["user_text"] for turn in await tap.turns(origin="all")] == ["no context", "3", "2"]


async def test_deleting_many_spares_starred_families(tap, db, send):
    for name, fields in {
        "parent": {},
        "star": {"parent_id": "parent", "origin": "vote", "starred": True},
        "sibling": {"parent_id": "parent", "origin": "vote"},
        "noted": {"note": "!"},
        "title": {"kind": "background"},
    }.items():
        store(db, make_turn(id=name, conversation="a/{b}", **fields))
    store(db, make_turn(id="other", conversation="other"))
    assert (await send("DELETE", "conversations/a%2F%7Bb%7D")).json() == {"deleted": 2, "kept": 3}
    assert (await send("POST", "clear")).json() == {"deleted": 1, "kept": 3}
    assert set(await ids(tap, origin="all", kind="all")) == {"parent", "star", "sibling"}


async def test_erased_text_leaves_the_files_even_across_a_restart(tap, upstream, send):
    upstream.queue(Reply("xylophonist", reasoning="wombatish"))
    secret, kept = await tap.record("quokkaesque"), await tap.record("Bees?")
    await send("PATCH", f"turns/{kept['id']}", note="zeppelinoid")
    words = [b"ylophonist", b"ombatish", b"uokkaesque", b"eppelinoid"]
    assert all(word in tap.stored_bytes() for word in words)
    await send("PATCH", f"turns/{kept['id']}", note="")
    await send("DELETE", f"turns/{secret['id']}")
    await tap.restart()
    await eventually(lambda: not any(word in tap.stored_bytes() for word in words))
    assert await ids(tap, q="bees") == [kept["id"]]
