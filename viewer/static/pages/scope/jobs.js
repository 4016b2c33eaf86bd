// Generating and branching. The job is in the address, so a reload goes on watching it.

import { amend, go, param } from "../../lib/address.js";
import { byId, el, fieldsOf, fill, find } from "../../lib/dom.js";
import { followJob, leaveJob, startJob } from "../../lib/lab/jobs.js";
import { suggestModels } from "../../lib/lab/lab.js";
import { goToRun, view } from "./view.js";

const [form, bar, arriving] = [find("form", "#generate"), byId("job"), byId("arriving")];
const fields = fieldsOf(form);
const LEAD_TOKENS = 30;
let watched = "";

export async function branch(turn, index, choice) {
  const job = await startJob("branch", { turn_id: turn, index, ...choice });
  goToRun({ turn, at: index, job: job.id });
}

export function showForm(isShown) {
  form.hidden = !isShown;
  byId("new").ariaExpanded = isShown;
}

/** A branch's text up to and with the fork. */
function lead({ turn_id: id, index, alternative, text }) {
  if (index == null || id !== view.a?.run_id) return null;
  const before = view.a.tokens.slice(Math.max(0, index - LEAD_TOKENS), index).map((token) => token.text);
  const own = view.a.tokens[index];
  const other = alternative == null ? null : own?.topN?.find((entry) => entry.alternative === alternative);
  return [el("span", { class: "quiet" }, index > LEAD_TOKENS && "…", before), el("mark", {}, text ?? other?.token_text ?? own?.text)];
}

/** What arrives for a branch begins with its parent's text, which `lead` shows already. */
function textSoFar({ params, arriving: step }) {
  const before = lead(params);
  return before ? [before, step?.continuation] : [el("span", { class: "quiet" }, step?.reasoning), step?.text];
}

function show(job) {
  const made = job.state.turn_id;
  arriving.hidden = job.status !== "running";
  if (job.status === "running") {
    if (job.arriving || !arriving.hasChildNodes()) fill(arriving, textSoFar(job));
    arriving.classList.toggle("waiting", !arriving.textContent);
    arriving.scrollTop = arriving.scrollHeight;
    return;
  }
  fill(arriving);
  if (made && made !== param("turn") && job.status !== "error") go({ turn: made, at: "", b: job.params.turn_id }, { replace: true });
}

/** For a run that was opened without its job, so that it can be resumed or deleted. */
export function offerJob(id) {
  if (!id || param("job")) return;
  amend({ job: id });
  watchJob();
}

export function watchJob() {
  const id = param("job");
  if (id && id === watched) return;
  watched = id;
  leaveJob(bar);
  fill(arriving).hidden = true;
  if (id) followJob(id, bar, show);
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const given = Array.from(form.elements, (field) => /** @type {HTMLInputElement} */ (field)).filter(({ name, value, disabled }) => name && value && !disabled);
  const valueOf = (field) => (field.type === "number" ? field.valueAsNumber : field.matches("select") ? field.value === "true" : field.value);
  const job = await startJob("generate", Object.fromEntries(given.map((field) => [field.name, valueOf(field)])));
  goToRun({ job: job.id });
});
form.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "Enter" && (ctrlKey || metaKey) && target instanceof HTMLTextAreaElement) form.requestSubmit();
});
fields.raw.addEventListener("change", () => {
  fields.system.disabled = fields.thinking.disabled = Boolean(fields.raw.value);
});
form.addEventListener("focusin", suggestModels, { once: true });
byId("new").addEventListener("click", () => {
  showForm(form.hidden);
  fields.prompt.focus();
});
