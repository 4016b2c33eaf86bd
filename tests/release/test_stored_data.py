"""What a release stored opens whole today, and can be gone on with."""

import asyncio
import json

import pytest

from tests.release.answers import export_all, json_lines, losses, read_answers
from tests.release.product import RELEASES, installed

pytestmark = pytest.mark.xdist_group("released data")
# The release could not find a correction by its words.
MENDED = {"searches and filters": ["./api/turns?q=Canberra was [] and is ['908dc9cb']"]}
# It counted the server's errors in the flag rates of Trends.
MENDED["counts"] = [
    f"./api/trends.series[1]{place}.{change}"
    for place in ("", ".points[0]")
    for change in (
        *("reviewed was 28 and is 26", "flagged was 19 and is 17", "flag_rate was 0.6786 and is 0.6538"),
        *("interval[0] was 0.4934 and is 0.4622", "interval[1] was 0.8207 and is 0.8059"),
    )
]


def pinned(release, name):
    text = (release / name).read_text(encoding="utf-8")
    return json_lines(text) if name.endswith(".jsonl") else json.loads(text)


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def answers(release, pytestconfig, tmp_path_factory):
    """The release's, and today's."""
    released, sequels = pinned(release, "answers.json"), pinned(release, "history.json")["sequels"]
    wanted = {subject: list(targets) for subject, targets in released.items() if subject != "sequels"}
    reading = read_answers(pytestconfig.rootpath, tmp_path_factory.mktemp("home"), release, wanted, sequels)
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return released, runner.run(reading)


@pytest.mark.parametrize("subject", ["turns", "requests", "searches and filters", "counts", "lab"])
def test_the_api_answers_as_the_release_did(answers, subject):
    released, today = answers
    assert released[subject]
    assert list(losses(released[subject], today[subject])) == MENDED.get(subject, [])


@pytest.mark.parametrize(
    "sequel", ["conversation", "tool loop", "call that thinktap ran", "omission", "correction", "hedge"]
)
def test_a_client_goes_on_as_if_nothing_had_been_upgraded(answers, sequel):
    released, today = (each["sequels"][sequel] for each in answers)
    assert today == released
    assert (today["same_conversation"], today["same_turn"]) == (True, sequel == "tool loop")


async def test_the_export_is_whole_and_the_released_one_imports(release, pytestconfig, tmp_path):
    released = pinned(release, "export.jsonl")
    async with installed(pytestconfig.rootpath, tmp_path, release) as product:
        assert list(losses(released, json_lines(await export_all(product)))) == []
        for added, known in ((len(released), 0), (0, len(released))):
            counts = json.loads(await product.run("import", release / "export.jsonl", "--json", "--data-dir", "new"))
            assert (counts["added"], counts["known"], counts["failed"]) == (added, known, 0)
        assert list(losses(released, json_lines(await export_all(product, "--data-dir", "new")))) == []
