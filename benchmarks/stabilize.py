"""The first token of a chat whose long system prompt opens with a clock, with and without `[cache] stabilize`."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import click
import httpx
import orjson

from benchmarks.processes import thinktap_serving
from benchmarks.report import BrokenRunError, Report, Table, Target, run, say
from introspection.launcher.models import smollm2
from introspection.launcher.programs import current_server
from introspection.launcher.server import llama_server
from proxy.records import Json

_PROMPT_TOKENS = 2000
_ARGUMENTS = ("--threads", "1", "--parallel", "1", "--ctx-size", "4096")
_LATER = "First token of later turns, s"
_LEAST_GAIN = 10


@click.command(help=__doc__)
@click.option("--turns", default=4, type=click.IntRange(2), show_default=True, help="Turns in each chat.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def main(turns: int, as_json: bool) -> None:
    run(lambda report: _measure(report, turns), as_json)


def _measure(report: Report, turns: int) -> None:
    table = Table("A clock above 2,000 tokens")
    with (
        TemporaryDirectory(prefix="thinktap-bench-") as folder,
        llama_server(current_server(say), smollm2(say), _ARGUMENTS, log=Path(folder, "llama-server.log")) as url,
        httpx.Client(trust_env=False, timeout=600) as client,
    ):
        rules = _rules(client, url)
        for column, setting in (("Off", "false"), ("On", "true")):
            say(f"stabilize = {setting}")
            (own := Path(folder, column)).mkdir()
            with thinktap_serving(url, own, f"[cache]\nstabilize = {setting}") as thinktap:
                first, *later = _chat(client, thinktap.url, rules, turns)
                latest = client.get(f"{thinktap.viewer_url}/api/turns").json()["turns"][0]
            table.add("First token of the first turn, s", column, first[0])
            for seconds, read in later:
                table.add(_LATER, column, seconds)
                table.add("Tokens read in later turns", column, read)
            report.notes += (f"The last turn says: {assist['summary']}." for assist in latest["assists"])
    gain = table.median(_LATER, "Off") / table.median(_LATER, "On")
    report.tables.append(table)
    report.targets.append(Target("Times faster on later turns, at least", gain, _LEAST_GAIN, gain >= _LEAST_GAIN))
    report.notes.append("The real llama-server with SmolLM2, on one thread.")


def _rules(client: httpx.Client, url: str) -> str:
    rules = "You look after a warehouse."
    while len(client.post(f"{url}/tokenize", json={"content": rules}).json()["tokens"]) < _PROMPT_TOKENS:
        shelf = rules.count("\n") + 1
        rules += f"\nShelf {shelf} holds {shelf * 7 % 40 + 2} boxes, which are counted every week by the morning shift."
    return rules


def _chat(client: httpx.Client, url: str, rules: str, turns: int) -> Iterator[tuple[float, int]]:
    """For each turn, the seconds to its first token and the tokens that the server read."""
    history: list[Json] = []
    for number in range(turns):
        prompt = {"role": "system", "content": f"Current time: {datetime.now(UTC):%Y-%m-%d %H:%M:%S}\n{rules}"}
        history.append({"role": "user", "content": f"What is on shelf {number + 1}?"})
        body = {"messages": [prompt, *history], "stream": True, "max_tokens": 16, "temperature": 0}
        started, first_s, answer, read = perf_counter(), 0.0, "", None
        with client.stream("POST", f"{url}/v1/chat/completions", json=body) as response:
            for chunk in (orjson.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: {")):
                answer += "".join(choice["delta"].get("content") or "" for choice in chunk.get("choices", ()))
                first_s = first_s or (perf_counter() - started if answer else 0)
                read = chunk.get("timings", {}).get("prompt_n", read)
        if not answer or read is None:
            raise BrokenRunError(f"turn {number + 1} got no whole reply (HTTP {response.status_code})")
        history.append({"role": "assistant", "content": answer})
        yield first_s, read


if __name__ == "__main__":
    main()
