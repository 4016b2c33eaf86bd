"""The examples in docs/architecture.md, added as it says to a copy of the source, and run."""

import re
import shutil
from pathlib import Path

from tests.support.clients import hear
from tests.support.messages import CONVERSATION_APIS, assistant, user
from tests.support.process import TapProcess
from tests.support.script import Reply, eventually
from tests.support.shop import seen

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")


def put_before(path, place, line):
    before, found, rest = path.read_text().partition(place)
    assert found
    path.write_text(f"{before}{line}\n{found}{rest}")


def test_a_request_passes_through_seven_files_that_exist():
    steps = re.findall(r"^\d\. `(\S+)`", PAGE, re.MULTILINE)
    assert len(steps) == 7 and all((ROOT / step).is_file() for step in steps)


def test_every_path_on_the_page_exists():
    to_create = re.findall(r"Create the file `(\S+)`", PAGE)
    paths = set(re.findall(r"`((?:proxy|viewer|introspection|thinktap|tests|scripts)/[\w./]*)`", PAGE))
    assert len(paths) > 20
    assert {path for path in paths if not (ROOT / path).exists()} == set(to_create)


async def test_the_examples_work(tmp_path, upstream, monkeypatch):
    source = tmp_path / "source"
    for package in ("proxy", "introspection", "viewer", "thinktap"):
        shutil.copytree(ROOT / package, source / package)
    for name, code in re.findall(r"the file `(\S+)`:\n\n```python\n(.*?)```", PAGE, re.DOTALL):
        (source / name).write_text(code)
    order = source / "proxy/middleware/order.py"
    put_before(order, "\nORDER", "from proxy.middleware.answers.signature import Signature")
    put_before(order, "    RequireReasoning,", "    Signature,")
    put_before(source / "proxy/config/schema.py", "    follow_through:", '    signature: str = ""')
    put_before(source / "proxy/analysis/checks/registry.py", '    "looped",', '    "shouted",')
    monkeypatch.chdir(source)
    tap, said = TapProcess(tmp_path / "tap", upstream.url), "THE SHOP IS CLOSED ON SUNDAYS."
    tap.configure("adaptive.signature = 'Yours, the model'")
    try:
        await tap.start()
        for api in CONVERSATION_APIS:
            upstream.queue(Reply(said))
            heard = await hear(tap, api, True, "Open?")
            assert heard.text == f"{said}\n\nYours, the model"
            await hear(tap, api, False, [user("Open?"), assistant(heard.text), user("Sure?")])
            assert seen(upstream.asked[-1], api)[1] == ("assistant", said, [])

        async def all_are_flagged():
            return len(await tap.turns(flag="shouted")) == len(CONVERSATION_APIS)

        await eventually(all_are_flagged)
    finally:
        await tap.close()
