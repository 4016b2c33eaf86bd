"""No feature can break a reply, and none can hold up another's."""

import asyncio
import inspect
import threading

import pytest

from proxy import reviewer
from proxy.middleware.loops.end_text_loops import EndTextLoops
from proxy.middleware.order import ORDER
from proxy.middleware.thinking.prompt_notes import PromptNotes
from proxy.middleware.thinking.require_reasoning import RequireReasoning
from tests.support.messages import assistant, result, user
from tests.support.script import PATIENCE, Call, Reply, eventually
from tests.support.shop import PRICE, SERVER, shop

__all__ = ["shop"]
SEARCH = Call("web_search", id="theirs_1")
MIXED = Reply("One moment.", calls=[PRICE, SEARCH])
INVENTED = Reply("It costs $499.")
# The settings and the replies with which each would change what the client gets, or what the model is sent.
ACTS_ON = {
    "PromptNotes": ("receipts.elicit = true", [INVENTED]),
    "ThinkingBudget": ("adaptive.first_budget = 5", [INVENTED]),
    "OfferTools": (SERVER, [MIXED]),
    "RepairTextCalls": (
        "tools.rescue = true",
        [Reply('<tool_call>{"name": "web_search", "arguments": {}}</tool_call>')],
    ),
    "RunTools": (SERVER, [MIXED]),
    "FollowThrough": ("adaptive.follow_through = true", [Reply("Let me search the web."), Reply(calls=[SEARCH])]),
    "PointOutStepLoops": ("adaptive.stop_loops = true", [INVENTED]),
    "EndTextLoops": ("adaptive.stop_loops = true", [INVENTED]),
    "Stabilize": ("cache.stabilize = true", [INVENTED]),
    "SpareSlot": ("cache.stabilize = true", [INVENTED]),
    "VerifyClaims": ("adaptive.verify_claims = true", [INVENTED]),
    "VoteOrRethink": ("adaptive = { enabled = true, always = true }", [Reply("It costs $20."), INVENTED, INVENTED]),
    "SelfCheck": ("adaptive.self_check = true", [Reply("It is."), Reply("Problem: no price."), INVENTED]),
    "UnsourcedDetails": ("grounding.mode = 'hedge'", [INVENTED]),
    "Warn": ("adaptive.warn = true", [INVENTED]),
    "RequireReasoning": ("receipts.mode = 'flag'", [INVENTED]),
    "RememberUnsourced": ("grounding.remind = true", [INVENTED]),
    "RememberToolHistory": ("tools.max_rounds = 2", [INVENTED]),
}
HOOKS = ("enabled", "prepare", "hold", "watch", "watcher", "finish")


def break_hook(patch, member, hook):
    """It does all its work first, since that is what has to be undone."""
    real = getattr(member, "watch" if hook == "watcher" else hook)

    def broken(self, *arguments):
        real(self, *arguments)
        return (lambda event: 1 / 0) if hook == "watcher" else 1 / 0

    async def broken_later(self, *arguments):
        await real(self, *arguments)
        raise ZeroDivisionError

    patch.setattr(member, real.__name__, broken_later if inspect.iscoroutinefunction(real) else broken)


@pytest.mark.parametrize("member", ORDER, ids=lambda member: member.__name__)
async def test_whichever_hook_fails_the_client_gets_the_servers_own_reply(tap, upstream, shop, member):
    settings, replies = ACTS_ON.get(member.__name__, ("", [INVENTED]))
    tap.configure(f"thoughts.token_probs = false\n{settings}")
    cases = [(hook, True) for hook in HOOKS] + [("prepare", False), ("finish", False)]
    if member is EndTextLoops:
        cases.pop()  # the client's one body is then made from the server's stream
    for number, (hook, stream) in enumerate(cases, 1):
        upstream.forget()
        upstream.queue(*replies)
        with pytest.MonkeyPatch.context() as patch:
            if member is not EndTextLoops:  # it shares its setting
                patch.setattr(EndTextLoops, "enabled", lambda self, config: False)
            break_hook(patch, member, hook)
            response = await tap.ask(f"Price {number}?", stream=stream, tools=["web_search"])
        asked, turn = upstream.asked[0], await tap.turn(response)
        # Once the calls are ours to answer, that is RunTools' work, which is not broken here.
        if not (member.__name__ == "OfferTools" and hook in ("watcher", "finish")):
            assert (hook, response.status_code, response.content) == (hook, 200, asked.sent)
            assert (turn["delivered"] or turn["answer"]) == replies[0].text("answer")
            assert turn["status"] == ("awaiting_tools" if replies[0].calls else "complete")
        if hook == "prepare" and member.__name__ != "RunTools":
            assert asked.body == response.request.content
        name = member.label or member.__name__
        assert await tap.metric("thinktap_middleware_failures_total", middleware=name) == number


@pytest.mark.parametrize("hook", HOOKS)
async def test_a_hold_that_fails_withholds(tap, upstream, monkeypatch, hook):
    tap.configure("receipts = { mode = 'hold', wait_s = 0.01 }")
    break_hook(monkeypatch, RequireReasoning, hook)
    upstream.queue(Reply("Secret."), Reply("Secret."))
    body = (await tap.ask()).text
    assert "receipt_unchecked" in body and "Secret" not in body


async def test_a_hang_up_while_the_request_is_prepared_leaves_the_turn_to_be_continued(tap, upstream, monkeypatch):
    tap.configure("receipts.elicit = true")
    upstream.queue(Reply(calls=[SEARCH]), Reply("Done."))
    first = await tap.record("Find it.", tools=["web_search"])
    history = [user("Find it."), assistant("", SEARCH), result(SEARCH, "Found.")]
    began, ended = asyncio.Event(), asyncio.Event()

    async def slow(self, exchange):
        began.set()
        try:
            await asyncio.Event().wait()
        finally:
            ended.set()

    with monkeypatch.context() as patch:
        patch.setattr(PromptNotes, "prepare", slow)
        async with tap.asking(history, tools=["web_search"]):
            await began.wait()
        await ended.wait()
    turn = await tap.record(history, tools=["web_search"])
    assert (turn["id"], turn["status"], len(turn["rounds"])) == (first["id"], "complete", 2)


@pytest.fixture
def slow_review(monkeypatch):
    """The review of an answer that says "slowly" waits for this event."""
    go, real = threading.Event(), reviewer.review

    def review(case, on_failure):
        if "slowly" in case.turn.answer:
            go.wait(PATIENCE)
        real(case, on_failure)

    monkeypatch.setattr(reviewer, "review", review)
    yield go
    go.set()


async def stored(tap, response):
    """As it is now, without waiting for its review."""

    async def read():
        found = await tap.http.get(f"{tap.viewer_url}/api/turns/{response.headers['X-Thinktap-Turn']}")
        return found.is_success and found.json()

    return await eventually(read)


async def test_a_slow_review_holds_up_no_reply_and_its_flags_follow(tap, upstream, slow_review):
    long = Reply(["It goes slowly. " * 1000], cut_off=True)
    upstream.queue(*[long] * 6, Reply("Short, and", cut_off=True))
    responses = [await tap.http.send(tap.request()) for _ in range(7)]
    assert not any([(await stored(tap, response))["reviewed"] for response in responses[:6]])

    async def short_one_is_reviewed():
        return (await stored(tap, responses[6]))["reviewed"]

    await eventually(short_one_is_reviewed)
    slow_review.set()
    turn = await tap.turn(responses[0])
    assert turn["reviewed"] and "cut_off" in [flag["code"] for flag in turn["flags"]]
    assert await tap.metric("thinktap_flags_total", flag="cut_off") == 7


async def test_a_tool_loop_goes_on_while_its_review_lags(tap, upstream, slow_review):
    broken = Call("web_search", "{not json", "theirs_1")
    upstream.queue(Reply("It goes slowly.", calls=[broken]), Reply("And then", cut_off=True))
    await tap.http.send(tap.request("Find it.", tools=["web_search"]))
    history = [user("Find it."), assistant("It goes slowly.", broken), result(broken, "Found.")]
    response = await tap.http.send(tap.request(history, tools=["web_search"]))
    slow_review.set()
    turn = await tap.turn(response)
    assert {(flag["code"], flag["round"]) for flag in turn["flags"]} >= {("bad_tool_call", 0), ("cut_off", 1)}
    assert (turn["reviewed"], await tap.metric("thinktap_turns_total")) == (True, 1)


async def test_a_running_tool_loop_has_its_flags_at_once(tap, upstream):
    history = [user("Fix it.")]
    for number in range(5):
        call = Call("edit", '{"old": "a"}', f"call_{number}")
        upstream.queue(Reply(calls=[call]))
        turn = await tap.record(history, tools=["edit"])
        history += [assistant("", call), result(call, "Error: the old text is not in the file.")]
    assert (turn["status"], len(turn["rounds"]), turn["reviewed"]) == ("awaiting_tools", 5, True)
    assert "looped" in [flag["code"] for flag in turn["flags"] if flag["severity"] == "warning"]
