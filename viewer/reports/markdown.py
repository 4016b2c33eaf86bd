"""Markdown from a model, as HTML that can run nothing and load nothing."""

from functools import cache
from typing import TYPE_CHECKING

from markupsafe import Markup, escape

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# Rendering takes about a second a megabyte.
_LONGEST = 300_000


@cache
def _renderer() -> "MarkdownIt":
    from markdown_it import MarkdownIt
    from markdown_it.rules_core import StateCore

    def tame(state: StateCore) -> None:
        for block in state.tokens:
            # The page's policy forbids style attributes, and its outline has the higher headings.
            block.attrs.pop("style", None)
            if block.type.startswith("heading_"):
                block.tag = "h4"
            for token in block.children or []:
                if token.type == "link_open":
                    token.attrs |= {"rel": "noopener noreferrer", "target": "_blank", "title": token.attrs["href"]}

    # With the image rule off, an image is shown as a link to it.
    renderer = MarkdownIt("js-default", {"breaks": True}).disable("image")
    renderer.core.ruler.push("tame", tame)
    return renderer


def render_markdown(text: str) -> Markup:
    if len(text) > _LONGEST:
        return Markup('<p class="verbatim">{}</p>').format(escape(text))
    return Markup(_renderer().render(text))
