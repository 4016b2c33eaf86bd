// Starts claim checks, retractions and live branching, and shows one of them.

import { api, el, fill, refill } from "../../lib/dom.js";
import { clock, dayName, dayOf } from "../../lib/format.js";
import { followJob, leaveJob, mountLab, startJob } from "../../lib/lab/lab.js";
import { claimsView, note } from "./cards.js";
import { liveView } from "./live.js";
import { retractionView } from "./retraction.js";

const KINDS = {
  claims: { name: "Claim check", view: claimsView, about: "Asks blind questions about the names and figures of a recorded answer." },
  retract: { name: "Retraction", view: retractionView, about: "Has the model take back what it cannot repeat, and verifies that it did. Give a prompt or a turn." },
  live: { name: "Live branching", view: liveView, about: "Decodes a baseline, and a second run that goes back where the model wavers." },
};
const [form, about, title, bar, shown, earlier, models] = ["start", "about", "title", "job", "shown", "earlier", "models"].map(
  (id) => document.getElementById(id),
);
const fields = form.elements;
const query = () => new URLSearchParams(location.search);

function fitForm() {
  about.textContent = KINDS[fields.kind.value].about;
  for (const label of form.querySelectorAll("[data-for]")) {
    label.hidden = label.control.disabled = !label.dataset.for.split(" ").includes(fields.kind.value);
  }
}

function params() {
  const given = [...new FormData(form)].filter(([name, value]) => name !== "kind" && value.trim());
  return Object.fromEntries(given.map(([name, value]) => [name, fields[name].type === "number" ? Number(value) : value]));
}

async function listEarlier() {
  const { jobs } = await api(`/api/jobs?kind=${Object.keys(KINDS)}&limit=30`);
  const row = ({ id, kind, title: text, status, started_at }) =>
    el(
      "li",
      {},
      el("a", { href: `?job=${id}`, "data-key": id, "aria-current": id === query().get("job") ? "page" : null }, text),
      el("span", { class: "quiet" }, `${KINDS[kind].name} · ${status} · ${dayName(dayOf(started_at))} ${clock(started_at)}`),
    );
  refill(earlier, jobs.length ? jobs.map(row) : el("li", { class: "quiet" }, "Nothing yet."));
}

function follow(id) {
  let drawn, status;
  return followJob(id, bar, async (job) => {
    const kind = KINDS[job.kind];
    const reading = JSON.stringify([job.state, job.arriving, job.doing]);
    title.textContent = kind ? `${kind.name}: ${job.title}` : job.title;
    if (reading !== drawn) refill(shown, kind ? kind.view(job) : note("This job belongs to another page of the lab."));
    drawn = reading;
    if (job.status !== status) await listEarlier();
    status = job.status;
  });
}

/** A check that the address asked for replaces that address, so that a reload does not start another. */
function show(id, how = "replaceState") {
  history[how](null, "", `?job=${id}`);
  return follow(id);
}

async function open() {
  const [job, turn, start] = ["job", "turn", "start"].map((name) => query().get(name));
  leaveJob(bar);
  fill(title);
  fill(shown);
  listEarlier();
  if (job) return follow(job);
  if (!turn) return fill(shown, note("Start an experiment here, or check the claims of a turn from its page."));
  fields.turn_id.value = turn;
  if (start) return show((await startJob("claims", { turn_id: turn })).id);
  const { jobs } = await api(`/api/jobs?${new URLSearchParams({ kind: "claims", turn, limit: 1 })}`);
  return jobs.length ? show(jobs[0].id) : fill(shown, note("This turn's claims have not been checked yet. Press Start."));
}

fields.kind.addEventListener("change", fitForm);
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  await show((await startJob(fields.kind.value, params())).id, "pushState");
});
addEventListener("popstate", open);
mountLab();
fitForm();
// The names are only suggestions, and a server that is down is reported when a job starts.
api("/api/models").then((listed) => fill(models, listed.models.map((value) => el("option", { value }))), () => {});
open();
