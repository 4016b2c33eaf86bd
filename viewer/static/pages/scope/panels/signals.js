// The decoder's signals as linked charts, with the other run's laid over them in a diff.

import { byId } from "../../../lib/dom.js";
import { Refusal } from "../../../lib/requests.js";
import { on, view } from "../view.js";
import { isMeasured } from "../words.js";
import { Chart, dots, line } from "./chart.js";

/** @type {[string, string][]} */
const SIGNALS = [
  ["decoder_risk", "<b>Instability</b>  ▼ alert"],
  ["uncertainty", "<b>Uncertainty</b>  how spread the choices were"],
  ["prob_gap", "<b>Choice gap</b>  the first's lead over the second"],
  ["entropy_delta", "<b>Uncertainty jump</b>  in nats  ◆ regime marker"],
  ["repetition_pressure", "<b>Repetition</b>  of the last few tokens"],
];
const [node, note] = [byId("charts"), byId("charts-note")];
const chart = new Chart(node);

function row([key, title]) {
  const { a, b, diff } = view;
  const x = a.tokens.map((_, index) => index);
  const [own, other] = [a.tokens.map((token) => token[key] ?? null), b ? x.map((at) => b.tokens[diff.partner.get(at)]?.[key] ?? null) : []];
  if ([...own, ...other].every((value) => value == null)) return [];
  const traces = [...line(x, own, b ? "A" : "", "accent"), ...(b ? line(x, other, "B", "other") : [])];
  const mark = (marks, symbol, tint) => {
    const indices = marks.map(({ index }) => index);
    traces.push(dots(indices, indices.map((at) => own[at]), symbol, tint, indices.length > 100 ? 5 : 9));
  };
  const isRisk = key === "decoder_risk";
  if (isRisk) mark(a.analysis.decoder_alerts, "triangle-down", "bad");
  if (key === "entropy_delta") mark(a.analysis.regime_markers, "diamond", "warn");
  return { title, traces, height: isRisk ? 92 : 44, unit: key !== "entropy_delta", threshold: isRisk && a.analysis.thresholds.alert };
}

async function draw() {
  if (!view.a) return;
  const rows = [view.a, view.b].some((run) => run && isMeasured(run)) ? SIGNALS.flatMap(row) : [];
  byId("signals").hidden = node.hidden = rows.length === 0;
  const missing = rows.length < SIGNALS.length && "A signal that was not measured has no chart.";
  note.textContent = [missing, view.b && "B is drawn at A's matching tokens.", "Click to move, drag to zoom, double-click to zoom out."].filter(Boolean).join(" ");
  try {
    if (rows.length) await chart.draw(rows);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    node.hidden = true;
    note.textContent = `No charts: ${error.message}`;
  }
}

on("run", draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
