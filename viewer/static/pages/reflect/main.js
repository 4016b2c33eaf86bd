// Starts a reflection loop, lists the earlier ones, and imports saves.

import { api, el, fill, refill, Refusal } from "../../lib/dom.js";
import { clock, dayName, dayOf, plural } from "../../lib/format.js";
import { mountLab, startJob } from "../../lib/lab/lab.js";
import { hideLoop, showLoop } from "./loop.js";
import { loadTemplates } from "./templates.js";

const [form, source, earlier, models, files, imported] = ["start", "source", "earlier", "models", "files", "imported"].map(
  (id) => document.getElementById(id),
);
const fields = form.elements;
const param = (name) => new URLSearchParams(location.search).get(name);

function params() {
  const typed = (name, value) => {
    if (name === "until_converged" || name === "thinking") return value !== "false";
    return fields[name].type === "number" ? Number(value) : value;
  };
  const given = [...new FormData(form)].filter(([, value]) => value.trim());
  return Object.fromEntries(given.map(([name, value]) => [name, typed(name, value)]));
}

function startFrom(turn) {
  fields.turn_id.value = turn?.id ?? "";
  fields.question.disabled = Boolean(turn);
  source.hidden = !turn;
  if (turn) fields.question.value = turn.user_text;
}

async function listEarlier() {
  const { jobs } = await api("/api/jobs?kind=reflect&limit=100");
  const row = ({ id, title, status, done, started_at }) =>
    el(
      "li",
      {},
      el("a", { href: `?job=${id}`, "data-key": id, "aria-current": id === param("job") ? "page" : null }, title),
      el("span", { class: "quiet" }, `${plural(done, "iteration")} · ${status} · ${dayName(dayOf(started_at))} ${clock(started_at)}`),
    );
  refill(earlier, jobs.length ? jobs.map(row) : el("li", { class: "quiet" }, "Nothing yet."));
}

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
  hideLoop();
  listEarlier();
  if (param("job")) await showLoop(param("job"), listEarlier);
  else startFrom(param("turn") && (await api(`/api/turns/${encodeURIComponent(param("turn"))}`)));
}

const fitForm = () => (fields.iterations.disabled = fields.until_converged.checked);
fields.until_converged.addEventListener("change", fitForm);
source.querySelector("button").addEventListener("click", () => {
  startFrom(null);
  fields.question.focus();
});
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  history.pushState(null, "", `?job=${(await startJob("reflect", params())).id}`);
  await open();
});
document.getElementById("import").addEventListener("click", () => files.click());
files.addEventListener("change", async () => {
  const outcomes = [];
  for (const file of files.files) outcomes.push(await importFile(file));
  files.value = "";
  fill(imported, outcomes.join("\n"));
  await Promise.all([listEarlier(), loadTemplates()]);
});
addEventListener("popstate", open);
addEventListener("pageshow", fitForm);
mountLab();
loadTemplates();
// The names are only suggestions, and a server that is down is reported when a loop starts.
api("/api/models").then((listed) => fill(models, listed.models.map((value) => el("option", { value }))), () => {});
open();
