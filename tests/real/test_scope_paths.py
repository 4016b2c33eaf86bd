"""The scope's commands, on real probabilities and real embeddings."""

import json

from click.testing import CliRunner

from thinktap.cli import main


def test_a_run_and_its_branch_draw_paths_that_part_at_the_fork(each_llama_url, start_current_llama, tmp_path):
    def run(*arguments, **settings):
        words = [*map(str, arguments), "--json", "--data-dir", str(tmp_path / "data")]
        result = CliRunner().invoke(main, words, env={"THINKTAP_UPSTREAM_URL": each_llama_url} | settings)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    parent = run("generate", "The three primary colours are", "--raw", "--max-tokens", 6, "--temperature", 0)
    child = run("branch", parent["run_id"], "--at", 3, "--pick", 1, "--max-tokens", 3)
    assert child["tokens"][3]["chosen_token_id"] == parent["tokens"][3]["topN"][1]["token_id"]
    url = start_current_llama("--embeddings", "--pooling", "mean", "--ctx-size", 512)
    diff = run("diff", parent["run_id"], child["run_id"], "--path", THINKTAP_EMBEDDINGS_URL=url)
    assert diff["first_divergence"] == {"a": 3, "b": 3}
    first = diff["path"]["runs"][0]
    assert len({tuple(point) for point in first["points"]}) == len(first["indices"]) == 6
    assert all(step > 0 for step in first["velocity"][1:])
    distances = {at: distance for at, _, distance in diff["embedding_distance"]["pairs"]}
    assert max(distances[0], distances[1], distances[2]) < diff["embedding_distance"]["largest"]["value"] / 2
