"""Names by which a reader can tell system prompts apart."""

from collections import Counter, defaultdict

from sqlite_utils import Database

from proxy.analysis.text.stamps import masked
from proxy.store.prompt_keys import stored_system

_LENGTH = 120


def prompt_names(db: Database, examples: dict[str | None, int]) -> dict[str | None, str]:
    """`examples` has the `seq` of a turn for each prompt. A prompt whose text was not kept goes by its key."""
    lines = {key: _steady_lines(stored_system(db, seq)) for key, seq in examples.items() if key}
    alike = defaultdict[str, list[str]](list)
    for key, own in lines.items():
        alike[_short(" ".join(own)) or key].append(key)
    names: dict[str | None, str] = {None: "No system prompt"}
    for opening, keys in alike.items():
        uses = Counter(line for key in keys for line in set(lines[key]))
        for key in keys:
            rarest = min(lines[key], key=uses.__getitem__, default="")
            ending = rarest if uses[rarest] == 1 else f"({key})"
            names[key] = opening if len(keys) == 1 else _short(f"{opening[:30].rstrip()}… {ending}")
    return names


def _short(text: str) -> str:
    return text if len(text) <= _LENGTH else text[: _LENGTH - 1].rstrip() + "…"


def _steady_lines(system: str) -> list[str]:
    """A short line with a stamp says little about a prompt, and is left out unless there is nothing else."""
    lines = [" ".join(line.split()) for line in masked(system).splitlines() if line.strip()]
    return [line for line in lines if not _is_stamp(line)] or lines


def _is_stamp(line: str) -> bool:
    return ("<time>" in line or "<id>" in line) and len(line.split()) <= 8
