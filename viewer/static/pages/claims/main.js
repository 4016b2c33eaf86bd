// Starts claim checks, retractions and live branching, and shows one of them.

import { go, onAddressChange, param } from "../../lib/address.js";
import { byId, fieldsOf, fill, filledIn, find, refill } from "../../lib/dom.js";
import { followJob, leaveJob, listJobs, mountLab, startJob, suggestModels } from "../../lib/lab/lab.js";
import { Newest } from "../../lib/newest.js";
import { api } from "../../lib/requests.js";
import { claimsView, note } from "./cards.js";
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
const newest = new Newest();

function fitForm() {
  about.textContent = KINDS[fields.kind.value].about;
  for (const label of form.querySelectorAll("label")) {
    if (!label.dataset.for) continue;
    label.hidden = !label.dataset.for.split(" ").includes(fields.kind.value);
    label.control?.toggleAttribute("disabled", label.hidden);
  }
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
    const reading = JSON.stringify([job.state, job.arriving, job.doing]);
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
  if (!turn) return fill(shown, note("Start an experiment here, or check the claims of a turn from its page."));
  fields.turn_id.value = turn;
  if (start) return newest.show(startJob("claims", { turn_id: turn }), show);
  return newest.show(api(`/api/jobs?${new URLSearchParams({ kind: "claims", turn, limit: "1" })}`), ({ jobs }) =>
    jobs.length ? show(jobs[0]) : fill(shown, note("This turn's claims have not been checked yet. Press Start.")),
  );
}

fields.kind.addEventListener("change", fitForm);
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  go({ job: (await startJob(fields.kind.value, params())).id }, { afresh: true });
});
onAddressChange(open);
mountLab();
fitForm();
suggestModels();
open();
