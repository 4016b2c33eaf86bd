"""The two charts that show a loop's words. A word is only letters, digits and their marks, so it holds no markup."""

import math
from collections import Counter, defaultdict

from introspection.reflection.views import Step, Views
from introspection.reflection.views_words import Concept
from proxy.analysis.text.wording import cut_to
from proxy.records import Json

Point = tuple[float, float]
_HIDDEN = {"visible": False, "fixedrange": True}
_SERIES = 8
_LONGEST_LABEL = 16
_MOST_LABELLED_COLUMNS = 7
_CURVE = [step / 10 for step in range(11)]
_GAP = 0.012


def iteration_axis(count: int) -> Json:
    every = next(step for step in (1, 2, 5, 10, count) if count <= 16 * step)
    return {"title": {"text": "Iteration"}, "range": [0.5, count + 0.5], "dtick": every, "tickformat": "d"}


def concept_figure(views: Views) -> Json:
    concepts, links = views.graph.concepts, views.graph.links
    places = {concept.word: _on_the_ring(at, len(concepts)) for at, concept in enumerate(concepts)}
    data: list[Json] = []
    for link in links:
        strength = link.sentences / links[0].sentences
        (x0, y0), (x1, y1) = places[link.a], places[link.b]
        bends = [((1 - t) ** 2 + 0.4 * t * (1 - t), t**2 + 0.4 * t * (1 - t)) for t in _CURVE]
        line = {"color": "var(--faint)", "width": 0.6 + 1.6 * strength, "shape": "spline"}
        path = _path([(a * x0 + b * x1, a * y0 + b * y1) for a, b in bends])
        data.append(path | {"line": line, "opacity": 0.25 + 0.4 * strength})
    answered = [step.number for step in views.steps if step.complexity]
    groups = defaultdict(list)
    for concept in concepts:
        groups[_fate(concept, answered)].append(concept)
    for (name, colour), members in groups.items():
        sizes = [8 + 12 * len(concept.iterations) / len(answered) for concept in members]
        data.append(
            {
                "name": name,
                "x": [places[concept.word][0] for concept in members],
                "y": [places[concept.word][1] for concept in members],
                "mode": "markers+text",
                "text": [_label(concept.word) for concept in members],
                "textposition": ["middle right" if places[each.word][0] > 0 else "middle left" for each in members],
                "textfont": {"color": "var(--ink)"},
                "cliponaxis": False,
                "marker": {"size": sizes, "color": f"var(--{colour})", "opacity": 1, "line": {"width": 0}},
                "hovertext": [_history(concept) for concept in members],
                "hoverinfo": "text",
            }
        )
    layout: Json = {"xaxis": _HIDDEN | {"range": [-1.8, 1.8]}, "yaxis": _HIDDEN | {"range": [-1.05, 1.05]}}
    layout |= {"margin": {"l": 8, "r": 8, "b": 8}, "legend": {"itemsizing": "constant"}}
    return {"data": data, "layout": layout | {"height": 110 + 12 * len(concepts), "showlegend": True}}


def topic_figure(steps: list[Step]) -> Json:
    """Plotly's own Sankey diagram drops a node without a link, which every passing topic is."""
    is_labelled = len(steps) <= _MOST_LABELLED_COLUMNS
    half = min(0.36, len(steps) / 12) if is_labelled else 0.22
    spans: dict[str, dict[int, Point]] = defaultdict(dict)
    for step in steps:
        top = 0.0
        for topic in step.topics:
            spans[topic.word][step.number] = (top + _GAP, top + topic.share - _GAP)
            top += topic.share
    lasting = Counter({word: len(columns) for word, columns in spans.items()}).most_common(_SERIES)
    colours = {word: f"series-{rank}" for rank, (word, _) in enumerate(lasting)}
    data: list[Json] = []
    for word in sorted(spans, key=lambda word: word not in colours):
        columns, blocks, bands = spans[word], [], []
        for number, span in columns.items():
            blocks += _band(number - half, span, number + half, span, [0, 1])
            if following := columns.get(number + 1):
                bands += _band(number + half, span, number + 1 - half, following, _CURVE)
        filled = {"fill": "toself", "fillcolor": f"var(--{colours.get(word, 'faint')})", "line": {"width": 0}}
        filled |= {"name": _label(word), "legendgroup": word}
        if bands:
            data.append(_path(bands) | filled | {"opacity": 0.3 if is_labelled else 0.8})
        data.append(_path(blocks) | filled | {"showlegend": word in colours and not is_labelled})
    middles = [(step, topic) for step in steps for topic in step.topics]
    labels = {
        "x": [step.number for step, _ in middles],
        "y": [sum(spans[topic.word][step.number]) / 2 for step, topic in middles],
        "mode": "text",
        "text": [_label(topic.word) if is_labelled else "" for _, topic in middles],
        "textfont": {"color": ["var(--paper)" if topic.word in colours else "var(--ink)" for _, topic in middles]},
        "hovertext": [f"{_label(t.word)}: {t.mentions}× in iteration {step.number}" for step, t in middles],
        "hoverinfo": "text",
        "showlegend": False,
    }
    layout = {"xaxis": iteration_axis(len(steps)), "yaxis": _HIDDEN | {"range": [1, 0]}, "hoverdistance": 60}
    return {"data": [*data, labels], "layout": layout | {"height": 320, "margin": {"l": 8}}}


def _on_the_ring(at: int, count: int) -> Point:
    """Down the right side and up the left, evenly in height, so that no label meets another."""
    right = math.ceil(count / 2)
    side, place, places = (1, at, right) if at < right else (-1, at - right, count - right)
    y = side * (1 - (2 * place + 1) / places)
    return side * math.sqrt(1 - y * y), y


def _fate(concept: Concept, answered: list[int]) -> tuple[str, str]:
    if concept.iterations[-1] != answered[-1]:
        return "dropped", "faint"
    return ("from the start", "series-0") if concept.iterations[0] == answered[0] else ("came later", "series-1")


def _history(concept: Concept) -> str:
    seen = concept.iterations
    when = f"iteration {seen[0]}" if len(seen) == 1 else f"{len(seen)} iterations, from {seen[0]} to {seen[-1]}"
    return f"{_label(concept.word)}: {concept.mentions}× in {when}"


def _band(left: float, start: Point, right: float, end: Point, stops: list[float]) -> list[Point | None]:
    """An outline that eases from one span to another. None parts it from the next."""
    upper, lower = (
        [(left + t * (right - left), a + t * t * (3 - 2 * t) * (b - a)) for t in stops]
        for a, b in zip(start, end, strict=True)
    )
    return [*upper, *reversed(lower), upper[0], None]


def _path(points: list[Point | None]) -> Json:
    x, y = ([point and round(point[axis], 3) for point in points] for axis in (0, 1))
    return {"x": x, "y": y, "mode": "lines", "hoverinfo": "skip", "showlegend": False}


def _label(word: str) -> str:
    return cut_to(word, _LONGEST_LABEL)
