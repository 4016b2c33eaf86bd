"""What the lab's reports share: one page with its charts inside, its file name, and saving it as HTML or PDF."""

import asyncio
import re
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import quote

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pydantic import BaseModel

from proxy.errors import UserError
from proxy.private_files import privately
from viewer.context import policy_hash
from viewer.lab.pages import plotly_script
from viewer.reports.markdown import render_markdown
from viewer.reports.pdf import find_browser, print_to_pdf

Format = Literal["html", "pdf"]
_SHEETS = ("static/lib/base.css", "static/lib/shading.css", "templates/lab_report.css")
_SCRIPTS = ("static/lib/lab/figures.js", "templates/lab_report.js")
_LONGEST_NAME = 60
_CONTENT_TYPES = {"html": "text/html; charset=utf-8", "pdf": "application/pdf"}

TEMPLATES = Environment(
    loader=PackageLoader("viewer"), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
TEMPLATES.filters |= {"markdown": render_markdown, "percent": "{:.0%}".format, "thousands": "{:,}".format}


class ReportQuery(BaseModel, extra="forbid"):
    format: Format = "html"


class LabReport(NamedTuple):
    # The file's name, without its ending.
    name: str
    html: str

    def content(self, format_: Format, browser: str | None = None) -> bytes:
        return print_to_pdf(self.html, find_browser(browser)) if format_ == "pdf" else self.html.encode()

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


def render_page(template: str, sheets: tuple[str, ...], has_figures: bool = True, **values: object) -> str:
    """`template` extends lab_report.html. `sheets` are its own styles, as paths in this package.

    A page without figures needs no lab extra.
    """
    plotly, script = (plotly_script().read_text(encoding="utf-8"), _joined(_SCRIPTS)) if has_figures else ("", "")
    # Plotly writes style elements, and draws into images of its own.
    policy = (
        f"default-src 'none'; script-src {policy_hash(plotly)} {policy_hash(script)}; style-src 'unsafe-inline'; "
        "img-src data: blob:; base-uri 'none'; form-action 'none'"
    )
    return TEMPLATES.get_template(template).render(
        policy=policy,
        style=Markup(_joined(_SHEETS + sheets)),
        plotly=Markup(plotly),
        script=Markup(script),
        now=datetime.now().astimezone(),
        **values,
    )


def _joined(paths: tuple[str, ...]) -> str:
    return "\n".join(files("viewer").joinpath(path).read_text(encoding="utf-8") for path in paths)
