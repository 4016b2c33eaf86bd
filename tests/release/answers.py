"""What a version makes of a release's files. The release's own answers are kept, and later ones must hold them."""

import json
from urllib.parse import urlencode

from tests.release.product import EVERYTHING, installed
from tests.support.script import Reply

SEARCHES = ("bridge", "steel", "almanac", "eröff", "橋", '"has eight"', "$499", "Canberra", "nowhere")
_VALUES = ("model", "agent", "conversation", "label", "status", "parent_id", "prompt_hash")


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def targets(exported, jobs, filters, ids):
    """The addresses to read, by subject."""
    pairs = [("q", words) for words in SEARCHES] + [("flag", f["code"]) for turn in exported for f in turn["flags"]]
    pairs += [(name, turn[name]) for turn in exported for name in _VALUES if turn.get(name)]
    queries = sorted({*(urlencode([pair]) for pair in pairs), *filters, "order=worth", "order=oldest"})
    stats = [f"stats?by={by}" for by in ("model", "agent", "prompt", "day")]
    return {
        "turns": [f"/api/turns/{turn['id']}" for turn in exported] + [f"/api/turns?{EVERYTHING}&limit=1000"],
        "requests": [f"/api/turns/{t['id']}/request?round={n}" for t in exported for n in range(len(t["rounds"]))],
        "searches and filters": [f"/api/turns?{query}" for query in queries],
        "counts": [f"/api/{each}" for each in ("facets", f"facets?{EVERYTHING}", "numbers", "trends", *stats)],
        "lab": [
            *("/api/jobs", *(f"/api/jobs/{job['id']}" for job in jobs)),
            *(f"/api/scope/{ids['chat']}", f"/api/scope/{ids['vote']}/tree", "/api/reflect/templates"),
        ],
    }


def _stored_part(subject, target, response):
    """Leaves out what is worked out at each reading, and so may be worded or judged better later."""
    if not response.is_success:
        return {"error": {"code": response.status_code}}
    answer = response.json()
    if subject == "searches and filters":
        return [turn["id"][:8] for turn in answer["turns"]]
    if target == "/api/reflect/templates":
        return [each for each in answer["templates"] if not each["builtin"]]
    fresh = ("unsaid", "curl", "cache_reason", "disk_bytes", "cut_off_advice", "analysis", "provenance")
    return _without(answer, fresh)


def _without(value, names):
    if isinstance(value, dict):
        return {name: _without(each, names) for name, each in value.items() if name not in names}
    return [_without(each, names) for each in value] if isinstance(value, list) else value


async def read_answers(checkout, folder, release, wanted, sequels):
    async with installed(checkout, folder, release) as product:
        product.keep_tool_loops_waiting()
        answers = {}
        async with product.serving():
            for subject, addresses in wanted.items():
                read = {target: await product.call("GET", target) for target in addresses}
                answers[subject] = {target: _stored_part(subject, target, each) for target, each in read.items()}
            answers["sequels"] = {name: await _go_on(product, sequel) for name, sequel in sequels.items()}
        return answers


async def _go_on(product, sequel):
    before = await product.turn(sequel["follows"])
    turn = await product.ask(sequel["body"], Reply("That is so.", "Nothing to add."), path=sequel["path"])
    return {
        "model_saw": product.upstream.asked[-1].json["messages"],
        "same_turn": turn["id"] == before["id"],
        "same_conversation": turn["conversation"] == before["conversation"],
        "status": turn["status"],
        "thinking": [round_["reasoning"] for round_ in turn["rounds"]],
    }


async def export_all(product, *options):
    return await product.run("export", "--kind", "all", "--origin", "all", *options)


def losses(released, today, place=""):
    """Where `today` lacks or has changed something. Objects may have gained fields."""
    if isinstance(released, dict) and isinstance(today, dict):
        for name, value in released.items():
            yield from losses(value, today[name], f"{place}.{name}") if name in today else [f"{place}.{name} is gone"]
    elif isinstance(released, list) and isinstance(today, list) and len(released) == len(today):
        for index, pair in enumerate(zip(released, today, strict=True)):
            yield from losses(*pair, f"{place}[{index}]")
    elif released != today or isinstance(released, bool) != isinstance(today, bool):
        yield f"{place} was {released!r:.300} and is {today!r:.300}"
