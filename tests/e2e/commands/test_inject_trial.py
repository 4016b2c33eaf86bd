import json
import os
import re
import shutil
from dataclasses import replace
from types import SimpleNamespace

import httpx
import psutil
import pytest
from click.testing import CliRunner

from introspection.injection import battery, blind, steering
from introspection.injection.building import paired
from introspection.injection.concepts import SHIPPED, read_concepts
from introspection.injection.questions import user_chat
from introspection.injection.steering import SMALL_SERVER, steered_server
from introspection.injection.trials import Trial
from introspection.injection.vectors import Recipe, file_hash, load_vectors, vectors_folder
from proxy.errors import UserError
from proxy.upstream.llama_api import own_llama
from thinktap.cli import main
from thinktap.commands.lab.inject import blind as inject_blind

pytestmark = pytest.mark.real
TINY = ("inject", "trial", "--band", "middle", "--scale", "2", "--max-tokens", "2")


@pytest.fixture(scope="module")
def built(llama_program, llama_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inject") / "my data: 1"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(llama_program.parent), os.pathsep)
        patch.setenv("LLAMA_ARG_THREADS", "1")
        own = ("--add", r"Rain: rain \n and drizzle", "--concept", "rain", "--concept", "ocean", "--pairs", "1")
        result = CliRunner().invoke(
            main, ["inject", "vectors", "--model", str(llama_model), *own, "--data-dir", str(folder)]
        )
        assert result.exit_code == 0, result.output
        yield folder


async def test_a_real_vector_changes_the_output(built, llama_program, llama_model, tmp_path):
    vectors, chances = load_vectors(built, llama_model), []
    for vector in (None, vectors.concepts["ocean"]):
        server = steered_server(llama_program, llama_model, vector, 4, (10, 18), tmp_path / "log", SMALL_SERVER)
        with server as url:
            async with own_llama(url) as llama:
                prompt = await llama.templated(user_chat("Describe a place.")) + "I think of the"
                chances.append((await llama.next_tokens(prompt, 2000))[(await llama.ids(" ocean"))[0]])
                recipe = Recipe(phrases=[*read_concepts(SHIPPED)["shouting"], "雨の音"], pairs=5)
                for one, other in await paired(url, recipe):
                    assert one != other and len(await llama.ids(one)) == len(await llama.ids(other))
        assert "ocean" not in (tmp_path / "log").read_text(errors="replace")
    assert chances[1] > chances[0] + 1


@pytest.mark.slow
def test_a_battery_fails_resumes_and_goes_on_to_confirm(built, run, tmp_path, monkeypatch):
    before, starts = set(psutil.Process().children(recursive=True)), []

    def failing_once(program, model, *rest):
        starts.append(model)
        return steered_server(program, tmp_path / "gone.gguf" if len(starts) == 3 else model, *rest)

    monkeypatch.setattr(battery, "steered_server", failing_once)
    first = run(*TINY, "--json", data_dir=built)
    stopped = json.loads(first.stdout)
    assert (first.exit_code, stopped["planned"], len(stopped["trials"])) == (1, 5, 2)

    # Five trials cannot name a sweet spot, so one is supplied, with a single trial to confirm it.
    score, confirmation = battery.score, battery.Design.confirmation
    spot = SimpleNamespace(scale=2, band="middle")
    monkeypatch.setattr(battery, "score", lambda trials: replace(score(trials), sweet_spot=spot))
    monkeypatch.setattr(
        battery.Design,
        "confirmation",
        lambda *given: [replace(block, size=1) for block in confirmation(*given) if block.condition.concept == "rain"],
    )
    second = run("inject", "trial", "--resume", stopped["id"], "-o", tmp_path / "out.jsonl", data_dir=built)
    assert second.exit_code == 0, second.output
    trials = [Trial.model_validate_json(line) for line in (tmp_path / "out.jsonl").read_bytes().splitlines()]
    assert [trial.model_dump(mode="json") for trial in trials[:2]] == stopped["trials"]
    assert [trial.stage for trial in trials] == ["battery"] * 5 + ["confirmation"]
    assert trials[-1].condition.cell == (2, "middle")
    for trial in trials:
        assert (set(trial.choice), set(trial.pick)) == ({"ocean", "rain", "nothing"}, {"ocean", "rain"})
        assert all(0 < chance < 1 for chance in (trial.detect, *trial.controls))
        assert trial.open.text
    assert set(psutil.Process().children(recursive=True)) == before


def test_a_blind_round_gives_nothing_away_until_it_is_revealed(built, run, monkeypatch):
    served = []

    def serve(config_file, data_dir, hint):
        served.append(httpx.get(f"{config_file.current().upstream.url}/props", trust_env=False).text)

    monkeypatch.setattr(inject_blind, "serve", serve)
    monkeypatch.setattr(steering, "unit_strengths", lambda *given: {"middle": 2.0})
    monkeypatch.setattr(blind.secrets, "randbelow", lambda count: 1)
    started = run("inject", "blind", "start", "--port", 0, "--viewer-port", 0, data_dir=built)
    assert started.exit_code == 0, started.output
    truth = blind.read_seal(built).truth
    assert started.output.count("ocean") == started.output.count("rain") == 1
    assert not re.search(rf"\b{truth}\b", served[0] + (built / "llama-server.log").read_text(errors="replace"))
    assert run("inject", "blind", "reveal", "--guess", truth, data_dir=built).output.startswith(f"Right: {truth}")


def test_built_vectors_are_kept(built, run, llama_model):
    result = run("inject", "vectors", "--model", llama_model, "--concept", "ocean", "--pairs", 1, data_dir=built)
    assert "Building" not in result.output
    assert "ocean, rain" in result.output


def test_vectors_of_another_model_are_refused(built, llama_model, tmp_path):
    other = tmp_path / llama_model.name
    with llama_model.open("rb") as file:
        other.write_bytes(file.read(10_000))
    with pytest.raises(UserError, match="no vectors"):
        load_vectors(tmp_path, other)
    with pytest.raises(UserError, match="another model"):
        load_vectors(built, other)
    shutil.copytree(load_vectors(built, llama_model).folder, vectors_folder(tmp_path, file_hash(other)))
    with pytest.raises(UserError, match="another model"):
        load_vectors(tmp_path, other)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["vectors", "--model", __file__], "is not a GGUF file"),
        (["trial", "--model", "absent.gguf"], "cannot read absent.gguf"),
        (["trial", "--concept", "fog"], "'fog' is not one of ocean, rain"),
        (["trial", "--concept", "rain"], "needs 2 to 20 concepts"),
        (["trial", "--band", "late", "--server-arg=--no-such-flag"], "did not start"),
    ],
)
def test_a_mistake_gives_one_line(built, run, arguments, said):
    result = run("inject", *arguments, data_dir=built)
    [line] = [line for line in result.output.splitlines() if "too few trials" not in line]
    assert result.exit_code == 1 and said in line
