import pytest

from proxy.assist.voting import is_due
from proxy.config.loader import ConfigFile
from proxy.config.schema import Config
from proxy.records import RiskSignals
from tests.support.messages import assistant, result, user
from tests.support.personalities import LMStudio
from tests.support.script import Call, Gate, Raw, Reply, content, eventually, finish, raw_json
from tests.support.tap import payloads
from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store

QUESTION = "What is the capital of Australia?"
ON = "adaptive.enabled = true\n"
FACT = "adaptive.mode = 'fact'"


def city(name, p=0.95, **fields):
    return Reply(f"It is surely {name}", probs={name: p}, **fields)


SHAKY = city("Sydney", 0.1)


def said(response):
    chunks = [chunk for chunk in payloads(response.content) if chunk != "[DONE]"]
    return "".join(choice["delta"].get("content") or "" for chunk in chunks for choice in chunk["choices"])


async def assisted(tap, upstream, config, *replies, **options):
    tap.configure(ON + config)
    upstream.queue(*replies)
    response = await tap.ask(QUESTION, **options)
    turn = await tap.turn(response)
    return turn, [each["outcome"] for each in turn["assists"]], said(response)


@pytest.mark.parametrize(
    ("config", "others", "outcome"),
    [
        ("", [city("Sydney")], "held"),
        ("", [city("Perth"), city("Sydney")], "held"),
        ("", [city("Canberra"), city("Canberra")], "corrected"),
        ("", [city("Perth"), city("Canberra")], "unsure"),
        ("", [city("Canberra"), city("Canberra", cut_off=True)], "unsure"),
        ("adaptive.votes = 4", [city("Canberra")] * 3, "corrected"),
        ("", [raw_json({"error": {"message": "out of memory"}}, 500)], "failed"),
        ("adaptive.mode = 'rethink'", [city("Canberra")], "corrected"),
        ("adaptive.mode = 'rethink'", [city("Sydney")], "held"),
        ("adaptive.mode = 'rethink'", [city("Canberra", 0.2)], "kept"),
        ("adaptive.mode = 'rethink'\nadaptive.min_gain = 0.9", [city("Canberra")], "kept"),
    ],
)
async def test_outcomes(tap, upstream, config, others, outcome):
    turn, outcomes, text = await assisted(tap, upstream, config, SHAKY, *others)
    assert (outcomes, len(upstream.asked)) == ([outcome], 1 + len(others))
    assert text.endswith("Canberra") if outcome == "corrected" else text == "It is surely Sydney"
    assert len(await tap.turns(parent_id=turn["id"])) == len(others)
    assert await tap.metric("thinktap_assists_total", outcome=outcome) == await tap.metric("thinktap_turns_total") == 1
    assert await tap.metric("thinktap_extra_tokens_total") == turn["assists"][0]["tokens"]


async def test_votes_have_fresh_seeds_some_warmth_and_the_clients_key(tap, upstream):
    headers = {"Authorization": "Bearer key"}
    await assisted(tap, upstream, "", SHAKY, city("Perth"), city("Hobart"), seed=1, temperature=0, headers=headers)
    bodies = [asked.json for asked in upstream.asked]
    assert (len({body["seed"] for body in bodies}), [body["temperature"] for body in bodies]) == (3, [0, 0.7, 0.7])
    assert upstream.asked[2].headers["Authorization"] == "Bearer key"


@pytest.mark.parametrize(
    ("reply", "options"),
    [
        (city("Canberra"), {}),
        (city("Sydney", 0.1, cut_off=True), {}),
        *((SHAKY, {"headers": {"X-Thinktap-Kind": kind}}) for kind in ("agent", "structured", "background")),
    ],
)
async def test_replies_that_cost_nothing_extra(tap, upstream, reply, options):
    assert (await assisted(tap, upstream, "", reply, **options))[1] == []
    assert len(upstream.asked) == 1


@pytest.mark.parametrize("personality", [LMStudio()])
@pytest.mark.parametrize(("always", "outcomes"), [("false", []), ("true", ["held"])])
async def test_without_probabilities_only_always_triggers(tap, upstream, always, outcomes):
    assert (await assisted(tap, upstream, f"adaptive.always = {always}", SHAKY, SHAKY))[1] == outcomes


async def test_a_turn_that_called_a_tool_is_never_rerun(tap, upstream):
    tap.configure(ON + "adaptive.always = true")
    upstream.queue(Reply(calls=[Call("atlas")]), SHAKY)
    await tap.ask(QUESTION, tools=["atlas"])
    await tap.ask([user(QUESTION), assistant("", Call("atlas")), result(Call("atlas"), "?")], tools=["atlas"])
    assert len(upstream.asked) == 2


async def test_only_the_shakiest_share_once_a_model_has_fifty_turns(tap, upstream):
    risky = make_turn(risk=0.8, risk_signals=RiskSignals("high"))
    assert [is_due(risky, [0.9] * count, Config()) for count in (49, 50)] == [True, False]
    with open_store(tap.data_dir) as db:
        store(db, *(make_turn(model="tiny", risk=1 if n < 20 else 0) for n in range(50)))
    assert (await assisted(tap, upstream, "", SHAKY))[1] == []
    assert (await assisted(tap, upstream, "adaptive.max_share = 0.5", SHAKY, SHAKY))[1] == ["held"]


async def test_a_low_mean_probability_triggers_only_if_asked_to(tap, upstream):
    assert (await assisted(tap, upstream, "adaptive.rethink_below = 1", city("Perth"), city("Perth")))[1] == ["held"]


async def test_a_split_vote_raises_the_risk(tap, upstream):
    alone, _, _ = await assisted(tap, upstream, "", city("Sydney"))
    split, _, _ = await assisted(tap, upstream, "adaptive.always = true", city("Sydney"), city("Perth"), city("Hobart"))
    assert (split["risk"] > alone["risk"], split["risk_signals"]["checks"]) == (True, ["split_vote"])


@pytest.mark.parametrize(
    ("rests", "outcome"),
    [
        ([" Sydney, the"], "held"),
        ([" Perth.", " the city Sydney"], "held"),
        ([" Perth.", " Hobart."], "unsure"),
        ([" in the", " in the"], "unsure"),
        ([" Port Lincoln", " Port Douglas"], "unsure"),
        ([" Canberra, in", " Canberra.", " the south."], "corrected"),
    ],
)
async def test_a_vote_on_the_fact_goes_on_from_just_before_it(tap, upstream, rests, outcome):
    turn, outcomes, text = await assisted(tap, upstream, FACT, SHAKY, *map(Reply, rests), max_tokens=99)
    assert (outcomes, len(upstream.asked)) == ([outcome], 1 + len(rests))
    body = upstream.asked[1].json
    assert (body["messages"][-1]["content"], body["max_tokens"]) == ("It is surely", 4)
    assert text.endswith("\nIt is surely Canberra, in the south.") == (outcome == "corrected")
    assert upstream.asked[-1].json["max_tokens"] == (99 if outcome == "corrected" else 4)
    children = await tap.turns(parent_id=turn["id"])
    assert (await tap.turn(children[-1]))["answer"] == f"It is surely{rests[0]}"


@pytest.mark.parametrize(("answer", "outcome"), [("It is Canberra.", "corrected"), ("It is Sydney.", "held")])
async def test_a_fact_from_the_thinking_is_asked_there_and_the_whole_answers_decide(tap, upstream, answer, outcome):
    first = Reply("It is Sydney.", reasoning="Hmm, maybe Sydney, not sure.", probs={"Sydney,": 0.02, "Sydney": 0.02})
    other = Reply("", reasoning=" Canberra, or")
    _, outcomes, text = await assisted(tap, upstream, FACT, first, other, other, Reply(answer, reasoning=" so."))
    begun = [(each.json["continue_final_message"], each.json["messages"][-1]) for each in upstream.asked[1:]]
    assert [(part, said["reasoning_content"]) for part, said in begun[1:]] == [
        ("reasoning_content", "Hmm, maybe"),
        ("reasoning_content", "Hmm, maybe Canberra, or"),
    ]
    assert (outcomes, text.endswith(answer)) == ([outcome], True)


async def test_a_reply_that_is_replaced_gets_a_whole_vote(tap, upstream):
    config = f"{FACT}\nadaptive.delivery = 'replace'"
    _, outcomes, text = await assisted(tap, upstream, config, SHAKY, city("Canberra"), city("Canberra"))
    assert (outcomes, text) == (["corrected"], "It is surely Canberra")


@pytest.mark.parametrize("personality", [LMStudio()])
async def test_other_servers_get_a_whole_vote(tap, upstream):
    await assisted(tap, upstream, f"{FACT}\nadaptive.always = true", SHAKY, SHAKY)
    assert upstream.asked[1].json["messages"] == upstream.asked[0].json["messages"]


async def test_measuring_in_silence(tap, upstream):
    config = "adaptive.speak_corrections = false"
    turn, outcomes, text = await assisted(tap, upstream, config, SHAKY, city("Canberra"), city("Canberra"))
    assert (outcomes, text, turn["delivered"]) == (["corrected"], "It is surely Sydney", None)
    totals = (await tap.get("/api/numbers")).json()["second_looks"]
    assert (totals["turns"], totals["changed"], len(await tap.turns(second_look="corrected"))) == (1, 0, 1)


async def test_off_the_record_it_still_votes_and_stores_nothing(tap, upstream):
    tap.configure(ON)
    upstream.queue(SHAKY, city("Canberra"), city("Canberra"))
    assert said(await tap.ask(QUESTION, headers={"X-Thinktap-Record": "off"})).endswith("Canberra")
    assert (await tap.turns(origin="all"), b"Canberra" in tap.stored_bytes()) == ([], False)


@pytest.mark.parametrize(("form", "beat"), [("comment", b": thinktap"), ("event", b'"delta":{},"finish_reason":null')])
async def test_the_answer_streams_first_and_the_connection_is_kept_alive(tap, upstream, form, beat):
    tap.configure(f"{ON}adaptive.keepalive_s = 0.05\nadaptive.keepalive = '{form}'")
    upstream.queue(SHAKY, Reply([gate := Gate(), "It is Sydney"]))
    async with tap.asking(QUESTION) as live:
        await live.sees(beat)
        assert (b"Sydney" in live.body, b"[DONE]" in live.body) == (True, False)
        gate.open()
        await live.sees(b"[DONE]")


@pytest.mark.parametrize("stream", [True, False])
async def test_a_hang_up_stops_a_hidden_vote(tap_process, upstream, stream):
    tap_process.configure(ON)
    upstream.queue(SHAKY, Raw(gate := Gate()))
    async with tap_process.asking(QUESTION, stream=stream):
        await gate.reached()
    await eventually(lambda: upstream.asked[1].hung_up)
    assert (await tap_process.only_turn())["assists"][0]["outcome"] == "cancelled"


async def test_the_time_limit(tap, upstream):
    _, outcomes, text = await assisted(tap, upstream, "adaptive.time_limit_s = 0.2", SHAKY, Raw(Gate()))
    assert (outcomes, text) == (["timed_out"], "It is surely Sydney")


async def test_a_vote_gives_way_to_a_waiting_client(tap, upstream):
    tap.configure(ON)
    upstream.queue(SHAKY, Raw(voting := Gate()), Raw(queued := Gate(), content("Hi"), finish()))
    async with tap.asking(QUESTION) as first:
        await voting.reached()
        async with tap.asking("Hello?") as second:
            await first.sees(b"[DONE]")
            queued.open()
            await second.sees(b"[DONE]")
    assert (await tap.turn(first.response))["assists"][0]["outcome"] == "yielded"


async def test_a_correction_comes_after_text_on_the_finishing_chunk_and_closes_an_open_block(tap, upstream):
    last = b'data: {"choices":[{"index":0,"delta":{"content":" on"},"finish_reason":"length"}]}\n\ndata: [DONE]\n\n'
    _, outcomes, text = await assisted(tap, upstream, "", Raw(content("<think>on and"), last), Reply("Canberra."))
    assert (outcomes, text) == (["answered"], "<think>on and on</think>\n\nCanberra.")


@pytest.mark.parametrize(("own", "sent"), [({}, 64), ({"thinking_budget_tokens": 9}, 9)])
async def test_budgets(tap, upstream, own, sent):
    config = "adaptive.mode = 'rethink'\nadaptive.first_budget = 64\nadaptive.deep_budget = 512"
    await assisted(tap, upstream, config, SHAKY, SHAKY, **own)
    assert [asked.json["thinking_budget_tokens"] for asked in upstream.asked] == [sent, 512]


@pytest.mark.parametrize(("task", "limit"), [("Write a title for this chat.", 200), ("Summarise this chat.", None)])
async def test_background_requests_do_not_think(tap, upstream, task, limit):
    tap.configure("adaptive.quiet_background = true")
    upstream.queue(Reply("Capitals"))
    await tap.ask(task, headers={"X-Thinktap-Kind": "background"}, chat_template_kwargs={"mine": 1})
    body = upstream.asked[0].json
    assert (body["chat_template_kwargs"], body.get("max_tokens")) == ({"mine": 1, "enable_thinking": False}, limit)


async def test_a_server_that_refuses_our_edit_gets_the_clients_own_request(tap, upstream):
    refusal = raw_json({"error": {"message": "unknown field"}}, 400)
    turn, _, text = await assisted(tap, upstream, "adaptive.first_budget = 8", refusal, refusal, city("Canberra"))
    assert (text, "thinking_budget_tokens" in turn["rounds"][0]["settings"]) == ("It is surely Canberra", False)


def test_assist_gives_way_to_the_file(tmp_path):
    (path := tmp_path / "config.toml").write_text("grounding.mode = 'check'")
    config = ConfigFile(path, assist=True).current()
    assert (config.grounding.mode, config.adaptive.enabled, config.grounding.remind) == ("check", True, True)
    assert config.adaptive.mode == "fact"
    path.write_text("adaptive = { mode = 'vote', rethink_below = 0.75 }")
    adaptive = ConfigFile(path, assist=True).current().adaptive
    assert (adaptive.mode, adaptive.rethink_below) == ("vote", 0.75)
