// The scope: opens what the address names.

import { amend, onAddressChange, param } from "../../lib/address.js";
import { ask, byId, el, fill } from "../../lib/dom.js";
import { plural } from "../../lib/format.js";
import { listJobs } from "../../lib/lab/jobs.js";
import { mountLab } from "../../lib/lab/lab.js";
import { chooseRun, runList } from "../../lib/lab/picker.js";
import { Newest } from "../../lib/newest.js";
import { api, Refusal } from "../../lib/requests.js";
import { say } from "../../lib/shell.js";
import { showForm, watchJob } from "./jobs.js";
import "./keys.js";
import "./panels/about.js";
import "./panels/path.js";
import "./panels/signals.js";
import "./panels/strip.js";
import "./panels/token.js";
import { pause } from "./replay.js";
import { aboutRun, fetchRuns, goToRun, moveTo, tell, view } from "./view.js";

const newest = new Newest();

function showStart() {
  const isIdle = !param("job");
  aboutRun.cancel();
  Object.assign(view, { a: null, b: null, diff: null, path: null });
  byId("run").hidden = true;
  showForm(true);
  const intro = el("p", { class: "quiet" }, "Generate a run above, or open one to see where the model wavered and what it would have said from there.");
  const jobs = el("ul", { id: "earlier" });
  fill(byId("start"), isIdle && [intro, runList((turn) => goToRun({ turn })), el("h2", { class: "eyebrow" }, "Jobs"), jobs]).hidden = !isIdle;
  if (isIdle) listJobs(jobs, "kind=generate,branch&limit=20", (job) => (job.kind === "branch" ? "Branch" : "New run"));
}

async function open() {
  const isNewest = newest.begin();
  const [a, b, at] = ["turn", "b", "at"].map(param);
  pause();
  watchJob();
  byId("failure").hidden = true;
  if (!a) return showStart();
  if (a === view.a?.run_id && b === (view.b?.run_id ?? "")) return moveTo(at || view.a.fork);
  const loaded = await fetchRuns(a, b).catch((error) => error);
  if (!isNewest()) return;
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
  aboutRun.cancel();
  Object.assign(view, loaded, { path: null });
  byId("run").hidden = false;
  byId("start").hidden = true;
  showForm(false);
  tell("run");
  tell("marks");
  moveTo(at || view.a.fork);
  if (document.activeElement?.matches("body, #open, #import, #generate *")) byId("strip").focus({ preventScroll: true });
}

async function importFile({ target }) {
  const answer = await api("/api/scope/import", "POST", target.files[0]).finally(() => (target.value = ""));
  say(`Imported ${plural(answer.ids.length, "run")}.`);
  goToRun({ turn: answer.ids[0] });
  if (answer.problems.length) ask("Some of the file was left out", el("ul", {}, answer.problems.map((problem) => el("li", {}, problem))));
}

byId("open").addEventListener("click", () => chooseRun("Open a run").then((turn) => turn && goToRun({ turn })));
byId("import").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", importFile);
onAddressChange(open);
mountLab();
open();
