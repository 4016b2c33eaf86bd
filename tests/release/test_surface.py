"""Nothing that a release offered to programs has gone. More may have come."""

import asyncio
import json

import pytest

from tests.release.product import RELEASES
from tests.release.surface import observe

pytestmark = pytest.mark.xdist_group("released surface")
SUBJECTS = ("commands", "--json", "settings", "proxy port", "side port", "filters", "live events", "MCP", "metrics")
# `/` led to the list of turns, and is now a page of its own.
REPLACED = {"GET /": {"status 302", "header location", "leads to /thoughts/"}}


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: release.name)
def surfaces(request, pytestconfig, tmp_path_factory):
    """The release's, and today's."""
    release = request.param
    released, history = (json.loads((release / name).read_bytes()) for name in ("surface.json", "history.json"))
    tour = observe(
        pytestconfig.rootpath,
        tmp_path_factory.mktemp("home"),
        release,
        history["ids"],
        filters=released["filters"]["/api/turns"],
        settings=released["settings"]["file"],
        variables=released["settings"]["environment"],
    )
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return released, runner.run(tour)


def test_every_pinned_subject_is_compared():
    assert {subject for each in RELEASES for subject in json.loads((each / "surface.json").read_bytes())} == {*SUBJECTS}


@pytest.mark.parametrize("subject", SUBJECTS)
def test_nothing_has_gone(surfaces, subject):
    released, today = (each[subject] for each in surfaces)
    promised = {name: {*lines} - REPLACED.get(name, set()) for name, lines in released.items()}
    gone = {name: missing for name, lines in promised.items() if (missing := sorted(lines - today[name]))}
    new = {name: sorted(today[name] - {*released[name]})[:5] for name in gone}
    assert not gone, "\n".join(f"{name} lost {gone[name][:20]}, and gained {new[name]}" for name in gone)
