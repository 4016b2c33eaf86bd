"""reflect, and the import of LLM Reflection Lab's files."""

import asyncio
import json

import pytest

from introspection.reflection.loop import load_loop
from proxy.store.database import opened
from proxy.store.read.turns import load_turn
from tests.support.personalities import PERSONALITIES
from tests.support.saved_loops import THEIR_TEMPLATE, save
from tests.support.script import Reply, raw_json

QUESTION = "How many moons has Mars?"
TWO, THREE = Reply("Mars has 2 moons.", "Phobos and Deimos."), Reply("Mars has 3 moons.")


@pytest.fixture
def config(tmp_path):
    (path := tmp_path / "config.toml").touch()
    return path


@pytest.fixture
def reflect(run, upstream, config, monkeypatch):
    # Only the main thread can have signals.
    monkeypatch.setattr("thinktap.runtime.run_job.stop_signal", asyncio.Event)

    async def reflect(*words, **options):
        ran = await asyncio.to_thread(run, "reflect", *words, "--upstream", upstream.url, "--config", config, **options)
        return json.loads(ran.stdout) if "--json" in words else ran

    return reflect


def prompt(upstream, index):
    return upstream.asked[index].json["messages"][-1]["content"]


async def test_a_loop_converges_and_each_iteration_is_a_turn(reflect, upstream, tmp_path):
    upstream.queue(THREE, TWO, TWO)
    result = await reflect(QUESTION, "--until-converged", "--seed", 5, "--json")
    steps = result["iterations"]
    assert (result["stopped"], [step["agreement"] for step in steps]) == ("converged", [None, "different", "same"])
    assert (steps[2]["similarity"], steps[2]["reasoning"]) == (1, "Phobos and Deimos.")
    assert steps[2]["confidence"] == pytest.approx(0.9, abs=0.01)
    assert [request.json["seed"] for request in upstream.asked] == [5, 6, 7]
    assert ("Phobos" in prompt(upstream, 2), "3 moons" in prompt(upstream, 2)) == (True, False)
    with opened(tmp_path / "data/thinktap.db") as db:
        turn = load_turn(db, steps[2]["turn_id"])
    assert (turn.origin, turn.user_text, turn.parent_id) == ("reflect", QUESTION, steps[0]["turn_id"])
    assert "converged after 3 iterations" in (await reflect("--show", result["id"][:6])).stdout


async def test_a_count_is_run_in_full_and_a_cycle_is_noticed(reflect, upstream):
    upstream.queue(TWO, TWO, TWO, TWO, THREE, TWO)
    fixed = await reflect(QUESTION, "--iterations", 3, "--json")
    assert (len(fixed["iterations"]), fixed["stopped"]) == (3, "limit")
    assert "iteration 3 repeats iteration 1" in (await reflect(QUESTION, "--until-converged")).stdout


async def test_it_gives_up_after_100(reflect, upstream):
    upstream.queue(*(Reply(str(number)) for number in range(101)))
    result = await reflect(QUESTION, "--until-converged", "--json")
    assert (len(upstream.asked), result["stopped"]) == (100, "limit")


async def test_a_failed_loop_resumes_with_its_template_even_after_a_deletion(reflect, upstream, run, tmp_path):
    (file := tmp_path / "mine.toml").write_text('reflection = "{question}|{answer}|{{answer}}|{iteration}"')
    upstream.queue(Reply("{reasoning} {0}"), THREE, raw_json({"error": "out of memory"}, 500), TWO, TWO)
    failed = await reflect("Is {answer} set?", "--until-converged", "--template", file, "--json")
    assert (failed["stopped"], len(failed["iterations"]), "out of memory" in failed["error"]) == ("error", 2, True)
    file.unlink()
    with opened(tmp_path / "data/thinktap.db") as db:
        db.execute("DELETE FROM turns WHERE id = ?", [failed["iterations"][1]["turn_id"]])
    result = await reflect("--resume", failed["id"], "--json")
    assert prompt(upstream, 3) == "Is {answer} set?|{reasoning} {0}|{answer}|3"
    assert (result["stopped"], result["template"], result["iterations"][1]["deleted"]) == ("converged", "mine", True)


async def test_a_detail_is_not_sourced_by_the_iteration_before(reflect, upstream, tmp_path):
    upstream.queue(*[Reply("Phobos was found in 1877.", probs={"1877.": 0.1})] * 2)
    await reflect(QUESTION, "--iterations", 2)
    with opened(tmp_path / "data/thinktap.db") as db:
        turns = load_loop(db, "last").turns
        sent = load_turn(db, turns[1].id).rounds[0].context.messages
    assert [fact.verdict for turn in turns for fact in turn.specifics] == ["unsourced", "from_memory"]
    assert sent == upstream.asked[1].json["messages"][1:]


async def test_an_empty_answer_in_between_makes_no_cycle(reflect, upstream):
    upstream.queue(TWO, Reply(""), TWO, TWO)
    result = await reflect(QUESTION, "--until-converged", "--json")
    assert (len(result["iterations"]), result["stopped"]) == (4, "converged")


async def test_it_starts_from_a_recorded_turn(reflect, upstream):
    upstream.queue(TWO, TWO)
    first = (await reflect(QUESTION, "--iterations", 1, "--json"))["iterations"][0]
    result = await reflect("--turn", first["turn_id"], "--until-converged", "--json")
    assert (result["question"], result["iterations"][0], len(upstream.asked)) == (QUESTION, first, 2)


@pytest.mark.parametrize("where", ["option", "config"])
async def test_another_server_gets_its_key(reflect, upstream, config, where):
    upstream.personality = PERSONALITIES["lm-studio"]()
    config.write_text(f'[upstream]\nurl = "{upstream.url}"\napi_key = "sk-config"')
    words, env = ["--api-key-env", "THE_KEY"] * (where == "option"), {"THE_KEY": "sk-option"}
    models = (await reflect("--list-models", "--json", *words, env=env))["models"]
    await reflect(QUESTION, "--iterations", 1, "--model", models[0], *words, env=env)
    assert upstream.asked[0].headers["Authorization"] == f"Bearer sk-{where}"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "give a question"),
        (["Why?", "--template", "socratik"], "did you mean socratic?"),
        (["Why?", "--template", "typo"], "{anwser} is no placeholder; did you mean {answer}?"),
        (["Why?", "--template", "gone.toml"], "cannot read gone.toml"),
        (["Why?", "--resume", "abc"], "keeps its question"),
        (["--turn", "abc"], "no turn has the id"),
    ],
)
async def test_a_mistake_is_named_before_the_model_is_asked(reflect, upstream, tmp_path, words, message):
    (folder := tmp_path / "reflection-templates").mkdir()
    (folder / "typo.toml").write_text('reflection = "{anwser}"')
    refused = await reflect(*words)
    assert (refused.exit_code, message in refused.stderr, upstream.asked) == (1, True, [])


def test_cumulative_saves_and_templates_are_imported_once(run, config, tmp_path):
    (folder := tmp_path / "saves").mkdir()
    files = {"b": save(["7", "9"], is_running=True), "c": save(["7", "9", "9"], ["Yes."], converged_early=True)}
    for name, document in (files | {"d": files["b"], "default": THEIR_TEMPLATE, "prompts": THEIR_TEMPLATE}).items():
        (folder / f"{name}.json").write_text(json.dumps(document, indent=2))
    first, again = (json.loads(run("import", folder, "--config", config, "--json").stdout) for _ in range(2))
    assert [(each["added"], each["loops"], each["templates"]) for each in (first, again)] == [(4, 2, 1), (0, 0, 0)]
    assert [path.name for path in (tmp_path / "reflection-templates").iterdir()] == ["default-2.toml"]
    with opened(tmp_path / "data/thinktap.db") as db:
        loops = [
            load_loop(db, job_id) for (job_id,) in db.execute("SELECT id FROM jobs ORDER BY started_at").fetchall()
        ]
    assert [(len(loop.turns), loop.stopped) for loop in loops] == [(3, "converged"), (1, "limit")]
    assert loops[0].turns[1].rounds[0].usage.completion_tokens == 5


@pytest.mark.real
def test_a_real_model_converges(run, config, llama_url):
    words = ["--until-converged", "--iterations", 6, "--temperature", 0, "--max-tokens", 16, "--thinking", "off"]
    ran = run(
        "reflect", "What is the capital of France?", *words, "--upstream", llama_url, "--config", config, "--json"
    )
    result = json.loads(ran.stdout)
    last = result["iterations"][-1]
    assert (result["stopped"], "Paris" in last["answer"], last["confidence"] > 0) == ("converged", True, True)
