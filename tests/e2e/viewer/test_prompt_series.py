"""System prompts in Trends and in the statistics."""

import pytest

from proxy.records import Context, Round, Usage
from proxy.store.migrations import migrations
from proxy.store.read.filters import TurnFilter
from proxy.store.read.totals.stats import flag_rates
from proxy.store.read.usage.totals import usage
from tests.support.turns import make_turn, prompted_turns, store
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


async def series_of(tap, *groups, **query):
    with open_store(tap.data_dir) as db:
        store(db, *(turn for group in groups for turn in group))
    return (await tap.get("/api/trends", **{"by": "prompt"} | query)).json()["series"]


@pytest.mark.parametrize("between", [{"agent": "editor"}, {"model": "other"}, {}])
async def test_a_prompt_is_compared_with_its_own_previous_version(tap, between):
    old, _, new = await series_of(
        tap,
        prompted_turns(f"{RULES} Guess freely.", 30, 24, days_ago=9),
        prompted_turns("Translate into French.", 40, 0, days_ago=6, **between),
        prompted_turns(f"{RULES} Never guess a price.", 30, 9, days_ago=3),
        prompted_turns(f"{RULES} Never guess a price.", 50, 50, days_ago=2, model="tiny"),
    )
    [compared] = new["comparisons"]
    assert (compared["key"], compared["verdict"], old["comparisons"]) == (old["key"], "less", [])
    assert (compared["before"]["flag_rate"], compared["after"]["flag_rate"]) == (0.8, 0.3)
    assert compared["changed_at"] == new["first_at"]
    assert [tuple(each.values()) for each in compared["changes"][1:]] == [
        ("removed", "Guess freely."),
        ("added", "Never guess a price."),
    ]


async def test_unlike_prompts_are_versions_only_if_one_replaced_the_other(tap):
    days = [("Be a pirate.", 9), ("Translate into French.", 8), ("Be a pirate.", 7), ("Translate into French.", 6)]
    days += [("Write SQL only.", 5), ("Be a pirate.", 4)]
    _, french, sql = await series_of(tap, *(prompted_turns(text, 2, days_ago=ago) for text, ago in days))
    assert (french["comparisons"], [each["key"] for each in sql["comparisons"]]) == ([], [french["key"]])


async def test_server_errors_are_not_in_the_rate(tap):
    failed = [prompted_turns(RULES, 3, 3, status=status) for status in ("error", "interrupted")]
    for turn in failed[1]:
        turn.rounds[0].error = "the connection was lost"
    [series] = await series_of(tap, prompted_turns(RULES, 4, 1), *failed)
    assert (series["turns"], series["errors"], series["flag_rate"], series["points"][0]["flag_rate"]) == (
        10,
        6,
        0.25,
        0.25,
    )


async def test_the_newest_series_and_the_baseline_are_never_dropped(tap):
    [small] = prompted_turns("Small and old.", 1, days_ago=30, agent="editor")
    big = [prompted_turns(f"Rule {n}", 3, days_ago=20 - n) for n in range(10)]
    series = await series_of(tap, [small], *big, prompted_turns("New.", 1), baseline=small.prompt_hash)
    assert (len(series), series[0]["is_baseline"], series[-1]["title"]) == (8, True, "New.")
    assert [(each["key"], each["alike"]) for each in series[-1]["comparisons"]] == [(small.prompt_hash, False)]


async def test_a_model_is_compared_with_the_one_that_the_same_agent_used(tap):
    *_, new = await series_of(
        tap,
        prompted_turns(RULES, 20, 2, model="old", days_ago=3),
        prompted_turns(RULES, 20, 20, model="coder", agent="editor", days_ago=2),
        prompted_turns(RULES, 20, 15, model="new"),
        by="model",
    )
    assert [(each["key"], each["verdict"]) for each in new["comparisons"]] == [("old", "more")]
