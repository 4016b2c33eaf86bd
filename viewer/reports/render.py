"""Renders every report: one page with all that it needs inside, to serve, or to save as HTML or PDF."""

import asyncio
import re
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple
from urllib.parse import quote

from aiohttp import web
from markupsafe import Markup
from pydantic import BaseModel

from proxy.errors import UserError
from proxy.private_files import privately
from proxy.records import Json, to_json
from viewer.context import policy_hash
from viewer.pages import plotly_script
from viewer.reports.markdown import render_markdown
from viewer.reports.pdf import find_browser, print_to_pdf

if TYPE_CHECKING:
    from jinja2 import Environment

Format = Literal["html", "pdf"]
_SHEETS = ("static/lib/base.css", "static/lib/shading.css", "templates/frame.css")
_LONGEST_NAME = 60
_CONTENT_TYPES = {"html": "text/html; charset=utf-8", "pdf": "application/pdf"}


class ReportQuery(BaseModel):
    """Whatever else a link has picked up, such as utm_source, is ignored."""

    format: Format = "html"


class Page(NamedTuple):
    # The file's name, without its ending.
    name: str
    html: str
    policy: str

    def content(self, format_: Format, browser: str | None = None) -> bytes:
        return print_to_pdf(self.html, find_browser(browser)) if format_ == "pdf" else self.html.encode()

    def response(self) -> web.Response:
        # A meta tag cannot carry frame-ancestors.
        headers = {"Content-Security-Policy": f"{self.policy}; frame-ancestors 'none'"}
        return web.Response(text=self.html, content_type="text/html", headers=headers)

    async def download(self, format_: Format) -> web.Response:
        headers = {
            "Content-Type": _CONTENT_TYPES[format_],
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(self.name)}.{format_}",
        }
        return web.Response(body=await asyncio.to_thread(self.content, format_), headers=headers)

    def write(self, target: Path, browser: str | None = None) -> Path:
        """In a folder the report takes its own name, and never that of a file which is there."""
        if target.is_dir():
            folder, target, copy = target, target / f"{self.name}.html", 1
            while target.exists():
                copy += 1
                target = folder / f"{self.name}-{copy}.html"
        if target.suffix.lower() not in (".html", ".pdf"):
            raise UserError(f"a report goes to a .html or .pdf file, or a folder that exists, and {target} is neither")
        content = self.content("pdf" if target.suffix.lower() == ".pdf" else "html", browser)
        try:
            with open(target, "wb", opener=privately) as file:
                file.write(content)
        except OSError as error:
            raise UserError(f"cannot write {target}: {error.strerror}") from None
        return target


def file_name(kind: str, subject: str) -> str:
    """Such as `reflection-why-is-the-sky-blue`. At three bytes a letter it still fits any file system."""
    words = "-".join(re.findall(r"[^\W_]+", re.sub("['’]", "", subject.lower())))
    if len(words) > _LONGEST_NAME:
        words = words[: _LONGEST_NAME + 1].rsplit("-", 1)[0][:_LONGEST_NAME]
    return f"{kind}-{words}".rstrip("-")


@cache
def templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    made = Environment(
        loader=PackageLoader("viewer"), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    made.filters |= {
        "markdown": render_markdown,
        "percent": "{:.0%}".format,
        "plain": lambda value: value if isinstance(value, str) else to_json(value).decode(),
        "thousands": "{:,}".format,
    }
    return made


def render_page(
    name: str, template: str, values: Json, *, sheets: list[str], scripts: Sequence[str] = (), has_figures: bool = False
) -> Page:
    """`template` extends frame.html. `sheets` and `scripts` are paths in this package. Figures need the lab extra."""
    style, script, plotly = _joined([*_SHEETS, *sheets]), _joined(scripts), ""
    sources = f"style-src {policy_hash(style)}; script-src"
    if has_figures:
        plotly = plotly_script().read_text(encoding="utf-8")
        script += _joined(["static/lib/lab/figures.js"]) + "drawReportFigures();"
        # Plotly writes style elements, and draws into images of its own.
        sources = f"style-src 'unsafe-inline'; img-src data: blob:; script-src {policy_hash(plotly)}"
    policy = f"default-src 'none'; {sources} {policy_hash(script)}; base-uri 'none'; form-action 'none'"
    inside = {"style": Markup(style), "script": Markup(script), "plotly": Markup(plotly)}
    html = templates().get_template(template).render(values | inside, policy=policy, now=datetime.now().astimezone())
    return Page(name, html, policy)


def _joined(paths: Sequence[str]) -> str:
    return "\n".join(files("viewer").joinpath(path).read_text(encoding="utf-8") for path in paths)
