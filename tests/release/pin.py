"""Pins a release: `python -m tests.release.pin CHECKOUT`, where CHECKOUT is a clean work tree of its commit.

It writes a folder beside this file, named for the commit, and the tests take up every such folder. Never pin a
release again to make a test pass. Before pinning the next, add what is new to `history.py` and `surface.py`; a route
that the tour misses stops this script.
"""

import asyncio
import gc
import importlib
import json
import pkgutil
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PACKAGES = ("thinktap", "viewer", "introspection", "proxy")
_STATIC = ("/lab/plotly.js",)
_TOURED_APART = ("GET /api/live", "GET /api/approvals", "POST /api/approvals/{id}")
# Values that no schema lists, and tables whose keys only make sense together.
_BY_HAND = """\
upstream.ports = [1]
thoughts.tags = [["<a>", "</a>"]]
upstreams.other = { url = "127.0.0.1:1", api_key = "key" }
upstreams.other = { url = "127.0.0.1:1", api_key_env = "PATH" }
mcp.servers.kit = { command = "kit", args = ["a"], env = { A = "b" }, tools = ["a"], agents = ["*"], allow = ["a"] }
mcp.servers.kit = { url = "http://127.0.0.1:1/mcp", approve = false }
review.patterns = [{ code = "a", pattern = "a", label = "A", part = "answer", severity = "note" }]
review.patterns = [{ code = "a", pattern = "a", part = "thinking", severity = "warning" }]
review.patterns = [{ code = "a", pattern = "a", part = "both" }]
""".splitlines()


def import_all(checkout):
    for package in PACKAGES:
        paths = importlib.import_module(package).__path__
        assert Path(paths[0]).parent == checkout, f"{package} was imported from {paths[0]}"
        for module in pkgutil.walk_packages(paths, f"{package}."):
            if not module.name.endswith("__main__"):
                importlib.import_module(module.name)


def named(name):
    """Found by its name alone, since modules move."""
    modules = [module for each, module in sys.modules.items() if each.partition(".")[0] in PACKAGES]
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def samples(schema):
    """Every choice, both ends of a range, or else an example."""
    if "anyOf" in schema:
        return [value for each in schema["anyOf"] for value in samples(each)]
    if "enum" in schema or "const" in schema:
        return schema.get("enum") or [schema["const"]]
    if schema.get("type") == "array":
        return [[value] for value in samples(schema.get("items", {}))]
    if schema.get("type") in ("integer", "number"):
        return [schema[end] for end in ("minimum", "maximum", "default") if end in schema] + [1]
    texts = {"date": ["2025-03-01"], "date-time": ["2025-03-01", "2025-03-01T10:00:00Z"]}
    return {"boolean": [True, False], "string": texts.get(schema.get("format"), ["text"])}.get(schema.get("type"), [])


def candidates(codes):
    """The filters, settings and variables to try. Those that the release refuses are not pinned."""
    schema = named("TurnFilter").model_json_schema()["properties"]
    filters = [f"{name}={_typed(value)}" for name, each in schema.items() for value in samples(each)]
    schema = named("Config").model_json_schema()
    settings, variables = [*_BY_HAND, *(f'review.disabled = ["{code}"]' for code in codes)], []
    for table, about in schema["properties"].items():
        keys = schema["$defs"][about["$ref"].rpartition("/")[2]]["properties"] if "$ref" in about else {}
        for name, each in keys.items():
            key = f"{table}.{name}"
            values = ["http://127.0.0.1:1"] if name in ("url", "endpoint") else samples(each)
            settings += [f"{key} = {json.dumps(value)}" for value in values]
            for value in [value for value in values if value != each.get("default")][:1]:
                variables.append(f"THINKTAP_{table}_{name}".upper() + f"={_typed(value)} sets {key}")
                settings.append(f"agents.one.{key} = {json.dumps(value)}")
    variables += ["THINKTAP_UPSTREAM_PORTS=[1] sets upstream.ports"]
    variables += ['THINKTAP_REVIEW_DISABLED=["looped"] sets review.disabled']
    variables += ['THINKTAP_THOUGHTS_TAGS=[["<a>", "</a>"]] sets thoughts.tags']
    variables += ['THINKTAP_REVIEW_PATTERNS=[{ code = "a", pattern = "a" }] sets review.patterns']
    return {"filters": filters, "settings": settings, "variables": variables}


def _typed(value):
    return value if isinstance(value, str) else json.dumps(value)


def check_routes(surface):
    from aiohttp import web

    toured = [name.partition("?")[0] for name in (*surface["side port"], *surface["MCP"], *_TOURED_APART)]
    for route in [each for each in gc.get_objects() if type(each) is web.RouteDef and each.path not in _STATIC]:
        pattern = re.sub(r"\{(?:[^{}]|\{[^{}]*\})*\}", "[^/]+", f"{route.method} {route.path}")
        assert any(re.fullmatch(pattern, name) for name in toured), f"surface.py misses {route.method} {route.path}"
    missed = named("RECORDED_ROUTES").keys() - {name.removeprefix("POST ") for name in surface["proxy port"]}
    assert not missed, f"surface.py misses {missed}"


def save(path, subjects):
    """An entry a line, which keeps the file short and lets grep find a name."""

    def entries(value):
        return ",\n".join(
            f"  {json.dumps(name)}: {json.dumps(each, ensure_ascii=False)}" for name, each in value.items()
        )

    parts = ",\n".join(f"{json.dumps(subject)}: {{\n{entries(value)}\n}}" for subject, value in subjects.items())
    path.write_text(f"{{\n{parts}\n}}\n", encoding="utf-8")


async def pin(checkout, release, scratch):
    from tests.release.answers import export_all, json_lines, read_answers, targets
    from tests.release.history import write_history
    from tests.release.product import installed
    from tests.release.surface import observe

    async with installed(checkout, scratch / "first") as product:
        history = await write_history(product)
        exported, jobs = await export_all(product), json.loads(await product.run("jobs", "--json"))["jobs"]
    shutil.copytree(product.folder / "config", release / "home/config")
    shutil.copytree(product.folder / "data", release / "home/data", ignore=shutil.ignore_patterns("*.html", "*.lock"))
    (release / "export.jsonl").write_text(exported, encoding="utf-8")
    save(release / "history.json", history)

    turns, ids = json_lines(exported), history["ids"]
    codes = {flag["code"] for turn in turns for flag in turn["flags"]}
    assert codes >= named("FLAG_LABELS").keys(), f"history.py stores no {named('FLAG_LABELS').keys() - codes}"
    tried = candidates(sorted(codes))
    wanted = targets(turns, jobs, tried["filters"], ids)
    answers = await read_answers(checkout, scratch / "answers", release, wanted, history["sequels"])
    save(release / "answers.json", answers)

    # What depends on timing or on a fresh id is no promise, and shows as a difference between tours.
    first, *others = [await observe(checkout, scratch / f"tour{n}", release, ids, **tried) for n in range(3)]
    surface = {
        subject: {
            name: sorted(lines.intersection(*(each[subject][name] for each in others))) for name, lines in seen.items()
        }
        for subject, seen in sorted(first.items())
    }
    check_routes(surface)
    for command, lines in surface["--json"].items():
        assert any(line.startswith(".") for line in lines), f"{command} printed no JSON: {first['--json'][command]}"
    save(release / "surface.json", surface)
    for path in release.rglob("*.*"):
        for local in (scratch, checkout, Path.home()):
            assert f"{local}/".encode() not in path.read_bytes(), f"{path} names {local}"


def main(checkout):
    # From here on, the scripted server is the checkout's too.
    sys.path.insert(0, str(checkout))
    import_all(checkout)
    commit = subprocess.check_output(["git", "describe", "--always", "--dirty"], cwd=checkout, text=True).strip()
    release = Path(__file__).with_name(commit)
    if release.exists():
        sys.exit(f"{release} is pinned already")
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(pin(checkout, release, Path(scratch)))
    print(f"Wrote {release}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve()) if len(sys.argv) == 2 else sys.exit(__doc__)
