// The panel for a run's path through the embeddings: its picture and its motion, or how to get them.

import { byId, fill, withCode } from "../../../lib/dom.js";
import { percent } from "../../../lib/format.js";
import { api, Refusal } from "../../../lib/requests.js";
import { aboutRun, fetchRuns, on, tell, view } from "../view.js";
import { Chart, dots, line } from "./chart.js";
import { drawSpace } from "./space.js";

const MOTION = { velocity: "<b>Velocity</b>  ◆ regime marker", curvature: "<b>Curvature</b>" };
const chart = new Chart(byId("motion"));

function show(note) {
  fill(byId("path-note"), withCode(note));
  for (const id of ["path-body", "flat", "orbit"]) byId(id).hidden = !view.path;
}

function row([key, title]) {
  const [own] = view.path.runs;
  const traces = view.path.runs.flatMap((run, side) => line(run.indices, run[key], view.b ? "AB"[side] : "", side ? "other" : "accent"));
  const marked = key === "velocity" ? own.markers.map(({ index }) => index) : [];
  return { title, height: 100, traces: [...traces, dots(marked, marked.map((at) => own[key][own.indices.indexOf(at)]), "diamond", "warn")] };
}

async function draw() {
  if (!view.path) return;
  drawSpace();
  // The charts above say why, if Plotly is missing.
  await chart.draw(Object.entries(MOTION).map(row)).catch((error) => {
    if (!(error instanceof Refusal)) throw error;
  });
}

on("run", async () => {
  const [{ a, b }, isOpenStill] = [view, aboutRun.watch()];
  show("Asking for the path…");
  const path = await api("/api/scope/path", "POST", { a: a.run_id, b: b?.run_id }).catch((error) => ({ how: `No path: ${error.message}` }));
  if (!isOpenStill()) return;
  if (!path.available) return show(path.how);
  view.path = path;
  const kept = (axes) => percent(Math.min(1, path.explained.slice(0, axes).reduce((sum, share) => sum + share, 0)));
  show(`Embeddings${path.model ? ` by ${path.model}` : ""}${b ? ", both runs in one frame" : ""}. 2D keeps ${kept(2)} of their variance, and 3D ${kept(3)}. Drag the orbit to turn it.`);
  tell("marks");
  await draw();
  if ([a, b].every((run) => !run || run.meta.generation_settings.vector_mode)) return;
  // The vectors are new, and both the provenance and the diff speak of them.
  const fresh = await fetchRuns(a.run_id, b?.run_id);
  if (!isOpenStill()) return;
  [a.meta, view.diff] = [fresh.a.meta, fresh.diff];
  tell("embedded");
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
