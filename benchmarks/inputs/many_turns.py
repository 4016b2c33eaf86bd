"""A year of varied turns, generated once and kept in the cache folder."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from itertools import accumulate, islice
from pathlib import Path
from string import ascii_lowercase

from benchmarks.report import say
from benchmarks.review import prose
from introspection.launcher.cache import cache_folder
from proxy.analysis.checks.registry import FLAG_LABELS
from proxy.records import CacheLoss, Context, Flag, Kind, Round, ToolCall, Turn, Usage
from proxy.store import database, migrations
from proxy.store.write.turns import save_turn

TURNS = 100_000
MODELS = ("qwen-8b", "gemma-12b", "llama-3b", "mistral-7b", "phi-4b", "smol-1b")
COMMON_WORD, RARE_WORD, CJK_WORD = "bridge", "viaduct", "天気"
_AGENTS = ("open-webui", "aider", "luna", "cline", "curl")
_KINDS: tuple[Kind, ...] = ("chat", "agent", "background")
_TOOLS = ("search", "read", "write", "browse")
_POOL = 2_000_000


def cached_database() -> Path:
    recipe = sha256(Path(__file__).read_bytes() + Path(migrations.__file__).read_bytes()).hexdigest()[:12]
    folder = cache_folder() / "many-turns"
    finished = folder / f"{recipe}.db"
    if not finished.exists():
        say(f"Generating {TURNS:,} turns in {folder}; this takes a few minutes, once.")
        for stale in folder.glob("*"):
            stale.unlink()
        path, turns = database.prepare(folder), _turns()
        with database.opened(path) as db:
            while batch := list(islice(turns, 500)):
                with database.transaction(db):
                    for turn in batch:
                        save_turn(db, turn)
        path.rename(finished)
    return finished


def _by_zipf(rng: random.Random, words: list[str], count: int) -> list[str]:
    return rng.choices(words, cum_weights=list(accumulate(1 / rank for rank in range(1, len(words) + 1))), k=count)


def _pools(rng: random.Random) -> tuple[str, str]:
    """Texts to cut from: prose with a long tail of made-up words, and the same in CJK characters."""
    words = ["".join(rng.choices(ascii_lowercase, k=rng.randint(3, 10))) for _ in range(50_000)]
    words[200] = RARE_WORD
    plain = prose(_POOL, 0).split()
    mixed = (rng.choice(pair) for pair in zip(plain, _by_zipf(rng, words, len(plain)), strict=True))
    characters = [chr(0x4E00 + 7 * number) for number in range(2500)]
    cjk = ["".join(_by_zipf(rng, characters[: rng.choice((50, 2500))], 2)) for _ in range(5000)]
    cjk[:2] = "。", CJK_WORD
    return " ".join(mixed), "".join(_by_zipf(rng, cjk, _POOL // 4))


def _turns() -> Iterator[Turn]:
    rng = random.Random(0)
    english, cjk = _pools(rng)
    start = datetime.now(UTC) - timedelta(days=365)

    def text(pool: str, median: int) -> str:
        length = int(rng.lognormvariate(0, 0.8) * median / (3 if pool is cjk else 1))
        offset = rng.randrange(len(pool) - length)
        return pool[offset : offset + length]

    prompts = [text(english, 800) for _ in range(40)]
    tools = [{"type": "function", "function": {"name": name, "description": text(english, 400)}} for name in _TOOLS]
    for number in range(TURNS):
        pool, prompt = cjk if rng.random() < 0.1 else english, number * len(prompts) // TURNS
        question, answer = text(pool, 120), text(pool, 500)
        context = Context([{"role": "system", "content": prompts[prompt]}], [{"role": "user", "content": question}])
        [kind] = rng.choices(_KINDS, (70, 20, 10))
        context.tools = tools if kind == "agent" else []
        calls = [
            Round(text(pool, 300), tool_calls=[ToolCall("search", "{}")]) for _ in range(rng.choice((0,) * 8 + (1, 3)))
        ]
        thinking, ending = text(pool, 1200), "length" if rng.random() < 0.04 else "stop"
        loss = CacheLoss("system_line", "", 400, 1, pattern="Now: …") if rng.random() < 0.2 else None
        cached = 0 if loss or number % 6 == 0 else 400
        usage = Usage(500, (len(thinking) + len(answer)) // 4, cached, len(thinking) // 4)
        last = Round(thinking, answer, finish_reason=ending, usage=usage, context=context, cache_loss=loss)
        last.first_token_s, last.duration_s = 1.5, 1.5 + rng.lognormvariate(2, 0.8)
        codes = _by_zipf(rng, list(FLAG_LABELS), rng.choices(range(4), (72, 20, 6, 2))[0])
        flags = [
            Flag(code, "note" if rng.random() < 0.2 else "warning", answer[:60], dismissed=rng.random() < 0.03)
            for code in codes
        ]
        yield Turn(
            start + timedelta(days=365 * number / TURNS),
            question,
            [*calls, last],
            id=rng.randbytes(8).hex(),
            agent=_by_zipf(rng, list(_AGENTS), 1)[0],
            conversation=f"{number // 6:016x}",
            model=_by_zipf(rng, list(MODELS), 1)[0],
            kind=kind,
            answer=answer,
            confidence=rng.uniform(0.5, 1) if rng.random() < 0.8 else None,
            flags=flags,
            highlight=thinking[:120],
            reviewed=True,
            starred=rng.random() < 0.01,
            label=rng.choices(("", "voice", "reminder"), (90, 7, 3))[0],
            duration_s=last.duration_s,
            prompt_hash=sha256(prompts[prompt].encode()).hexdigest()[:12],
        )
