// Turning the diff on and off, and its summary.

import { byId, el, fill } from "../../../lib/dom.js";
import { count } from "../../../lib/format.js";
import { chooseRun } from "../../../lib/lab/picker.js";
import { goToRun, jumpTo, linkToRun, on, view } from "../view.js";
import { branchWords, figure, sizeOf } from "../words.js";

/** By run, the one that it was last compared with. */
const lastOther = new Map();

const compareWith = (b) => goToRun({ turn: view.a.run_id, at: view.at, b });

async function chooseOther() {
  const id = await chooseRun("Compare with");
  if (id) compareWith(id);
}

export function toggleDiff() {
  if (view.b) return compareWith("");
  const other = lastOther.get(view.a.run_id) ?? view.a.meta.branch?.parent_run_id;
  return other ? compareWith(other) : chooseOther();
}

function summary({ first_divergence: first, mean_difference: mean, largest_difference: largest, embedding_distance: distance }) {
  const link = (index, text) => el("button", { class: "link", onclick: () => jumpTo(index) }, text);
  const most = (pair) => (pair ? link(pair.a, `${figure(Math.abs(pair.value))} at token ${count(pair.a)}`) : figure(null));
  const fact = (name, value) => el("div", {}, el("dt", { class: "quiet" }, name), el("dd", {}, value));
  return el(
    "dl",
    { class: "facts" },
    fact("First divergence", first == null ? "none: the same text" : link(first.a, `token ${count(first.a)}`)),
    fact("Mean difference in instability", figure(mean)),
    fact("Largest difference", most(largest)),
    distance?.largest && [fact("Mean distance in meaning", figure(distance.mean)), fact("Largest distance", most(distance.largest))],
  );
}

function heading(side, run, ...controls) {
  const isParent = run.run_id === (run === view.a ? view.b : view.a).meta.branch?.parent_run_id;
  const name = run.meta.branch ? branchWords(run.meta.branch) : isParent ? "The parent" : run.meta.prompt;
  const words = el("span", { class: "clipped" }, name, el("span", { class: "quiet" }, ` · ${sizeOf(run)}`));
  return el("div", { class: "side" }, el("b", { class: `letter ${side}` }, side), words, controls);
}

function draw() {
  const { a, b, diff } = view;
  byId("overlay").ariaPressed = String(Boolean(b));
  byId("diff").hidden = !b;
  if (!b) return;
  lastOther.set(a.run_id, b.run_id);
  const controls = [el("a", linkToRun({ turn: b.run_id, b: a.run_id }), "Swap"), el("button", { class: "link", onclick: chooseOther }, "Change…")];
  fill(byId("diff"), summary(diff), el("div", { class: "strips" }, heading("A", a), heading("B", b, controls)));
}

on("run", draw);
on("embedded", draw);
byId("overlay").addEventListener("click", toggleDiff);
