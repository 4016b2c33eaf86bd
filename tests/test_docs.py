"""The manual's links resolve, and it keeps up with the names in the code."""

import re
import runpy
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
API = DOCS / "reference/api.md"
IMAGES = DOCS / "images"
PAGES = sorted(DOCS.rglob("*.md"))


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


def resolves(target, anchor):
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_relative_link_and_anchor_resolves():
    found = [(page, *link) for page in (README, *PAGES) for link in links(page)]
    broken = [
        f"{page.relative_to(ROOT)}: {target.name}#{anchor}"
        for page, target, anchor in found
        if not resolves(target, anchor)
    ]
    assert any(anchor for *_, anchor in found)
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {target for target, _ in links(README)} == set()


def test_every_picture_is_shown_and_made_by_the_script():
    shown = {target for page in (README, *PAGES) for target, _ in links(page) if target.suffix == ".png"}
    made = {IMAGES / f"{name}.png" for name in runpy.run_path(str(ROOT / "scripts/make_images.py"))["PICTURES"]}
    assert set(DOCS.rglob("*.png")) == shown == made


def test_every_page_that_the_source_names_exists():
    folders = ("thinktap", "viewer", "introspection", "proxy", "benchmarks", "scripts", "deploy", "systemd")
    files = [ROOT / "config.example.toml", *(path for folder in folders for path in (ROOT / folder).rglob("*"))]
    named = {
        (ROOT / page, anchor)
        for path in files
        if path.is_file() and "__pycache__" not in path.parts
        for page, anchor in re.findall(r"\b(docs/[\w/-]+\.md)#?([\w-]*)", path.read_text("utf-8", "replace"))
    }
    assert named
    assert [link for link in named if not resolves(*link)] == []


def test_every_api_route_is_named_in_the_reference_or_a_page_that_it_links_to():
    pages = {API, *(target for target, _ in links(API) if target.suffix == ".md")}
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
        (API, TurnFilter.model_fields),
        (API, [field.name for record in (Turn, Round) for field in fields(record)]),
        (API, get_args(AssistKind)),
        (DOCS / "flags.md", FLAG_LABELS),
    ],
    ids=["filters", "fields", "assists", "flags"],
)
def test_a_page_lists_every_name(page, names):
    assert set(names) - code_in(page) == set()


def test_every_metric_is_listed():
    listed = {code.partition("{")[0].removesuffix("_total") for code in code_in(API)}
    metrics = {family.name for family in Metrics().registry.collect() if family.name.startswith("thinktap_")}
    assert "thinktap_turns" in metrics
    assert metrics - listed == set()
