"""What only a real llama-server can show: the size of real tokens, and the cost of asking for probabilities."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx
import orjson

from benchmarks.processes import thinktap_serving
from benchmarks.report import BrokenRunError, Report, Table, at_most, rotations, say
from benchmarks.stored import check_recorded, checkpointed_bytes, token_bytes
from introspection.launcher.models import THINKING_TEMPLATE, smollm2
from introspection.launcher.programs import BUILD, pinned_program
from introspection.launcher.server import llama_server
from proxy.config.schema import ThoughtsConfig
from proxy.records import Json

_SLOTS = 4
_ARGUMENTS = (
    *("--chat-template-file", THINKING_TEMPLATE, "--threads", "1", "--parallel", str(_SLOTS)),
    *("--reasoning-budget", "100"),  # Left alone, SmolLM2 never stops thinking, and no answer would be stored.
)
_TOP_TOKENS = ThoughtsConfig().top_tokens
_FEWEST_TOKENS = 3000
_PROMPTS = (
    "Explain how a refrigerator moves heat out of its cabinet.",
    "Write a Python function that merges two sorted lists, and explain it.",
    "Tell a story about a lighthouse keeper who finds a map.",
    "A train covers 210 km in 2.5 hours. Work out its speed, step by step.",
    "Give me a recipe for lentil soup, with quantities.",
    "What led to the fall of the Western Roman Empire?",
    "Plan three days in Lisbon for a family with two children.",
    "Compare TCP with UDP, and say when each is the better choice.",
    "Draft an email that asks my landlord to repair the boiler.",
    "How do vaccines train the immune system?",
    "Write an SQL query for the five customers who spent most last year.",
    "Write a poem about the first frost of autumn.",
    "Explique en français pourquoi le ciel est bleu.",
    "How does compound interest work? Use 1,000 dollars at 4% as the example.",
    "Teach me the rules of chess.",
    "My tomato plants have yellow leaves. List the likely causes.",
)


class Reply(NamedTuple):
    measured_tokens: int
    ms_per_token: float


def measure_real_output(report: Report, repeats: int) -> None:
    program, model = pinned_program("llama-server", say), smollm2(say)
    table = Table("Real server")
    with (
        TemporaryDirectory(prefix="thinktap-bench-") as folder,
        llama_server(program, model, _ARGUMENTS, log=Path(folder, "llama-server.log")) as url,
        httpx.Client(trust_env=False, timeout=300) as client,
    ):
        say("Real server, stored size")
        sizes = _stored_sizes(client, url, Path(folder))
        say("Real server, cost of probabilities")
        costs = [_cost_of_asking(client, url, asks) for asks in rotations((False, True), 2 * repeats)]
    for figures in (sizes, *costs):
        for row, figure in figures.items():
            table.add(row, model.stem, figure)
    report.tables.append(table)
    report.targets.append(at_most("Stored bytes per token, tokens alone", sizes["Bytes per token, tokens alone"], 32))
    report.notes.append(f"llama.cpp build {BUILD}, on one thread.")


def _stored_sizes(client: httpx.Client, upstream: str, folder: Path) -> dict[str, float]:
    replies: list[Reply] = []
    with thinktap_serving(upstream, folder) as thinktap, ThreadPoolExecutor(_SLOTS) as threads:
        empty = checkpointed_bytes(thinktap.database)

        def ask(seed: int) -> Reply:
            # The client asks for what thinktap would, to learn how many tokens there are to store.
            fields = {"seed": seed, "max_tokens": 300, "logprobs": True, "top_logprobs": _TOP_TOKENS}
            return _chat(client, thinktap.url, _PROMPTS[seed % len(_PROMPTS)], fields)

        while (tokens := sum(reply.measured_tokens for reply in replies)) < _FEWEST_TOKENS:
            if len(replies) >= 4 * len(_PROMPTS):
                raise BrokenRunError(f"{len(replies)} real replies held only {tokens} tokens with probabilities")
            replies += threads.map(ask, range(len(replies), len(replies) + _SLOTS))
    check_recorded(thinktap.database, Counter(reply.measured_tokens for reply in replies))
    return {
        "Replies stored": len(replies),
        "Tokens stored": tokens,
        "Bytes per token, tokens alone": token_bytes(thinktap.database) / tokens,
        "Bytes per token, growth of the whole database": (checkpointed_bytes(thinktap.database) - empty) / tokens,
    }


def _cost_of_asking(client: httpx.Client, url: str, asks: list[bool]) -> dict[str, float]:
    """The same reply from the server alone, with and without the field that thinktap adds."""
    ms = {}
    for asked in asks:
        fields = {"seed": 0, "max_tokens": 48, "ignore_eos": True, "n_probs": _TOP_TOKENS if asked else 0}
        reply = _chat(client, url, _PROMPTS[0], fields)
        if bool(reply.measured_tokens) != asked:
            raise BrokenRunError("llama-server ignored n_probs")
        ms[asked] = reply.ms_per_token
    return {
        "Server's time per token without probabilities, ms": ms[False],
        "Server's time per token with probabilities, ms": ms[True],
        "Cost of asking per token, ms": ms[True] - ms[False],
        "Cost of asking, %": (ms[True] / ms[False] - 1) * 100,
    }


def _chat(client: httpx.Client, url: str, prompt: str, fields: Json) -> Reply:
    body = {"messages": [{"role": "user", "content": prompt}], "stream": True, **fields}
    try:
        events = client.post(f"{url}/v1/chat/completions", json=body).raise_for_status().content.split(b"\n\n")
    except httpx.HTTPError as error:
        raise BrokenRunError(f"a request for a real reply failed: {error}") from None
    chunks = [orjson.loads(event.removeprefix(b"data: ")) for event in events if event.startswith(b"data: {")]
    if not chunks or "timings" not in chunks[-1]:
        raise BrokenRunError(f"a real reply broke off, ending in {chunks[-1:]}")
    logprobs = [choice.get("logprobs") or {} for chunk in chunks for choice in chunk["choices"]]
    tokens = sum(len(entries.get("content", ())) for entries in logprobs)
    return Reply(tokens, chunks[-1]["timings"]["predicted_per_token_ms"])
