"""The manual's links resolve, and it keeps up with the names in the code."""

import re
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import get_args
from urllib.parse import unquote, urlsplit

import pytest
from aiohttp import web
from markdown_it import MarkdownIt

from proxy.analysis.checks.registry import FLAG_LABELS
from proxy.records import AssistKind, Round, Turn
from proxy.store.read.filters import TurnFilter
from proxy.telemetry.metrics import Metrics
from viewer.app import ROUTES

ROOT = Path(__file__).resolve().parents[1]
README, DOCS = ROOT / "README.md", ROOT / "docs"
PAGES = sorted(DOCS.glob("*.md"))


@cache
def blocks(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def spans(page):
    return [span for block in blocks(page) for span in block.children or ()]


def code_in(page):
    return {span.content for span in spans(page) if span.type == "code_inline"}


def links(page):
    """The file and the anchor of each relative link and image."""
    addresses = [span.attrs.get("href") or span.attrs.get("src") for span in spans(page)]
    urls = [url for url in map(urlsplit, filter(None, addresses)) if not url.scheme]
    return [((page.parent / unquote(url.path or page.name)).resolve(), unquote(url.fragment)) for url in urls]


def anchors(page):
    """As GitHub makes them."""
    tokens = blocks(page)
    titles = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_relative_link_and_anchor_resolves():
    found = [(page, *link) for page in (README, *PAGES) for link in links(page)]
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page, target, anchor in found
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert any(anchor for *_, anchor in found)
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {target for target, _ in links(README)} == set()


def test_every_api_route_is_named_in_the_reference_or_a_page_that_it_links_to():
    reference = DOCS / "api.md"
    pages = {reference, *(target for target, _ in links(reference) if target.suffix == ".md")}
    named = {re.sub(r"/[A-Z]+\b", "/*", code.partition("?")[0]) for page in pages for code in code_in(page)}
    routes = {
        f"{route.method} " + re.sub(r"/\{[^/]*\}", "/*", route.path)
        for table in ROUTES
        for route in table
        if isinstance(route, web.RouteDef) and route.path.startswith("/api/")
    }
    assert "GET /api/turns/*" in routes
    assert routes - named == set()


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("api.md", TurnFilter.model_fields),
        ("record.md", [field.name for record in (Turn, Round) for field in fields(record)]),
        ("record.md", get_args(AssistKind)),
        ("review.md", FLAG_LABELS),
    ],
    ids=["filters", "fields", "assists", "flags"],
)
def test_a_page_lists_every_name(page, names):
    assert set(names) - code_in(DOCS / page) == set()


def test_every_metric_is_listed():
    listed = {code.partition("{")[0].removesuffix("_total") for code in code_in(DOCS / "monitoring.md")}
    metrics = {family.name for family in Metrics().registry.collect() if family.name.startswith("thinktap_")}
    assert "thinktap_turns" in metrics
    assert metrics - listed == set()
