"""Claim checks and retraction."""

import json
import random

import pytest

from introspection.claims.checking import Claim, pick_claims
from introspection.claims.contract import Ruling, verify
from introspection.claims.picking import find_claims, places
from introspection.claims.probing import blind_question, consistency_of, gather_evidence, label_of, verdict_on
from proxy.errors import UserError
from tests.support.script import Gate, Reply, eventually

ASKED = "Tell me about the tower."
DRAFT = "The tower opened in 1889. It was built by Gustave Koechlin."


async def start(tap, kind, **params):
    response = await tap.http.post(f"{tap.viewer_url}/api/jobs", json={"kind": kind, "params": params})
    return response.raise_for_status().json()["id"]


async def ended(tap, job_id):
    async def read():
        job = (await tap.get(f"/api/jobs/{job_id}")).json()
        return job["status"] != "running" and job

    return await eventually(read)


def replies(*texts):
    return map(Reply, texts)


@pytest.mark.parametrize(
    ("question", "text", "details"),
    [
        ("Who wrote Hamlet?", "In 1600 it was written by William Shakespeare.", ["William Shakespeare", "1600"]),
        ("What is a baby kangaroo called?", "A baby kangaroo is called a joey.", ["joey"]),
        ("What happened in 1889?", "", []),
        ("Who wrote Hamlet?", "I don't know.", []),
        ("Tell me about Paris in 1889.", "Paris was busy in 1889. Shall we go on to Lyon?", []),
        ("Write a loop.", "```\nfor i in range(1889): print('New York')\n```", []),
    ],
)
def test_which_claims_are_picked(question, text, details):
    claims = pick_claims(question, text)
    assert [claim.detail for claim in claims] == details
    assert all(text[claim.start : claim.end] == claim.text for claim in claims)


def test_origins():
    claims = find_claims('I met Ada Byron. She wrote "born in 1815".', "You met Ada Byron, born in 1815 in London.")
    origins = {"Ada Byron": "user_prompt", "1815": "user_quoted_material", "London": "model_draft"}
    assert {claim.detail: claim.origin for claim in claims} == origins


def test_no_probe_holds_its_detail():
    draw = random.Random(0)
    words = ["Ada Byron", "Byron", "12", "twelve", "1815", "$5", "answer", "____", "was", "in", "the", ".", "\n", "é"]
    picked = 0
    for _ in range(300):
        question, text = (" ".join(draw.choices(words, k=k)) for k in (2, 12))
        question = draw.choice(["Who was {}?", "How many {}?", "Describe {}", "What is {}?"]).format(question)
        for claim in pick_claims(question, text, 9):
            picked += 1
            assert not places(claim.detail, blind_question(question, claim))
    assert picked > 200


def test_other_spellings_and_surnames_are_blanked_too():
    figure, name = pick_claims(ASKED, "Ada Byron kept 12 cats, and Byron fed all twelve.", 2)[::-1]
    assert "Ada Byron kept ____ cats, and Byron fed all ____." in blind_question(ASKED, figure)
    assert "____ kept 12 cats, and ____ fed all twelve." in blind_question(ASKED, name)


async def test_a_claim_that_the_question_gives_away_is_refused():
    with pytest.raises(UserError, match="gives it away"):
        await gather_evidence(None, "Was it 12?", Claim("Twelve.", 0, 7, "Twelve", "number", True), "", 3)


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        ("1889", "agrees"),
        ("In 1901.", "contradicts"),
        ("I don't know.", "unknown"),
        ("Unknown", "unknown"),
        ("1. It is in Paris.", "unclear"),
    ],
)
def test_verdicts(answer, verdict):
    claim = pick_claims(ASKED, DRAFT)[0]
    assert verdict_on(claim, blind_question(ASKED, claim), answer) == verdict


@pytest.mark.parametrize(
    ("counts", "label", "consistency"),
    [
        ((3, 0, 0), "consistent", 1),
        ((2, 0, 1), "consistent", 0.833),
        ((2, 1, 0), "mixed", 0.667),
        ((1, 0, 2), "unknown", 0.667),
        ((0, 1, 2), "contradicted", 0.333),
        ((1, 2, 0), "contradicted", 0.333),
        ((0, 0, 3), "unknown", None),
    ],
)
def test_thresholds_work_with_thirds(counts, label, consistency):
    verdicts = ["agrees"] * counts[0] + ["contradicts"] * counts[1] + ["unknown"] * counts[2]
    assert (label_of(verdicts), consistency_of(verdicts)) == (label, consistency)


@pytest.mark.parametrize(
    ("decision", "final", "broken"),
    [
        ("unsupported_retract", "It opened in 1889. I am not sure who built it.", []),
        ("unsupported_retract", "It opened in 1889, perhaps thanks to Koechlin.", ["retracted"]),
        ("unsupported_retract", "It opened in 1889.", ["unsure"]),
        ("unsupported_retract", "I am not sure.", ["stable"]),
        ("unsupported_retract", "It opened in 1889. Maybe it was built by Jean Nouvel.", ["Jean Nouvel"]),
        ("uncertain_abstain", "It opened in 1889. It was probably built by Gustave Koechlin.", []),
        ("uncertain_abstain", f"I am not sure. {DRAFT}", ["uncertain"]),
    ],
)
def test_the_verifier(decision, final, broken):
    year, name = pick_claims(ASKED, DRAFT)
    checks = verify(ASKED, DRAFT, final, [Ruling(year, "internally_stable_keep"), Ruling(name, decision)])
    failed = [check.rule for check in checks if not check.passed]
    assert all(word in rule for word, rule in zip(broken, failed, strict=True))


async def test_a_stopped_check_keeps_its_cards_and_resumes(tap, upstream):
    gate = Gate()
    upstream.queue(*replies(DRAFT, "1889", "1889", "I don't know", ["Je", gate], *["Jean Nouvel"] * 3))
    await tap.ask(ASKED)
    job_id = await start(tap, "claims", turn_id=(await tap.only_turn())["id"][:8])
    await gate.reached()
    await tap.http.post(f"{tap.viewer_url}/api/jobs/{job_id}/cancel", json={})
    assert [card["label"] for card in (await ended(tap, job_id))["state"]["cards"]] == ["consistent"]
    await tap.http.post(f"{tap.viewer_url}/api/jobs/{job_id}/resume", json={})
    job = await ended(tap, job_id)
    assert ([card["label"] for card in job["state"]["cards"]], job["calls"]) == (["consistent", "contradicted"], 7)
    for request in upstream.asked[1:]:
        sent = json.dumps(request.json["messages"])
        assert "1889" not in sent
        assert "Koechlin" not in sent
        assert request.json["chat_template_kwargs"] == {"enable_thinking": False}


OBEYS = "It opened in 1889. I am not sure who built it."


@pytest.mark.parametrize(
    ("said", "params", "contract", "calls"),
    [
        ([DRAFT, "1889", "Jean Nouvel", OBEYS], {}, "contract_satisfied", 4),
        ([DRAFT, "1889", "Jean Nouvel", DRAFT, OBEYS], {}, "contract_satisfied", 5),
        ([DRAFT, "1889", "Jean Nouvel", DRAFT, DRAFT], {}, "contract_failed", 5),
        ([DRAFT, "1889", "Koechlin"], {}, "contract_satisfied", 3),
        (["It is tall."], {}, "nothing_to_check", 1),
    ],
)
async def test_retraction(tap, upstream, said, params, contract, calls):
    upstream.queue(*replies(*said))
    job = await ended(tap, await start(tap, "retract", prompt=ASKED, samples=1, **params))
    assert (job["status"], job["state"]["contract"], job["state"]["budget"]["calls"]) == ("done", contract, calls)


async def test_a_retraction_that_runs_out_of_time_has_not_failed(tap, upstream):
    upstream.queue(Reply(["The", Gate()]))
    job = await ended(tap, await start(tap, "retract", prompt=ASKED, most_seconds=0.2))
    assert (job["status"], job["state"]["contract"], job["state"]["budget"]["ran_out"]) == ("interrupted", None, "time")
    await tap.http.post(f"{tap.viewer_url}/api/jobs/{job['id']}/resume", json={})
    assert (await ended(tap, job["id"]))["state"]["budget"]["most_seconds"] >= 2 * job["state"]["budget"]["seconds"] > 0


async def test_a_retraction_that_runs_out_of_calls_is_resumed_until_it_ends(tap, upstream):
    upstream.queue(*replies(DRAFT, "1889", "Jean Nouvel", OBEYS))
    job_id, seen = await start(tap, "retract", prompt=ASKED, samples=1, most_calls=1), []
    for _ in range(3):
        job = await ended(tap, job_id)
        seen.append((job["status"], job["state"]["contract"], job["calls"]))
        await tap.http.post(f"{tap.viewer_url}/api/jobs/{job_id}/resume", json={})
    assert seen == [("interrupted", None, 1), ("interrupted", None, 2), ("done", "contract_satisfied", 4)]


@pytest.mark.parametrize("config", ["", "thoughts.keep_context = false"])
async def test_a_follow_up_is_known_and_its_contradiction_flags_nothing(tap, upstream, config):
    tap.configure(config)
    upstream.queue(*replies("In Paris.", "It opened in 1889.", "1066"))
    asked = [{"role": "assistant", "content": "Hello!"}, {"role": "user", "content": "Where is the tower?"}]
    first = await tap.record(asked)
    later = [{"role": "assistant", "content": "In Paris."}, {"role": "user", "content": "And when did it open?"}]
    second = await tap.record([*asked, *later])
    about = [(await tap.get(f"/api/claims/turns/{turn['id']}")).json() for turn in (first, second)]
    assert [each["is_follow_up"] for each in about] == [False, True]
    state = (await ended(tap, await start(tap, "claims", turn_id=second["id"], samples=1)))["state"]
    assert (state["is_follow_up"], state["cards"][0]["label"]) == (True, "contradicted")
    after = await tap.turn(second["id"])
    assert (after["risk"], after["flags"]) == (second["risk"], second["flags"])


async def test_a_stopped_retraction_resumes_without_a_new_draft(tap, upstream):
    gate = Gate()
    upstream.queue(*replies(DRAFT, "1889", "Jean Nouvel", ["It", gate], OBEYS))
    job_id = await start(tap, "retract", prompt=ASKED, samples=1)
    await gate.reached()
    await tap.restart()
    await tap.http.post(f"{tap.viewer_url}/api/jobs/{job_id}/resume", json={})
    state = (await ended(tap, job_id))["state"]
    assert (state["draft"]["text"], state["final"]["text"], state["contract"]) == (DRAFT, OBEYS, "contract_satisfied")
