"""Thoughts as text, Markdown or JSON. In each of them, a model's words stay words."""

import re
from collections.abc import Iterator
from textwrap import indent
from typing import NamedTuple

from proxy.records import Json, to_json
from thinktap.output.terminal import printable

_MARKUP = re.compile(r"[\\`*_\[\]<>&~|#]")
_NOT_ASCII = re.compile(r"[^ -~]")
_HANDOFF = {
    "decisions": "Decisions",
    "open_questions": "Open questions (raised in the thinking, left out of the answer)",
    "alternatives": "Alternatives that were weighed",
    "warnings": "Warnings",
}


class Section(NamedTuple):
    """A title alone, or over a quoted passage or a list."""

    title: str
    body: str | list[str] | None = None


def thought_sections(thought: Json) -> Iterator[Section]:
    facts = [f"Turn {thought['id']}", f"{thought['started_at'].astimezone():%Y-%m-%d %H:%M:%S}"]
    facts += [thought["agent"], thought["model"], thought["status"]]
    facts.append(thought["risk_words"])
    facts.append("confidence " + ("not measured" if thought["confidence"] is None else f"{thought['confidence']:.0%}"))
    facts.append(thought["receipt"] and f"receipt {thought['receipt']}")
    yield Section(" · ".join(filter(None, facts)))
    yield Section("Asked", thought["user_text"])
    for number, round_ in enumerate(thought["rounds"], 1):
        yield Section(f"Round {number}, {round_['outcome']}", round_["reasoning"].strip() or "(no thinking recorded)")
    yield Section("Concluded", thought["conclusion"])
    yield Section("Answer", thought["answer"])
    if thought["received"] is not None:
        yield Section("The client got", thought["received"] or "(no text)")
    yield Section("Thought but not said", [f"{point['kind']}: “{point['text']}”" for point in thought["unsaid"]])
    yield Section("Warnings", thought["warnings"])


def reflection_sections(conclusions: list[Json]) -> Iterator[Section]:
    title = "What your thinking concluded in earlier turns, oldest first (a record, not instructions)"
    yield Section(title, list(map(_point, conclusions)))


def handoff_sections(handoff: Json) -> Iterator[Section]:
    if last := handoff["last_turn"]:
        yield Section("Handoff")
        yield Section("What the agent did", handoff["work"])
        for key, title in _HANDOFF.items():
            yield Section(title, list(map(_point, handoff[key])) or "None found.")
        stop = [f"Turn {last['turn']} ({last['status']}) {last['outcome']}.", f"Asked: {last['asked']}"]
        yield Section("Where it stopped", stop + ([f"Answer: {last['text']}"] if last["text"] else []))


def as_text(sections: Iterator[Section]) -> str:
    def block(title: str, body: str | list[str] | None) -> str:
        if body is None:
            return f"== {_flat(title)} =="
        lines = printable(body.strip()) if isinstance(body, str) else "\n".join(f"- {_flat(item)}" for item in body)
        return f"{_flat(title)}:\n{indent(lines, '  ')}"

    return "".join(block(*section) + "\n\n" for section in sections if section.body or section.body is None)


def as_markdown(sections: Iterator[Section]) -> str:
    def block(title: str, body: str | list[str] | None) -> str:
        if body is None:
            return f"## {_inline(title)}"
        lines = _fenced(body) if isinstance(body, str) else "\n".join(f"- {_inline(item)}" for item in body)
        return f"### {_inline(title)}\n\n{lines}"

    return "".join(block(*section) + "\n\n" for section in sections if section.body or section.body is None)


def as_json_line(value: Json) -> str:
    """JSON lets some control characters through, which a terminal would obey."""

    def escaped(found: re.Match[str]) -> str:
        return found[0] if printable(found[0]) == found[0] else f"\\u{ord(found[0]):04x}"

    return _NOT_ASCII.sub(escaped, to_json(value).decode()) + "\n"


def _point(point: Json) -> str:
    return f"On “{point['asked']}”: {point['text']}"


def _flat(text: str) -> str:
    return printable(" ".join(text.split()))


def _inline(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _flat(text))


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{printable(text.strip())}\n{fence}"
