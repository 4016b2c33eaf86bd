"""System prompts in Trends and in the statistics."""

import pytest

from proxy.records import Context, Round, Usage
from proxy.store.migrations import migrations
from proxy.store.read.filters import TurnFilter
from proxy.store.read.stats import flag_rates
from proxy.store.read.usage.totals import usage
from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store

RULES = "You are Luna, a careful assistant for a bicycle shop."


async def ask(tap, system, **options):
    return await tap.record([{"role": "system", "content": system}, {"role": "user", "content": "Hi"}], **options)


@pytest.mark.parametrize("keep", ["true", "false"])
async def test_a_clock_starts_no_new_series_and_an_edit_does(tap, keep):
    tap.configure(f"thoughts.keep_context = {keep}")
    turns = [await ask(tap, f"Current time: 14:0{minute}\n{RULES}\nWe close at 17:00.") for minute in range(3)]
    await ask(tap, f"Current time: 14:05\n{RULES}\nWe close at 18:00.")
    groups = (await tap.get("/api/stats", by="prompt")).json()["groups"]
    series = (await tap.get("/api/trends", by="prompt")).json()["series"]
    assert [each["turns"] for each in groups] == [each["turns"] for each in series] == [3, 1]
    name = f"{RULES} We close at 17:00." if keep == "true" else groups[0]["key"]
    assert groups[0]["title"] == series[0]["title"] == name
    for key, count in ((groups[0]["key"], 3), (turns[0]["prompt_hash"], 1)):
        assert len((await tap.get("/api/turns", prompt_hash=key)).json()["turns"]) == count


async def test_prompts_that_open_alike_are_named_by_what_differs(tap):
    for ending in ("Be brief.", "Be thorough."):
        await ask(tap, f"{RULES * 4}\n{ending}")
    titles = {each["title"] for each in (await tap.get("/api/stats", by="prompt")).json()["groups"]}
    assert titles == {"You are Luna, a careful assist… Be brief.", "You are Luna, a careful assist… Be thorough."}


def test_older_turns_are_grouped_and_costed_when_the_database_is_migrated(tmp_path):
    def turn(minute):
        context = Context([{"role": "system", "content": f"Current time: 14:0{minute}\n{RULES}"}])
        round_ = Round(context=context, usage=Usage(500 * minute, 9, 0), timings={"prompt_ms": 8000}, duration_s=9)
        return make_turn(rounds=[round_], prompt_hash=f"hash{minute}", conversation="chat")

    with open_store(tmp_path) as db:
        store(db, turn(1), turn(2), make_turn(prompt_hash="unkept"))
        db.execute("ALTER TABLE turns DROP COLUMN prompt_key")
        next(each for each in migrations._migrations if each.name.endswith("prompt_keys")).fn(db)
        groups = flag_rates(db, TurnFilter(), "prompt")["groups"]
        [cause] = usage(db, TurnFilter(), "day")["causes"]
    assert (cause["line"], cause["seconds"], cause["requests"]) == ("Current time: <time>", 4, 1)
    assert [(each["title"], each["turns"]) for each in groups] == [(RULES, 2), ("unkept", 1)]
