"""What the model saw, and what had changed."""

import asyncio
import shutil

import pytest

from proxy.records import Context, Round, Usage
from proxy.store.database import FILE_NAME, opened
from tests.support.turns import make_turn, store


@pytest.fixture
def seen(tap):
    """Stores turns as one conversation, and gives the last one's request."""

    async def get(*turns, **query):
        for turn in turns:
            turn.conversation = "c"
        with opened(tap.data_dir / FILE_NAME) as db:
            store(db, *turns)
        return (await tap.get(f"/api/turns/{turns[-1].id}/request", **query)).json()

    return get


def asked(*said, system="Be brief.", tools=None, **fields):
    listed = [{"function": {"name": name, "description": text}} for name, text in (tools or {}).items()]
    messages = [{"role": "user", "content": text} for text in said]
    return Round(context=Context([{"role": "system", "content": system}], messages, listed), **fields)


async def test_a_first_request_has_no_change(seen):
    view = await seen(make_turn(rounds=[asked("one", tools={"clock": "Tells the time"})]))
    assert (view["system"], view["change"]) == ("Be brief.", None)
    assert view["messages"] == [{"role": "user", "text": "one", "calls": [], "is_new": True, "left_out": False}]
    assert view["tools"] == [{"name": "clock", "description": "Tells the time"}]


async def test_what_is_missing_is_named(seen):
    assert "keep_context" in (await seen(make_turn()))["error"]["message"]
    assert "no round 1" in (await seen(make_turn(), round=1))["error"]["message"]
    change = (await seen(make_turn(rounds=[asked("one")])))["change"]
    assert (change["cache"], change["system_changed"]) == ("unknown", None)


async def test_changes_are_against_the_end_of_the_previous_client_turn(seen):
    rules = "Be brief. " * 100
    before = asked("one", "two", system=f"{rules}It is 9:00.", tools={"a": "", "b": ""}, settings={"seed": 1})
    after = asked("one", "2", system=f"{rules}It is 9:05.", tools={"b": "new", "c": ""})
    view = await seen(
        make_turn(id="before", rounds=[asked("one"), before]),
        make_turn(kind="background"),
        make_turn(origin="probe"),
        make_turn(rounds=[after]),
    )
    change = view["change"]
    assert [message["is_new"] for message in view["messages"]] == [False, True]
    assert [(line[0], line[-5:]) for line in change.pop("system_diff").splitlines()[1:]] == [
        ("-", "9:00."),
        ("+", "9:05."),
    ]
    assert change.pop("cache_reason").startswith("Inferred")
    assert change == {
        "previous_turn": "before",
        "system_changed": True,
        "history_kept": 1,
        "history_dropped": 1,
        "cache": "lost",
        "tools_added": ["c"],
        "tools_removed": ["a"],
        "tools_changed": ["b"],
        "settings_changed": ["seed"],
    }


@pytest.mark.parametrize(
    ("cached", "cache", "how"), [(95, "kept", "Measured"), (3, "lost", "Measured"), (None, "kept", "Inferred")]
)
async def test_the_servers_count_decides_on_the_cache(seen, cached, cache, how):
    rounds = [asked("one", usage=Usage(100)), asked("one", "two", usage=Usage(900, 5, cached))]
    change = (await seen(make_turn(id="a", rounds=rounds), round=1))["change"]
    assert (change["previous_turn"], change["cache"], change["cache_reason"][:8]) == ("a", cache, how)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
async def test_the_curl_command_sends_the_same_request_again(tap, upstream):
    turn = await tap.record('it\'s "$HOME" `echo a` \\n\nJSON\n東京 ' + "long " * 40_000)
    command = (await tap.get(f"/api/turns/{turn['id']}/request")).json()["curl"]
    pipe = asyncio.subprocess.PIPE
    shell = await asyncio.create_subprocess_exec("sh", stdin=pipe, stdout=pipe, stderr=pipe)
    await shell.communicate(f"export no_proxy='*'\n{command}".encode())
    first, again = (sent for sent in upstream.requests if b"$HOME" in sent.body)
    assert again.json == first.json
