"""Where the time went: the totals, the command, the terminal's line and the metrics."""

import asyncio
import json
import re

import pytest
from click.testing import CliRunner

from proxy.records import CacheLoss, Context, Flag, Round, TimeSplit, ToolCall, Usage
from tests.support.script import DONE, Gate, Raw, content
from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store
from thinktap.commands.usage import usage

CLOCK = CacheLoss("system_line", "", 900, 9, line="Now: [b]14:03", was="Now: [b]14:02", pattern="Now: …")
SENTENCE = "Let me check that once more. "


def tools(*names):
    return [{"type": "function", "function": {"name": name, "description": "word " * 150}} for name in names]


def timed(reasoning="", *, cached=0, offered=(), prompt_s=10, **fields):
    time = TimeSplit(prompt_s=prompt_s, thinking_s=20 if reasoning else 0, answer_s=2)
    context = Context(tools=tools(*offered))
    return Round(reasoning, "Hi.", usage=Usage(1000, 40, cached), time=time, context=context, **fields)


@pytest.fixture
def report(tap):
    async def report(*turns, **query):
        with open_store(tap.data_dir) as db:
            store(db, *turns)
        return (await tap.get("/api/usage", **query)).raise_for_status().json()

    return report


def costs(report):
    return {cause["kind"]: (round(cause["seconds"]), cause["requests"]) for cause in report["causes"]}


async def test_it_opens_with_the_costliest_cause_and_its_fix(tap, report):
    assert (await report())["summary"] == "No recorded turn matches."
    lost = [make_turn(agent="OpenCode", rounds=[timed(cache_loss=CLOCK)]) for _ in range(20)]
    found = await report(*lost, make_turn(agent="luna", rounds=[timed(cached=990, prompt_s=0.1)]), by="agent")
    assert found["summary"] == (
        "3 min went on reading prompts today, 3 min of it avoidable. "
        "3 min came from this line of OpenCode's system prompt:"
    )
    assert (found["prompt_s"], found["avoidable_s"], costs(found)) == (200.1, 180, {"system_line": (180, 20)})
    figures = ("key", "cache_hit_rate", "prompt_tokens_per_s", "completion_tokens_per_s", "avoidable_s")
    rows = [[group[name] for name in figures] for group in found["groups"]]
    assert rows == [["OpenCode", 0, 100, 20, 180], ["luna", 0.99, 100, 20, 0]]
    assert (await report(agent="luna"))["summary"].endswith("No avoidable time was found.")
    assert (await report(q="hello", flagged="false"))["requests"] == 21

    def run(*options):
        return CliRunner().invoke(usage, ["--data-dir", tap.data_dir, *options], catch_exceptions=False).output

    assert json.loads(run("--json", "--by", "agent")) == found
    assert run().splitlines()[:4] == [
        found["summary"],
        f"  was: {CLOCK.was}",
        f"  now: {CLOCK.line}",
        found["causes"][0]["fix"],
    ]


async def test_no_second_has_two_causes(report):
    def wasteful(**fields):
        round_ = timed(SENTENCE * 10, offered=["unused"], cache_loss=CLOCK)
        flag = Flag("looped", part="thinking", start=0, end=len(SENTENCE))
        return make_turn(rounds=[round_], flags=[flag, flag], **fields)

    parent = wasteful()
    parent.rounds[0].time.extra_s = 32
    turns = parent, wasteful(kind="background"), wasteful(origin="vote", parent_id=parent.id)
    for found in (await report(*turns), await report(origin="all")):
        assert costs(found) == {"background_requests": (32, 1), "loops": (18, 1), "system_line": (9, 1)}
        assert (found["total_s"], found["avoidable_s"]) == (96, 59)


async def test_unused_tools_cost_only_where_they_were_read(report):
    offered = ["read", "browse"]
    first = make_turn(agent="a", label="first", rounds=[timed(offered=offered)])
    later = make_turn(agent="a", rounds=[timed(cached=900, offered=offered, tool_calls=[ToolCall("read")])])
    for found in (await report(first, later), await report(label="first")):
        assert costs(found) == {"unused_tools": (2, 1)}
        assert found["causes"][0]["fix"].endswith("`thinktap tools --agent a --disable browse`.")


async def test_a_loop_of_calls_costs_its_repeats_unless_it_was_dismissed(report):
    rounds = [timed(tool_calls=[ToolCall("read", path)]) for path in "abbbb"]
    flags = (Flag("looped", part="tool_call", round=4, start=0, dismissed=each) for each in (False, True))
    assert costs(await report(*(make_turn(rounds=rounds, flags=[flag]) for flag in flags))) == {"loops": (6, 3)}


async def test_the_metrics_agree_with_the_totals(tap):
    await tap.record()
    await tap.record("And then?")
    found, text = (await tap.get("/api/usage")).json(), (await tap.get("/metrics")).text

    def metric(start):
        return sum(float(line.split()[-1]) for line in text.splitlines() if line.startswith(start))

    assert metric("thinktap_time_seconds_total") == pytest.approx(found["total_s"], abs=0.002)
    assert metric("thinktap_prompt_tokens_total") == found["prompt_tokens"] > 0


async def test_the_terminal_and_the_metrics_tell_of_a_lost_cache_without_the_line(tap_process, upstream):
    timings = {"cache_n": 0, "prompt_n": 900, "prompt_ms": 600, "predicted_n": 5, "predicted_ms": 100}
    end = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "timings": timings}
    history = []
    for minute in range(2):
        gate = Gate()
        upstream.queue(Raw(gate, content("Hi."), f"data: {json.dumps(end)}\n\n".encode(), DONE))
        asyncio.get_running_loop().call_later(0.9, gate.open)
        system = {"role": "system", "content": f"Current time: 14:0{minute}\n{SENTENCE * 120}"}
        history.append({"role": "user", "content": f"Question {minute}?"})
        turn = await tap_process.record([system, *history])
        history.append({"role": "assistant", "content": "Hi."})
    await tap_process.prints(turn["id"])
    first, second = (line for line in tap_process.output.splitlines() if "?turn=" in line)
    assert " tok/s" in first
    assert "cache lost" not in first
    assert "cache lost (0.6 s): a changing line in the system prompt" in second
    assert "Current time" not in tap_process.output
    metrics = (await tap_process.get("/metrics")).text
    assert re.search(r'cache_lost_seconds_total\{cause="system_line".*\} 0\.[56]', metrics)
