"""eval assist."""

import asyncio
import json

import pytest

from introspection.evaluation.assist import paired_interval, score
from introspection.evaluation.assist_samples import Sample
from introspection.evaluation.questions import Question
from proxy.config.schema import Config
from proxy.records import RiskSignals, Round, Usage
from tests.support.personalities import PERSONALITIES
from tests.support.script import DROP, Reply, raw_json
from tests.support.turns import make_turn

TOKENS = 4


def city(name, chance=0.95, **fields):
    return Reply(f"It is in {name}", probs={name: chance}, **fields)


# The plain answer, the votes that it takes to decide, and the rethink. Lyon is right.
SURE = [city("Lyon")] * 3
FIXED = [city("Metz", 0.05), city("Lyon"), city("Lyon"), city("Lyon")]
BROKEN = [city("Lyon", 0.05), city("Metz"), city("Metz"), city("Lyon")]
SURE_BUT_WRONG = [city("Metz"), city("Lyon"), city("Lyon"), city("Lyon")]


@pytest.fixture
def assist(run, upstream, tmp_path):
    async def assist(count, *options, config="", reflect=False, modes=("vote", "rethink")):
        file, settings = tmp_path / "questions.jsonl", tmp_path / "assist.toml"
        rows = [{"question": f"Which city has museum {n}?", "answers": ["Lyon"]} for n in range(count)]
        file.write_text("\n".join(map(json.dumps, rows)))
        settings.write_text(config)
        words = ("eval", "assist", file, "--upstream", upstream.url, "--config", settings, *options)
        ran = await asyncio.to_thread(run, *words, *(f"--mode={mode}" for mode in [*modes, *["reflect"] * reflect]))
        return json.loads(ran.stdout) if "--json" in options else ran

    return assist


def figures(part, policy):
    tally = part["policies"][policy]
    return tally["right"], tally["fixed"], tally["broken"], tally["extra_tokens"] / TOKENS, tally["looked_at"]


async def test_each_policy_pays_only_for_the_subrequests_that_it_would_take(assist, upstream):
    upstream.queue(*SURE, *FIXED, *BROKEN, *SURE_BUT_WRONG)
    everything = (await assist(4, "--json"))["all"]
    assert figures(everything, "plain") == (2, 0, 0, 0, 0)
    assert figures(everything, "vote") == (2, 1, 1, 4, 0.5)
    assert figures(everything, "rethink") == (3, 1, 0, 2, 0.5)
    assert figures(everything, "always_vote") == (3, 2, 1, 7, 1)


async def test_a_vote_on_the_fact_costs_less_and_a_split_one_sharpens_the_risk(assist, upstream):
    upstream.queue(SURE[0], Reply(" Lyon"), FIXED[0], Reply(" Lyon"), Reply(" Lyon"), Reply(" now"))
    upstream.queue(city("Lyon", 0.05), Reply(" Lyon"), city("Metz"), Reply(" Nice"), Reply(" Pau"))
    everything = (await assist(4, "--json", modes=["fact"]))["all"]
    assert figures(everything, "fact") == (3, 1, 0, 1, 0.5)
    assert everything["policies"]["always_fact"]["outcomes"] == {"held": 2, "corrected": 1, "unsure": 1}
    assert everything["policies"]["always_fact"]["risk"]["auroc"] > everything["policies"]["plain"]["risk"]["auroc"]
    await upstream.stop()
    assert (await assist(4, "--json", modes=["fact"]))["all"] == everything


async def test_answers_of_low_risk_can_be_skipped(assist, upstream):
    upstream.queue(SURE[0], *FIXED)
    assert ("medium or high" in (await assist(2, "--skip-low")).stdout, len(upstream.asked)) == (True, 5)


async def test_reflection_stops_by_the_loops_rule_and_joins_a_finished_run(assist, upstream):
    upstream.queue(*SURE, *FIXED, *BROKEN, *SURE)
    without = (await assist(4, "--json"))["all"]["policies"]
    converges, mends, circles = [city("Lyon")], [city("Lyon")] * 2, [city("Metz"), city("Lyon")]
    upstream.queue(*converges, *mends, *circles, city("Metz"), city("Lyon", cut_off=True))
    everything = (await assist(4, "--json", reflect=True))["all"]
    assert "Your earlier answer: It is in Metz" in upstream.asked[15].json["messages"][1]["content"]
    assert figures(everything, "always_reflect") == (3, 1, 1, 7, 1)
    assert figures(everything, "reflect") == (4, 1, 0, 4, 0.5)
    assert everything["policies"]["always_reflect"]["outcomes"] == {"converged": 2, "cycle": 2}
    assert everything["policies"].items() > without.items()
    assert ("always reflect" in (await assist(4, reflect=True)).stdout, len(upstream.asked)) == (True, 21)


async def test_subrequests_have_fresh_seeds_a_warm_vote_and_a_deep_rethink(assist, upstream):
    upstream.queue(*FIXED, *FIXED)
    await assist(2, "--temperature", 0, config="[adaptive]\nfirst_budget = 8\ndeep_budget = 64")
    sent = [request.json for request in upstream.asked]
    assert len({body["seed"] for body in sent}) == 8
    shapes = [(body["temperature"], body["thinking_budget_tokens"]) for body in sent[:4]]
    assert shapes == [(0, 8), (0.7, 8), (0.7, 8), (0, 64)]


async def test_only_llama_server_is_sent_a_budget(assist, upstream):
    upstream.personality = PERSONALITIES["lm-studio"]()
    await assist(2, config="[adaptive]\nfirst_budget = 8\ndeep_budget = 64")
    assert {"thinking_budget_tokens" in request.json for request in upstream.asked} == {False}


async def test_the_proxys_own_second_looks_stay_out_of_it(assist, upstream):
    upstream.queue(*FIXED, *FIXED)
    result = await assist(2, "--json", config="[adaptive]\nenabled = true\nalways = true")
    assert (len(upstream.asked), result["all"]["policies"]["plain"]["right"]) == (8, 0)


async def test_a_run_resumes_and_is_scored_again_without_the_model(assist, upstream):
    upstream.queue(*FIXED, SURE[0], raw_json({"error": {"message": "out of memory"}}, 500))
    failed = await assist(2)
    assert (failed.exit_code, "question 2 failed" in failed.stderr) == (1, True)
    upstream.queue(*SURE[1:])
    result = await assist(2, "--json")
    assert (len(upstream.asked), figures(result["all"], "vote")) == (8, (2, 1, 0, 2, 0.5))
    await upstream.stop()
    assert await assist(2, "--json") == result
    assert (await assist(2, "--max-tokens", 9)).exit_code == 1


async def test_another_model_is_another_run(assist, upstream):
    first, second = await assist(2, "--json"), await assist(2, "--json", "--model", "other")
    assert (len(upstream.asked), first["conversation"] == second["conversation"]) == (12, False)


async def test_a_failed_reply_is_wrong_and_a_cut_one_is_no_vote(assist, upstream):
    upstream.queue(Reply(["It is in", " Lyon", DROP]))
    upstream.queue(city("Metz", 0.05), city("Lyon"), city("Lyon", cut_off=True), city("Metz"))
    upstream.queue(city("Metz", 0.05, cut_off=True))
    policies = (await assist(3, "--json"))["all"]["policies"]
    assert [tally["right"] for tally in policies.values()] == [0, 0, 0, 0]
    assert policies["always_vote"]["outcomes"] == {"unsure": 1}


async def test_the_recommendation_comes_from_the_tuning_questions_alone(assist, upstream):
    upstream.queue(*FIXED, *BROKEN, *SURE * 4)
    result = await assist(6, "--json")
    assert result["recommended"] == {"rethink_below": 0, "max_share": 0.25}
    assert figures(result["tuning"], "recommended_vote") == (3, 1, 0, 2, 0.3333)
    assert figures(result["reporting"], "recommended_vote") == (2, 0, 1, 2, 0.3333)
    assert "that gave -1 right answers for 8 tokens" in (await assist(6)).stdout


async def test_a_gain_on_the_reporting_questions_recommends_nothing(assist, upstream):
    upstream.queue(*SURE, *FIXED, *SURE * 4)
    text = (await assist(6)).stdout
    assert ("No trigger is recommended" in text, "No gain was shown" in text) == (True, True)


def test_the_share_limits_the_subrequests_and_is_tuned():
    def said(name, **fields):
        round_ = Round(answer=f"It is in {name}", usage=Usage(completion_tokens=TOKENS))
        return make_turn(question.question, rounds=[round_], **fields)

    question, samples = Question(question="Which city?", answers=["Lyon"]), []
    for number in range(50):
        plain = said("Metz" if number < 20 else "Lyon", risk=0.99 - number / 1000, risk_signals=RiskSignals("high"))
        samples += [Sample(question, plain, {"vote": [said("Lyon")] * (2 if number < 20 else 1)})] * 2
    result = score(samples, ["vote"], Config())
    assert figures(result["reporting"], "vote") == (42, 12, 0, 24, 0.24)
    # Twenty answers can be fixed, but half of always-voting's 70 looks pay for only seventeen.
    assert result["recommended"] == {"rethink_below": 0, "max_share": 0.35}


async def test_a_gain_beyond_chance_is_named(assist, upstream):
    upstream.queue(*SURE_BUT_WRONG * 4)
    assert "A gain beyond chance: always vote." in (await assist(4)).stdout


async def test_one_question_is_refused_before_the_model_is_asked(assist, upstream):
    refused = await assist(1)
    assert (refused.exit_code, "at least two" in refused.stderr, upstream.asked) == (1, True, [])


def test_the_paired_interval():
    assert paired_interval(0, 0, 98) == (-0.0277, 0.0277)
    assert paired_interval(19, 4, 98) == (0.0565, 0.2435)
