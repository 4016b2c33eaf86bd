// Generating and branching. The job is in the address, so a reload goes on watching it.

import { api, el, fill } from "../../lib/dom.js";
import { say } from "../../lib/shell.js";
import { followJob, leaveJob, startJob } from "../../lib/lab/lab.js";
import { amend, byId, go, param, tell, view } from "./view.js";

const [form, bar, arriving] = ["generate", "job", "arriving"].map(byId);
const LEAD_TOKENS = 30;
let watched = "";

export async function branch(turn, index, choice) {
  const job = await startJob("branch", { turn_id: turn, index, ...choice });
  go({ turn, at: index, job: job.id });
}

export function showForm(isShown) {
  form.hidden = !isShown;
  byId("new").ariaExpanded = isShown;
}

/** A branch's text up to and with the fork. */
function lead({ turn_id: id, index, alternative, text }) {
  if (index == null || id !== view.a?.run_id) return null;
  const before = view.a.tokens.slice(Math.max(0, index - LEAD_TOKENS), index).map((token) => token.text);
  const other = alternative != null && view.a.tokens[index]?.topN?.find((entry) => entry.alternative === alternative);
  return [el("span", { class: "quiet" }, index > LEAD_TOKENS && "…", before), el("mark", {}, text ?? other?.token_text)];
}

function show(job) {
  arriving.hidden = job.status !== "running";
  if (job.status === "running") {
    if (job.arriving || !arriving.hasChildNodes())
      fill(arriving, lead(job.params), el("span", { class: "quiet" }, job.arriving?.reasoning), job.arriving?.text);
    arriving.classList.toggle("waiting", !arriving.textContent);
    arriving.scrollTop = arriving.scrollHeight;
  } else if (job.state.turn_id && job.status !== "error") {
    if (job.status !== "done") say("Stopped. What had arrived is kept.");
    amend({ turn: job.state.turn_id, at: "", b: job.params.turn_id, job: "" });
    tell("address");
  }
}

export function watchJob() {
  const id = param("job");
  if (id && id === watched) return;
  watched = id;
  leaveJob(bar);
  fill(arriving).hidden = true;
  if (!id) return;
  scrollTo({ top: 0 });
  followJob(id, bar, show);
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const given = [...form.elements].filter(({ name, value, disabled }) => name && value && !disabled);
  const valueOf = (field) => (field.type === "number" ? field.valueAsNumber : field.matches("select") ? field.value === "true" : field.value);
  const job = await startJob("generate", Object.fromEntries(given.map((field) => [field.name, valueOf(field)])));
  go({ job: job.id });
});
form.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "Enter" && (ctrlKey || metaKey) && target.matches("textarea")) form.requestSubmit();
});
form.elements.raw.addEventListener("change", ({ target }) => {
  form.elements.system.disabled = form.elements.thinking.disabled = Boolean(target.value);
});
// The names are only suggestions, so the form works without them.
form.addEventListener(
  "focusin",
  () => api("/api/models").then(({ models }) => fill(byId("models"), models.map((value) => el("option", { value }))), () => {}),
  { once: true },
);
byId("new").addEventListener("click", () => {
  showForm(form.hidden);
  form.elements.prompt.focus();
});
