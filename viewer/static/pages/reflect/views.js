// A loop's charts, one at a time.

import { el, refill } from "../../lib/dom.js";
import { loadPlotly } from "../../lib/lab/lab.js";
import { drawFigure } from "../../lib/lab/figures.js";

const [views, choices, about, figure] = ["views", "choices", "about", "figure"].map((id) => document.getElementById(id));
let charts = [];
let chosen = "timeline";
let listening;

export function showCharts(given) {
  charts = given;
  return draw();
}

async function draw() {
  const chart = charts.find(({ name }) => name === chosen);
  views.hidden = !chart;
  if (!chart) return;
  const choice = ({ name, title }) =>
    el("button", { type: "button", "data-key": name, "aria-pressed": name === chosen, onclick: () => choose(name) }, title);
  refill(choices, charts.map(choice));
  about.textContent = chart.figure ? chart.about : chart.missing;
  figure.hidden = !chart.figure;
  figure.ariaLabel = chart.title;
  if (!chart.figure) return;
  const Plotly = await loadPlotly();
  if (chart.name !== chosen || !charts.includes(chart)) return;
  // The same revision keeps the zoom while iterations arrive.
  await drawFigure(Plotly, figure, { ...chart.figure, layout: { ...chart.figure.layout, uirevision: location.search + chosen } });
  listening ??= figure.on("plotly_click", goToIteration) ?? true;
}

function choose(name) {
  chosen = name;
  return draw();
}

function goToIteration({ points }) {
  if (chosen !== "concepts") document.getElementById("iterations").children[points[0].x - 1]?.scrollIntoView({ block: "center" });
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
