import copy
import gc
import random
import re
import weakref
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from proxy.analysis.case import Case
from proxy.analysis.checks.registry import CHECKS
from proxy.analysis.confidence import mean_confidence
from proxy.analysis.review import review
from proxy.analysis.tool_use.errors import error_line
from proxy.config.schema import Config
from proxy.records import Token, ToolCall, Truncation, Turn, joined_answer
from proxy.wire.dialects.base import Message, Tool
from tests.proxy.analysis.checks.cases import calling, reply
from tests.support.agent_turns import GREEN, NOT_FOUND, RED, bash, edit

CONFIG = Config.model_validate(
    {"review": {"patterns": [{"code": "sorry", "pattern": "sorry", "part": "both"}]}, "receipts": {"mode": "flag"}}
)
TOOLS = [Tool("get_date"), Tool("send_email"), Tool("search", schema={"type": "object", "required": ["q"]})]
THOUGHTS = [
    *("", "", "So the answer is clear.", "I don't know the exact price.", "Maybe $499, said Anna Veltri."),
    *("I should call send_email.", "Today is May 3, so 10 days from now is May 13.", "I am sorry.", "12 * 20 = 240."),
    *("I have to check this once more. " * 9, "It may be one of"),
]
ANSWERS = [
    *("", "", "It costs $499.", "It is $20, or $77 with tax.", "See src/app.py in v1.2.3.", "Ask Anna Veltri."),
    *("I'll send the email now.", "I've sent the email.", "Okay, the user wants a price.", "As an AI, I cannot."),
    *("12 × $20 = $240.", "That is $240.", "Done </think>", '<tool_call>{"name": "search"}</tool_call>', "I am sorry."),
    *("Done.<|im_end|>", "Das kostet nicht sehr viel, und wir haben es auch noch auf Lager."),
]
CALLS = [("search", '{"q": 1}')] * 6 + [("search", "{}"), ("get_date", ""), ("send_email", "{}"), ("nope", "{}")]
RESULTS = ["ok", "ok", "ok", "Error: it broke", "price: $499", "$20 each, 12 left", "src/app.py", "Anna Veltri, v1.2.3"]
ON_AN_AGENTS_WORD = {"false_claim", "unverified", "weakened_test"}


def fail(step):
    raise AssertionError(step)


def reviews(rounds, results):
    """Plays a tool loop. After each round, yields the case of the turn as it was left by the reviews so far."""
    turn = Turn(datetime.now(UTC), "What does it cost?", [])
    messages = [Message("system", "You are Mara."), Message("user", turn.user_text)]
    for number, round_ in enumerate(rounds):
        turn.rounds = [*turn.rounds, round_]
        turn.status = "awaiting_tools" if round_.tool_calls else "complete"
        turn.answer, turn.confidence = joined_answer(turn.rounds), mean_confidence(turn.rounds)
        case = Case(turn, CONFIG, list(messages), TOOLS, since=number)
        review(case, fail)
        yield case
        messages.append(Message("assistant", round_.answer))
        for call in round_.tool_calls:
            messages.append(Message("tool", next(results)))
            call.error = error_line(messages[-1].text)


def codes_by_round(*rounds, results=()):
    cases = reviews(rounds, iter([*results, *["ok"] * len(rounds)]))
    return [{flag.code for flag in case.turn.flags if flag.severity == "warning"} - {"no_trace"} for case in cases]


def random_round(rng, last):
    round_ = reply(" ".join(rng.sample(ANSWERS, rng.randrange(3))), rng.choice(THOUGHTS))
    if not last and rng.random() < 0.95:
        round_.tool_calls = [ToolCall(*rng.choice(CALLS)) for _ in range(rng.choice((1, 1, 1, 2)))]
    elif rng.random() < 0.2:
        round_.finish_reason = "length"
    if rng.random() < 0.1:
        round_.settings, round_.truncation = {"format": "json"}, Truncation(512, 500)
    for part, text in (("thinking", round_.reasoning), ("answer", round_.answer)) if rng.random() < 0.7 else ():
        pieces = re.finditer(r"\s*\S+", text)
        round_.tokens += [Token(piece[0], part, piece.start(), -rng.expovariate(0.9)) for piece in pieces]
    return round_


def random_work(rng):
    steps = [bash("python -m unittest", result) for result in (RED, RED, GREEN)]
    steps += [edit("calc.py", "-", "+"), edit("calc.py", "-", "+", NOT_FOUND)]
    steps += [edit("test_a.py", "pass", "@skip\npass"), edit("test_a.py", "@skip\npass", "pass")]
    steps += [replace(bash("ls"), answer=said) for said in ("All tests pass.", "I skipped a test.")]
    return [*map(copy.deepcopy, rng.choices(steps, k=rng.randrange(1, 9))), reply("I fixed calc.py. All tests pass.")]


def findings(turn):
    return turn.flags, turn.specifics, turn.names, turn.fact_confidence, turn.highlight, turn.risk_signals


def test_round_by_round_ends_as_one_review_of_the_whole_turn_does():
    seen = set()
    for seed in range(100):
        rng = random.Random(seed)
        length = 130 if seed == 99 else rng.choice((1, 1, 2, 3, 5, 8, 12))
        rounds = [random_round(rng, number == length - 1) for number in range(length)]
        *_, case = reviews(rounds, (rng.choice(RESULTS) for _ in range(1000)))
        whole = replace(case.turn, flags=[], specifics=[], names=[], reviewed=False)
        review(Case(whole, CONFIG, case.messages, TOOLS), fail)
        assert findings(case.turn) == findings(whole), seed
        seen |= {flag.code for flag in whole.flags}
    assert seen == {*CHECKS, "sorry"} - ON_AN_AGENTS_WORD - {"cache_lost"}


def test_so_does_a_coding_agents_turn():
    seen = set()
    for seed in range(100):
        turn = Turn(datetime.now(UTC), "Fix the bug.", [])
        for number, round_ in enumerate(random_work(random.Random(seed))):
            waiting = replace(round_, tool_calls=[ToolCall(call.name, call.arguments) for call in round_.tool_calls])
            turn.rounds, turn.status = [*turn.rounds, waiting], "awaiting_tools" if round_.tool_calls else "complete"
            review(Case(turn, CONFIG, since=number), fail)
            turn.rounds[-1] = round_
        whole = replace(turn, flags=[], reviewed=False)
        review(Case(whole, CONFIG), fail)
        found = [[flag for flag in each.flags if flag.code in ON_AN_AGENTS_WORD] for each in (turn, whole)]
        assert found[0] == found[1], seed
        seen |= {flag.code for flag in found[0]}
    assert seen == ON_AN_AGENTS_WORD


def test_review_changes_nothing_in_place():
    rng = random.Random(1)
    for case in reviews([random_round(rng, False) for _ in range(12)], iter(RESULTS * 9)):
        before = copy.deepcopy(case.turn)
        review(Case(replace(case.turn), CONFIG, case.messages[:2], TOOLS, since=case.since), fail)
        assert case.turn == before


def test_a_reviewed_request_is_freed_without_the_collector():
    gc.disable()
    try:
        rng = random.Random(1)
        cases = [weakref.ref(case) for case in reviews([random_round(rng, False) for _ in range(9)], iter(RESULTS * 9))]
        assert not any(case() for case in cases)
    finally:
        gc.enable()


def test_a_running_loop_has_what_is_certain_and_nothing_that_needs_an_ending():
    rounds = [calling("nope", thinking="I don't know.", answer="I'll send the email now.") for _ in range(3)]
    assert codes_by_round(*rounds) == [{"bad_tool_call"}, {"bad_tool_call"}, {"bad_tool_call", "looped"}]


@pytest.mark.parametrize(
    ("code", "first", "second", "results"),
    [
        ("ungrounded", calling("get_date", answer="It costs $499."), reply("Done."), ["price: $499"]),
        ("promised_tool", reply("I'll send the email now."), calling("send_email"), []),
        ("date_math", calling("send_email", thinking=THOUGHTS[6]), calling("get_date"), []),
        ("bad_tool_call", calling("get_date", answer=ANSWERS[13]), calling("search", '{"q": 1}'), []),
    ],
)
def test_a_later_round_withdraws_what_it_makes_untrue(code, first, second, results):
    assert codes_by_round(first, second, results=results) == [{code}, set()]


@pytest.mark.parametrize("before", [0, 97, 99, 118])
def test_polling_that_ends_is_no_loop(before):
    rounds = [calling("search", f'{{"q": {n}}}') for n in range(before)] + [calling("get_date") for _ in range(4)]
    found = codes_by_round(*rounds, reply("Done."), results=["ok"] * (before + 3) + ["ready"])
    assert found[-3:] == [{"looped"}, {"looped"}, set()]


def test_a_loop_stays_flagged_long_after_it_ended():
    rounds = [calling("get_date") for _ in range(3)] + [calling("search", f'{{"q": {n}}}') for n in range(150)]
    assert codes_by_round(*rounds)[2:] == [{"looped"}] * 151


def test_an_earlier_round_is_no_source_and_a_value_is_flagged_once():
    rounds = [calling("search", f'{{"q": {n}}}', "Hm.", answer) for n, answer in enumerate(["$499.", "", "", "$499."])]
    *_, case = reviews(rounds, iter(["ok"] * 4))
    assert [(fact.round, fact.verdict) for fact in case.turn.specifics] == [(0, "unsourced"), (3, "unsourced")]
    assert [(flag.code, flag.round) for flag in case.turn.flags] == [("ungrounded", 0)]


def test_a_turn_lacks_a_trace_only_once_it_has_ended():
    cases = reviews([calling("get_date"), reply("Done.")], iter(["ok"]))
    assert [(case.turn.receipt, len(case.turn.flags)) for case in cases] == [(None, 0), ("tainted", 1)]
