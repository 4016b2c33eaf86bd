"""A loop's charts as Plotly figures, for the page and the report alike. `figures.js` looks up their colours."""

from collections.abc import Sequence
from dataclasses import dataclass

from introspection.reflection.views import EXPLORING_BELOW, Step, Views
from introspection.reflection.views_words import TOPICS_EACH, VARIETY_STRETCH
from proxy.records import Json
from viewer.lab.reflection.word_figures import concept_figure, iteration_axis, topic_figure

_PHASE_COLOURS = {"exploring": "warn", "refining": "accent", "settled": "good"}
_SHARES = {"range": [-0.04, 1.06], "dtick": 0.25}
_NO_PAIR = "This needs two iterations with an answer."
_NO_WORDS = "No answer has words to count."
_MOST_NUMBERED_CELLS = 12

Values = Sequence[float | None]


@dataclass
class Chart:
    """Without a `figure`, `missing` says why."""

    name: str
    title: str
    about: str
    figure: Json | None
    missing: str


def charts_of(views: Views, threshold: float) -> list[Chart]:
    steps = views.steps
    has_pair = sum(row[at] is not None for at, row in enumerate(views.similarities)) > 1
    has_words = any(step.complexity for step in steps)
    is_measured = any(step.confidence is not None for step in steps)
    unmeasured = "" if is_measured else " No answer's mean probability was measured."
    return [
        Chart(
            "timeline",
            "Convergence",
            f"Exploring: a different answer, or a similarity below {EXPLORING_BELOW}. Settled: the same answer, "
            "at or above the threshold. Refining: in between.",
            _timeline(views, threshold) if has_pair else None,
            _NO_PAIR,
        ),
        Chart(
            "heatmap",
            "Similarity",
            "Every iteration against every other. A block is a stable stretch, and a chequered pattern is a cycle.",
            _heatmap(views) if has_pair else None,
            _NO_PAIR,
        ),
        Chart(
            "confidence",
            "Confidence",
            f"The probabilities that the server measured, above the hedges that the model wrote.{unmeasured}",
            _confidence(steps) if has_words or is_measured else None,
            _NO_WORDS,
        ),
        Chart(
            "complexity",
            "Complexity",
            f"Variety is the share of distinct words in each {VARIETY_STRETCH}. "
            "Connectives are words such as because, however and unless.",
            _complexity(steps) if has_words else None,
            _NO_WORDS,
        ),
        Chart(
            "concepts",
            "Concepts",
            "The commonest words, clockwise as they first appeared. Lines join those that most often share a "
            "sentence. A larger dot was in more iterations.",
            concept_figure(views) if views.graph.concepts else None,
            _NO_WORDS,
        ),
        Chart(
            "topics",
            "Topic flow",
            f"The {TOPICS_EACH} commonest words of each iteration, by their share. A band follows a word that stays.",
            topic_figure(steps) if views.graph.concepts else None,
            _NO_WORDS,
        ),
        Chart(
            "tokens",
            "Token use",
            "As the server counted them.",
            _tokens(steps) if any(step.use.prompt or step.use.output for step in steps) else None,
            "No tokens were counted.",
        ),
    ]


def _timeline(views: Views, threshold: float) -> Json:
    steps = views.steps
    bands = [
        _bars(phase, [1.1 if step.phase == phase else None for step in steps], f"{colour}-wash")
        | {"base": -0.04, "width": 1, "hoverinfo": "skip"}
        for phase, colour in _PHASE_COLOURS.items()
        if any(step.phase == phase for step in steps)
    ]
    previous = _line("to the previous", [step.similarity for step in steps], "accent", ".2f")
    first = _line("to the first", [None, *views.similarities[0][1:]], "faint", ".2f")
    differing = [step.similarity if step.agreement == "different" else None for step in steps]
    crosses = _line("different answer", differing, "bad", ".2f") | {"mode": "markers", "hoverinfo": "skip"}
    crosses |= {"marker": {"symbol": "x", "size": 9, "color": "var(--bad)"}, "hovertemplate": None}
    rule = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": threshold, "y1": threshold, "showlegend": True}
    rule |= {"name": f"threshold {threshold:g}", "line": {"color": "var(--good)", "width": 1, "dash": "dot"}}
    lines = [trace for trace in (first, previous, crosses) if any(value is not None for value in trace["y"])]
    layout = _layout(steps, 300, yaxis=_SHARES | {"title": {"text": "Similarity"}}, barmode="overlay")
    return {"data": lines + bands, "layout": layout | {"shapes": [rule]}}


def _heatmap(views: Views) -> Json:
    axis = iteration_axis(len(views.steps)) | {"constrain": "domain", "showgrid": False}
    is_small = len(views.steps) <= _MOST_NUMBERED_CELLS
    cells = {"type": "heatmap", "z": views.similarities, "x0": 1, "y0": 1, "zmin": 0, "zmax": 1, "hoverongaps": False}
    cells |= {
        "colorscale": [[0, "var(--accent-wash)"], [1, "var(--accent)"]],
        "colorbar": {"thickness": 10, "outlinewidth": 0},
        "hovertemplate": "%{y} against %{x}: %{z:.2f}<extra></extra>",
    }
    if is_small:
        shown = [["" if value is None else f"{value:.2f}" for value in row] for row in views.similarities]
        cells |= {"text": shown, "texttemplate": "%{text}", "textfont": {"size": 11}, "xgap": 2, "ygap": 2}
    down = axis | {"range": [len(views.steps) + 0.5, 0.5]}
    height = min(400, 160 + 40 * len(views.steps))
    return {"data": [cells], "layout": {"height": height, "margin": {"t": 8}, "xaxis": axis, "yaxis": down}}


def _confidence(steps: list[Step]) -> Json:
    hedged = [step.hedges.per_100 if step.hedges else None for step in steps]
    bars = _bars("hedges per 100 words", hedged, "series-1") | {"yaxis": "y2"}
    data = [
        _line("mean probability", [step.confidence for step in steps], "series-0", ".0%"),
        _line("weakest figure or name", [step.fact_confidence for step in steps], "series-4", ".0%")
        | {"mode": "markers", "marker": {"symbol": "diamond", "size": 8, "color": "var(--series-4)"}},
        bars,
    ]
    upper = _SHARES | {"domain": [0.38, 1], "tickformat": ".0%", "title": {"text": "Probability"}}
    lower = {
        "domain": [0, 0.3],
        "range": [0, 1.1 * max([1, *filter(None, hedged)])],
        "title": {"text": "Hedges"},
        "nticks": 4,
    }
    return {"data": data, "layout": _layout(steps, 340, "y2", yaxis=upper, yaxis2=lower)}


def _complexity(steps: list[Step]) -> Json:
    rows = [
        ("words", "Words", ",d"),
        ("sentence_length", "Words a sentence", ".3~r"),
        ("variety", "Variety", ".0%"),
        ("connectives_per_100", "Connectives per 100 words", ".2~r"),
    ]
    data, axes, titles = [], {}, []
    for row, (field, title, number_format) in enumerate(rows):
        values = [getattr(step.complexity, field) if step.complexity else None for step in steps]
        suffix, top = str(row + 1) if row else "", 1 - row * 0.273
        data.append(_line(title, values, f"series-{row}", number_format) | {"yaxis": f"y{suffix}", "cliponaxis": False})
        axes[f"yaxis{suffix}"] = {"domain": [max(0, top - 0.18), top], "tickformat": number_format, "nticks": 4}
        axes[f"yaxis{suffix}"] |= {"range": [0, 1.15 * max(filter(None, values), default=1)]}
        place = {"xref": "paper", "yref": "paper", "x": 0, "y": top, "xanchor": "left", "yanchor": "bottom"}
        titles.append(place | {"text": title, "showarrow": False, "font": {"color": "var(--ink)"}})
    layout = _layout(steps, 400, f"y{len(rows)}", **axes)
    return {"data": data, "layout": layout | {"showlegend": False, "annotations": titles, "hoversubplots": "axis"}}


def _tokens(steps: list[Step]) -> Json:
    uses = [step.use for step in steps]
    data = [
        _bars("prompt", [use.prompt for use in uses], "faint"),
        _bars("output", [use.output for use in uses], "series-0"),
    ]
    return {"data": data, "layout": _layout(steps, 260, yaxis={"title": {"text": "Tokens"}}, barmode="stack")}


def _layout(steps: list[Step], height: int, lowest: str = "y", **more: object) -> Json:
    xaxis = iteration_axis(len(steps)) | {"anchor": lowest}
    return {"height": height, "xaxis": xaxis, "hovermode": "x unified", "showlegend": True, **more}


def _line(name: str, values: Values, colour: str, number_format: str) -> Json:
    """Every value has a dot, since one between two gaps makes no line."""
    return {
        "name": name,
        "x0": 1,
        "y": values,
        "mode": "lines+markers",
        "line": {"color": f"var(--{colour})", "width": 1.8},
        "marker": {"size": 7 if len(values) <= 40 else 4},
        "hovertemplate": f"%{{y:{number_format}}}",
    }


def _bars(name: str, values: Values, colour: str) -> Json:
    marker = {"color": f"var(--{colour})", "line": {"width": 0}}
    return {"type": "bar", "name": name, "x0": 1, "y": values, "marker": marker, "width": min(0.7, len(values) / 8)}
