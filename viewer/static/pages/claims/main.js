// Starts claim checks, retractions and live branching, and shows one of them.

import { go, onAddressChange, param } from "../../lib/address.js";
import { byId, fieldsOf, fill, filledIn, find, refill } from "../../lib/dom.js";
import { followJob, leaveJob, listJobs, startJob } from "../../lib/lab/jobs.js";
import { mountLab, suggestModels } from "../../lib/lab/lab.js";
import { chooseRun } from "../../lib/lab/picker.js";
import { Newest } from "../../lib/newest.js";
import { api } from "../../lib/requests.js";
import { claimsView, followUpWarning, note } from "./cards.js";
import { liveView } from "./live.js";
import { retractionView } from "./retraction.js";

const KINDS = {
  claims: { name: "Claim check", view: claimsView, about: "Asks blind questions about the names and figures of a recorded answer." },
  retract: { name: "Retraction", view: retractionView, about: "Has the model take back what it cannot repeat, and verifies that it did. Give a prompt or a turn." },
  live: { name: "Live branching", view: liveView, about: "Decodes a baseline, and a second run that goes back where the model wavers." },
};
const [about, title, bar, shown, earlier] = ["about", "title", "job", "shown", "earlier"].map(byId);
const form = find("form", "#start");
const fields = fieldsOf(form);
const [newest, newestTurn] = [new Newest(), new Newest()];

function fitForm() {
  about.textContent = KINDS[fields.kind.value].about;
  for (const part of form.querySelectorAll(".field")) {
    const kinds = part.getAttribute("data-for")?.split(" ");
    // A retraction starts from a prompt or from a turn, never both.
    const isReplaced = part.contains(fields.prompt) && fields.kind.value === "retract" && Boolean(fields.turn_id.value);
    const isUnused = isReplaced || (kinds !== undefined && !kinds.includes(fields.kind.value));
    part.toggleAttribute("hidden", isUnused);
    part.querySelector("input, textarea")?.toggleAttribute("disabled", isUnused);
  }
}

function drawTurn(turn) {
  fields.turn_id.value = turn?.id ?? "";
  fill(byId("question"), turn && (turn.question.trim() || "(no text)"));
  fill(byId("warning"), turn?.is_follow_up && followUpWarning());
  byId("forget").hidden = !turn;
  fitForm();
}

const takeTurn = (id) => newestTurn.show(api(`/api/claims/turns/${encodeURIComponent(id)}`), drawTurn);

async function chooseTurn() {
  const id = await chooseRun("Choose a turn");
  if (id) await takeTurn(id);
}

function params() {
  const given = filledIn(form).filter(([name]) => name !== "kind");
  return Object.fromEntries(given.map(([name, value]) => [name, fields[name].type === "number" ? Number(value) : value]));
}

const listEarlier = () => listJobs(earlier, `kind=${Object.keys(KINDS)}&limit=30`, (job) => KINDS[job.kind].name);

function follow(id) {
  let drawn, status;
  return followJob(id, bar, async (job) => {
    const kind = KINDS[job.kind];
    const reading = JSON.stringify([job.state, job.arriving, job.doing, job.status]);
    title.textContent = kind ? `${kind.name}: ${job.title}` : job.title;
    if (reading !== drawn) refill(shown, kind ? kind.view(job) : note("This job belongs to another page of the lab."));
    drawn = reading;
    if (job.status !== status) await listEarlier();
    status = job.status;
  });
}

/** A check that the address asked for replaces that address, so that a reload does not start another. */
const show = (job) => go({ job: job.id }, { afresh: true, replace: true });

async function open() {
  const [job, turn, start] = ["job", "turn", "start"].map(param);
  newest.cancel();
  leaveJob(bar);
  fill(title);
  fill(shown);
  listEarlier();
  if (job) return follow(job);
  if (!turn) return fill(shown, note("Choose a turn and press Start, or press Check claims on a turn's page."));
  const isNewest = newest.watch();
  const [{ jobs }] = await Promise.all([api(`/api/jobs?${new URLSearchParams({ kind: "claims", turn, limit: "1" })}`), takeTurn(turn)]);
  if (!isNewest()) return null;
  if (start && jobs[0]?.status !== "running") return newest.show(startJob("claims", { turn_id: turn }), show);
  return jobs.length ? show(jobs[0]) : fill(shown, note("This turn's claims have not been checked yet. Press Start."));
}

byId("choose").addEventListener("click", chooseTurn);
byId("forget").addEventListener("click", () => drawTurn(null));
fields.kind.addEventListener("change", fitForm);
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (fields.kind.value === "claims" && !fields.turn_id.value) await chooseTurn();
  if (fields.kind.value === "claims" && !fields.turn_id.value) return;
  go({ job: (await startJob(fields.kind.value, params())).id }, { afresh: true });
});
onAddressChange(open);
mountLab();
fitForm();
suggestModels();
open();
