// Starts a reflection loop, lists the earlier ones, and imports saves.

import { go, onAddressChange, param } from "../../lib/address.js";
import { byId, fieldsOf, fill, filledIn, find } from "../../lib/dom.js";
import { plural } from "../../lib/format.js";
import { listJobs, startJob } from "../../lib/lab/jobs.js";
import { mountLab, suggestModels } from "../../lib/lab/lab.js";
import { Newest } from "../../lib/newest.js";
import { api, Refusal } from "../../lib/requests.js";
import { hideLoop, showLoop } from "./loop.js";
import { loadTemplates } from "./templates.js";

const [source, earlier, imported] = ["source", "earlier", "imported"].map(byId);
const [form, files] = [find("form", "#start"), find("input", "#files")];
const fields = fieldsOf(form);
const newest = new Newest();

function params() {
  const typed = (name, value) => {
    if (name === "until_converged" || name === "thinking") return value !== "false";
    return fields[name].type === "number" ? Number(value) : value;
  };
  return Object.fromEntries(filledIn(form).map(([name, value]) => [name, typed(name, value)]));
}

function startFrom(turn) {
  fields.turn_id.value = turn?.id ?? "";
  fields.question.disabled = Boolean(turn);
  source.hidden = !turn;
  if (turn) fields.question.value = turn.user_text;
}

const listEarlier = () => listJobs(earlier, "kind=reflect&limit=100", (job) => plural(job.done, "iteration"));

async function importFile(file) {
  try {
    const { loops, templates, known, problems } = await api("/api/reflect/import", "POST", JSON.parse(await file.text()));
    const added = `${plural(loops.length, "loop")} and ${plural(templates.length, "template")} added`;
    return [`${file.name}: ${added}, ${known} known already.`, ...problems].join("\n");
  } catch (error) {
    if (!(error instanceof Refusal || error instanceof SyntaxError)) throw error;
    return `${file.name}: ${error instanceof Refusal ? error.message : "it is not JSON"}`;
  }
}

async function open() {
  newest.cancel();
  hideLoop();
  listEarlier();
  if (param("job")) await showLoop(param("job"), listEarlier);
  else if (param("turn")) await newest.show(api(`/api/turns/${encodeURIComponent(param("turn"))}`), startFrom);
  else startFrom(null);
}

const fitForm = () => (fields.iterations.disabled = fields.until_converged.checked);
fields.until_converged.addEventListener("change", fitForm);
find("button", "", source).addEventListener("click", () => {
  startFrom(null);
  fields.question.focus();
});
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  go({ job: (await startJob("reflect", params())).id }, { afresh: true });
});
byId("import").addEventListener("click", () => files.click());
files.addEventListener("change", async () => {
  const outcomes = [];
  for (const file of files.files ?? []) outcomes.push(await importFile(file));
  files.value = "";
  fill(imported, outcomes.join("\n"));
  await Promise.all([listEarlier(), loadTemplates()]);
});
onAddressChange(open);
addEventListener("pageshow", fitForm);
mountLab();
loadTemplates();
suggestModels();
open();
