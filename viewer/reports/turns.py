"""`/report`: turns as one printable page that needs nothing else."""

from datetime import datetime
from importlib.resources import files
from itertools import islice
from typing import NamedTuple

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from sqlite_utils import Database

from proxy.records import WHY_NO_PROBS, Round, to_json
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import count_turns, each_turn
from viewer.context import SITE, given, policy_hash
from viewer.reports.markdown import render_markdown
from viewer.reports.shades import Prose, Run, pieces_of, shaded_runs

routes = web.RouteTableDef()
MOST_TURNS = 200

_SCRIPT = """
document.getElementById("save").addEventListener("click", () => print());
document.getElementById("back").hidden = location.pathname !== "/report";
"""
_SHEETS = ("static/lib/base.css", "static/lib/shading.css", "templates/report.css")
_STYLE = "".join(files("viewer").joinpath(sheet).read_text(encoding="utf-8") for sheet in _SHEETS)


_POLICY = (
    f"default-src 'none'; style-src {policy_hash(_STYLE)}; script-src {policy_hash(_SCRIPT)}; "
    "base-uri 'none'; form-action 'none'"
)


class Report(NamedTuple):
    html: str
    shown: int
    # Empty unless turns were left out.
    notice: str


@routes.get("/report")
async def get_report(request: web.Request) -> web.Response:
    wanted = TurnFilter.model_validate(given(request))
    report = await request.app[SITE].readers.run(build_report, wanted)
    # A meta tag cannot carry frame-ancestors.
    headers = {"Content-Security-Policy": f"{_POLICY}; frame-ancestors 'none'"}
    return web.Response(text=report.html, content_type="text/html", headers=headers)


def build_report(db: Database, wanted: TurnFilter) -> Report:
    """An empty filter stands for the starred turns."""
    starred = TurnFilter(starred=True)
    wanted = starred if wanted == TurnFilter() else wanted
    total = count_turns(db, wanted)
    shown, notice = min(total, MOST_TURNS), ""
    if total > shown:
        notice = (
            f"Only the oldest {shown} of {total:,} matching turns are in this report. "
            "For the others, narrow the filter, for example with since and until."
        )
    html = _TEMPLATES.get_template("report.html").render(
        turns=islice(each_turn(db, wanted, context=False), shown),
        shown=shown,
        notice=notice,
        filters={} if wanted == starred else wanted.model_dump(mode="json", exclude_defaults=True),
        now=datetime.now().astimezone(),
        policy=_POLICY,
        style=Markup(_STYLE),
        script=Markup(_SCRIPT),
    )
    return Report(html, shown, notice)


def _runs(round_: Round, part: Prose) -> list[Run]:
    """Empty if nothing in the part was measured."""
    pieces = pieces_of(round_, part)
    return shaded_runs(pieces) if any(chance is not None for _, chance in pieces) else []


def _plain(value: object) -> str:
    return value if isinstance(value, str) else to_json(value).decode()


_TEMPLATES = Environment(
    loader=PackageLoader("viewer"), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters |= {"markdown": render_markdown, "plain": _plain, "percent": "{:.0%}".format}
_TEMPLATES.globals |= {"runs": _runs, "why_no_probs": WHY_NO_PROBS}
