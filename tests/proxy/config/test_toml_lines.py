import tomllib
from itertools import product

import pytest

from proxy.config.toml_lines import REMOVE, with_value

SHAPES = [
    "",
    "# only a comment",
    "agents.voter.adaptive.enabled = true\ntools.rescue = true\n\n[proxy]\nport = 1\n",
    "agents.voter.tools.rescue = true\nproxy.port = 1\nagents.other.tools.rescue = true\n",
    "[agents]\nvoter.adaptive.enabled = true # why\n",
    "[agents.voter]\ntools.rescue = true\n[proxy]\nport = 1\n[agents.voter.adaptive]\nenabled = true\n",
    "agents = { voter.adaptive.enabled = true } # why\ntools = {}\n",
    "[agents]\n'voter' = { tools = { disabled = ['a'] }, adaptive = { enabled = true } }\n",
    "[ tools ]\ndisabled = [\n  'a',\n  ']',\n] # why\nrescue = true\n[[upstreams]]\nurl = 'a'\n[[upstreams]]\n",
    '[agents."a=b.c".tools]\nnote = """\n[tools]\ndisabled = 1\n"""\n',
]
PLACES = [("tools", "disabled"), *(("agents", name, "tools", "disabled") for name in ("voter", "a=b.c", 'é "x"', ""))]


def flat(table, above=()):
    for name, value in table.items():
        yield from flat(value, (*above, name)) if isinstance(value, dict) else [((*above, name), value)]


@pytest.mark.parametrize(("text", "place"), list(product(SHAPES, PLACES)))
def test_only_the_one_key_changes(text, place):
    others = {key: value for key, value in flat(tomllib.loads(text)) if key != place}
    for value in (["x"], ['"\n', "y"], REMOVE, REMOVE, []):
        comments, text = text.count("# "), with_value(text, place, value)
        assert dict(flat(tomllib.loads(text))) == others | ({} if value is REMOVE else {place: value})
        assert value is REMOVE or text.count("# ") == comments


@pytest.mark.parametrize("text", [SHAPES[0], *SHAPES[2:6]])
@pytest.mark.parametrize("place", PLACES)
def test_adding_and_removing_leaves_no_trace(text, place):
    assert with_value(with_value(text, place, ["x"]), place, REMOVE) == text
