// Generating and branching. The job is in the address, so a reload goes on watching it.

import { go, param } from "../../lib/address.js";
import { byId, el, fieldsOf, fill, find } from "../../lib/dom.js";
import { followJob, leaveJob, startJob, suggestModels } from "../../lib/lab/lab.js";
import { say } from "../../lib/shell.js";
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
    go({ turn: job.state.turn_id, at: "", b: job.params.turn_id, job: "" }, { replace: true });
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
