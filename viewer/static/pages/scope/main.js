// The scope: opens what the address names.

import { ask, el, fill, Refusal } from "../../lib/dom.js";
import { plural } from "../../lib/format.js";
import { say } from "../../lib/shell.js";
import { mountLab } from "../../lib/lab/lab.js";
import "./panels/about.js";
import { showForm, watchJob } from "./jobs.js";
import "./keys.js";
import "./panels/path.js";
import { chooseRun, runList } from "./picker.js";
import { pause } from "./replay.js";
import "./panels/signals.js";
import "./panels/strip.js";
import "./panels/token.js";
import { amend, byId, fetchRuns, go, moveTo, on, param, tell, view } from "./view.js";

let latestRequest = 0;

function showStart() {
  const isIdle = !param("job");
  Object.assign(view, { a: null, b: null, diff: null, path: null });
  byId("run").hidden = true;
  showForm(true);
  const intro = el("p", { class: "quiet" }, "Generate a run above, or open one to see where the model wavered and what it would have said from there.");
  fill(byId("start"), isIdle && [intro, runList((turn) => go({ turn }))]).hidden = !isIdle;
}

async function open() {
  const request = ++latestRequest;
  const [a, b, at] = ["turn", "b", "at"].map(param);
  pause();
  watchJob();
  byId("failure").hidden = true;
  if (!a) return showStart();
  if (a === view.a?.run_id && b === (view.b?.run_id ?? "")) return moveTo(at || view.a.fork);
  const loaded = await fetchRuns(a, b).catch((error) => error);
  if (request !== latestRequest) return;
  if (loaded instanceof Error) {
    if (!(loaded instanceof Refusal)) throw loaded;
    // Without the other run, this one can still be shown.
    if (b) {
      amend({ b: "" });
      await open();
    } else showStart();
    fill(byId("failure"), loaded.message).hidden = false;
    return;
  }
  Object.assign(view, loaded, { path: null });
  byId("run").hidden = false;
  byId("start").hidden = true;
  showForm(false);
  tell("run");
  tell("marks");
  moveTo(at || view.a.fork);
  if (document.activeElement.matches("body, #open, #import, #generate *")) byId("strip").focus({ preventScroll: true });
}

async function importFile({ target }) {
  const body = await target.files[0].text();
  target.value = "";
  const response = await fetch("/api/scope/import", { method: "POST", headers: { "Content-Type": "application/json" }, body });
  const answer = await response.json().catch(() => null);
  if (!response.ok) throw new Refusal(answer?.error?.message ?? `HTTP ${response.status}`);
  say(`Imported ${plural(answer.ids.length, "run")}.`);
  go({ turn: answer.ids[0] });
  if (answer.problems.length) ask("Some of the file was left out", el("ul", {}, answer.problems.map((problem) => el("li", {}, problem))));
}

byId("open").addEventListener("click", () => chooseRun("Open a run").then((turn) => turn && go({ turn })));
byId("import").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", importFile);
on("address", open);
mountLab();
open();
