// A loop's charts, one at a time.

import { param } from "../../lib/address.js";
import { byId, el, refill } from "../../lib/dom.js";
import { drawFigure } from "../../lib/lab/figures.js";
import { loadPlotly } from "../../lib/lab/lab.js";
import { Newest } from "../../lib/newest.js";

/** @type {Plot[]} */
const [views, choices, about, figure] = ["views", "choices", "about", "figure"].map(byId);
const newest = new Newest();
let charts = [];
let chosen = "timeline";
let listening;

export function showCharts(given) {
  charts = given;
  return draw();
}

async function draw() {
  const isNewest = newest.begin();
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
  if (!isNewest()) return;
  // The same revision keeps the zoom while iterations arrive.
  await drawFigure(Plotly, figure, { ...chart.figure, layout: { ...chart.figure.layout, uirevision: param("job") + chosen } });
  listening ??= figure.on?.("plotly_click", goToIteration) ?? true;
}

function choose(name) {
  chosen = name;
  return draw();
}

function goToIteration({ points }) {
  if (chosen !== "concepts") byId("iterations").children[points[0].x - 1]?.scrollIntoView({ block: "center" });
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
