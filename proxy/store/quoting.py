"""Lines by which a frontend's own request, such as one for a title, is known to quote a chat."""

import re

# A quotation may be cut short, so only the start of a line counts.
_START = 60
_TAG = re.compile(r"<[^<>]{1,40}>|\[/?INST\]")
_SPEAKER = re.compile(r"^(?:[#> *]{0,4}(?:user|human|assistant|model|ai)\**(?::\**|$)\s*)+", re.IGNORECASE)
_WORD = re.compile(r"\w")


def quotable_lines(text: str) -> list[str]:
    """Without what a transcript puts around them, and without the headings that prompts have in common."""
    lines = (" ".join(line.split()) for line in _TAG.sub("\n", text).splitlines())
    spoken = (_SPEAKER.sub("", line).strip('" ') for line in lines)
    return [line[:_START] for line in spoken if _WORD.search(line) and not (line[0] == "#" and line[-1] == ":")]
