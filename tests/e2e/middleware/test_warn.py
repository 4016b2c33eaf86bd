"""The one line that says in the chat that a reply is likely a guess."""

import pytest

from proxy.config.schema import GroundingConfig
from tests.support.clients import hear
from tests.support.messages import CONVERSATION_APIS, assistant, user
from tests.support.script import Reply

QUESTION, ANSWER = "Who directed that film?", "It was directed by Ralph Nelson."
DOUBTS = "Maybe Ralph Nelson? Wait, I'm not sure. " + "Hmm, maybe not. Wait, I'm not sure. Perhaps he did. " * 8
GUESS = Reply(ANSWER, DOUBTS, probs={"Ralph": 0.01})
ON = "adaptive.warn = true\n"


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("api", [*CONVERSATION_APIS])
async def test_one_line_that_the_model_never_sees(tap, upstream, api, stream):
    tap.configure(ON)
    upstream.queue(GUESS, Reply("Bye."))
    heard = await hear(tap, api, stream, QUESTION)
    answer, line = heard.text.split("\n\n")
    turn = await tap.only_turn()
    assert (answer, len(upstream.asked), turn["answer"], turn["delivered"]) == (ANSWER, 1, ANSWER, heard.text)
    assert line.startswith("⚠ ") and "likely a guess" in line
    assert line.endswith(f" {tap.viewer_url}/thoughts/?turn={turn['id']}")
    assert (await hear(tap, api, stream, [user(QUESTION), assistant(heard.text), user("Thanks.")])).text == "Bye."
    assert ANSWER in str(upstream.asked[1].json) and "guess" not in str(upstream.asked[1].json)


@pytest.mark.parametrize(
    ("config", "reply", "kind"),
    [
        ("", GUESS, "chat"),
        (f"{ON}adaptive.speak_corrections = false", GUESS, "chat"),
        (ON, Reply(ANSWER, "That is Ralph Nelson.", probs={"Ralph": 0.99, "Nelson.": 0.99}), "chat"),
        (ON, Reply(ANSWER, DOUBTS, probs=GUESS.probs, cut_off=True), "chat"),
        *((ON, GUESS, kind) for kind in ("agent", "structured", "background")),
    ],
)
async def test_replies_that_get_no_line(tap, upstream, config, reply, kind):
    tap.configure(config)
    upstream.queue(reply)
    response = await tap.ask(QUESTION, stream=False, headers={"X-Thinktap-Kind": kind})
    assert response.json()["choices"][0]["message"]["content"] == ANSWER


async def test_it_takes_the_place_of_the_hedge_and_has_no_link_to_nothing(tap, upstream):
    tap.configure(f"{ON}grounding.mode = 'hedge'\nthoughts.enabled = false")
    upstream.queue(Reply("It costs $499.", DOUBTS, probs={"$499.": 0.01}))
    _, line = (await hear(tap, "chat", True, "How much is the lamp?")).text.split("\n\n")
    assert "499” is likely a guess: the model gave it " in line
    assert "http" not in line and GroundingConfig().hedge_line not in line


async def test_an_unsure_vote_says_so(tap, upstream):
    tap.configure(f"{ON}adaptive.enabled = true\nadaptive.always = true\nadaptive.mode = 'vote'")
    upstream.queue(Reply("It is Sydney."), Reply("It is Perth."), Reply("It is Hobart."))
    _, line = (await hear(tap, "chat", True, "What is the capital of Australia?")).text.split("\n\n")
    assert "Asked again, the model gave different answers." in line


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    "config",
    [
        "grounding.mode = 'hedge'\nadaptive.mode = 'fact'",
        "grounding.mode = 'hedge'\nadaptive.mode = 'vote'",
        "grounding.mode = 'check'\nadaptive.mode = 'vote'",
        "grounding.mode = 'hedge'\nadaptive.delivery = 'replace'",
    ],
)
async def test_an_unsure_vote_and_a_hedge_are_one_line_turn_after_turn(tap, upstream, config, stream):
    tap.configure(f"{ON}adaptive.enabled = true\n{config}")
    messages, answers = [], []
    for thing, price in (("lamp", "$499."), ("desk", "$857.")):
        answers.append(f"It costs {price}")
        upstream.queue(Reply(answers[-1], probs={price: 0.01}), Reply("It costs $12."), Reply("It costs $75."))
        messages.append(user(f"How much is the {thing}?"))
        text = (await hear(tap, "chat", stream, messages)).text
        answer, line = text.split("\n\n")
        assert answer == answers[-1] and "Asked again, the model gave different answers." in line
        messages.append(assistant(text))
    upstream.queue(Reply("Bye."))
    await hear(tap, "chat", stream, [*messages, user("Thanks.")])
    assert [each["content"] for each in upstream.asked[-1].json["messages"][1::2]] == answers
    assert not any("guess" in str(each.json) for each in upstream.asked)


async def test_another_language_gets_no_english(tap, upstream):
    tap.configure(ON)
    upstream.queue(Reply("Der Film ist von 1963 und lang.", probs={"1963": 0.01}))
    _, line = (await hear(tap, "chat", True, "Von wann ist der Film?")).text.split("\n\n")
    assert line.startswith("⚠ 1963? (") and "guess" not in line


async def test_nor_does_its_hedge(tap, upstream):
    tap.configure("grounding.mode = 'hedge'")
    upstream.queue(Reply("Die Lampe kostet $499 und ist neu.", probs={"$499": 0.01}))
    _, line = (await hear(tap, "chat", True, "Was kostet die Lampe?")).text.split("\n\n")
    assert line.startswith("⚠ $499 ? http")
