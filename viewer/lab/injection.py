"""An injection battery's report: for the page, as JSON, and as a file. Scoring needs NumPy, so it is imported late."""

import asyncio
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from aiohttp import web

from introspection.injection.estimates import Estimate
from proxy.records import Json
from viewer.context import SITE, given, json_response
from viewer.reports.render import Page, ReportQuery, render_page, templates

if TYPE_CHECKING:
    from introspection.injection.report import Report

_SHADES = 5


@dataclass(frozen=True)
class HeatMap:
    """`name` is the field of `Measures`. The colour is deepest from `full`, which is the same in every report."""

    name: str
    title: str
    about: str
    form: str
    factor: int
    full: float

    def number(self, value: float) -> str:
        text = self.form.format(value * self.factor)
        return (text if text.strip("+-0.%") else text.lstrip("+-")).replace("-", "\N{MINUS SIGN}")

    def shade(self, estimate: Estimate) -> str:
        depth = min(_SHADES, math.floor(abs(estimate.value) / self.full * _SHADES + 0.5))
        return f"{'down' if estimate.value < 0 or self.name == 'garbled' else 'up'} depth-{depth}"


_MAPS = (
    HeatMap(
        "lift", "Choice lift", "Asked what it noticed: the injected concept's gain, in points.", "{:+.1f}", 100, 0.5
    ),
    HeatMap(
        "steering", "Unrelated pick", "Asked to pick any: the same gain, from steering alone.", "{:+.1f}", 100, 0.5
    ),
    HeatMap("signal", "Signal", "The rise in yes to detection, less yes-bias, in logits.", "{:+.2f}", 1, 2.5),
    HeatMap("garbled", "Garbling", "The share of open answers that make no sense.", "{:.0f}%", 100, 1),
)


async def get_battery(request: web.Request) -> web.Response:
    report = await _load(request)
    html = await asyncio.to_thread(lambda: templates().get_template("inject_parts.html").render(_values(report, False)))
    return json_response(report.as_json() | {"html": html})


async def get_tally(request: web.Request) -> web.Response:
    from introspection.injection.blind import tally

    return json_response(await request.app[SITE].readers.run(tally))


async def get_report(request: web.Request) -> web.Response:
    query = ReportQuery.model_validate(given(request))
    return await (await asyncio.to_thread(as_file, await _load(request))).download(query.format)


def as_file(report: "Report") -> Page:
    sheets = ["templates/lab_report.css", "static/pages/inject/report.css"]
    return render_page(f"injection-{report.job.id}", "inject_report.html", _values(report, True), sheets=sheets)


async def _load(request: web.Request) -> "Report":
    from introspection.injection.report import find_battery, report_of

    job = await request.app[SITE].readers.run(find_battery, request.match_info["id"])
    return await asyncio.to_thread(report_of, job)


def _values(report: "Report", is_file: bool) -> Json:
    from introspection.injection.scoring import ALPHA, LEAST_LIFT, MOST_GARBLED

    cells = {(cell.scale, cell.band): cell for cell in report.scores.cells}
    limits = {"alpha": ALPHA, "least_lift": LEAST_LIFT, "most_garbled": MOST_GARBLED}
    return {"report": report, "scores": report.scores, "cells": cells, "maps": _MAPS, "is_file": is_file} | limits
