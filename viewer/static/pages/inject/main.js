// The injection batteries, and the report of one.

import { param } from "../../lib/address.js";
import { byId, el, fill, refill } from "../../lib/dom.js";
import { clock, dayOf, plural } from "../../lib/format.js";
import { followJob } from "../../lib/lab/jobs.js";
import { mountLab } from "../../lib/lab/lab.js";
import { STATUSES } from "../../lib/lab/words.js";
import { api, poll } from "../../lib/requests.js";

const LIST_MS = 3000;
let chosen = param("job");
let drawn;
let isFollowing = false;

async function showBattery(job) {
  const id = encodeURIComponent(job.id);
  const reading = `${job.status} ${job.state.trials?.length}`;
  if (reading === drawn) return;
  const { html } = await api(`/api/inject/batteries/${id}`);
  const opened = new Set([...byId("report").querySelectorAll("[open]")].map((node) => node.getAttribute("data-setting")));
  // The server's template has escaped every text in it.
  byId("report").innerHTML = html;
  for (const node of byId("report").querySelectorAll("details")) node.open = opened.has(node.getAttribute("data-setting"));
  const link = (format) => el("a", { class: "button", href: `/lab/inject/report/${id}?format=${format}` }, `Export ${format.toUpperCase()}`);
  fill(byId("exports"), link("html"), link("pdf"));
  fill(byId("title"), job.title);
  byId("battery").hidden = false;
  drawn = reading;
}

function entry(job) {
  const about = [`${dayOf(job.started_at)} ${clock(job.started_at)}`, plural(job.done, "trial"), job.status !== "done" && STATUSES[job.status].toLowerCase()];
  const link = { href: `?job=${encodeURIComponent(job.id)}`, "data-key": job.id, "aria-current": job.id === chosen ? "true" : null };
  return el("li", {}, el("a", link, job.title, el("small", { class: "quiet" }, about.filter(Boolean).join(" · "))));
}

function follow() {
  isFollowing = true;
  followJob(chosen, byId("job"), showBattery).finally(() => (isFollowing = false));
}

/** Batteries are started and resumed in a terminal, so the page keeps asking. */
async function showList() {
  const [{ jobs }, tally] = await Promise.all([api("/api/jobs?kind=inject"), api("/api/inject/tally")]);
  const isFirst = !chosen && jobs.length > 0;
  chosen ||= jobs[0]?.id;
  if (!isFollowing && (isFirst || jobs.some((job) => job.id === chosen && job.status === "running"))) follow();
  refill(byId("batteries"), jobs.map(entry));
  if (byId("tally").textContent !== tally.summary) fill(byId("tally"), tally.summary);
  byId("list").hidden = !jobs.length;
  byId("welcome").hidden = jobs.length > 0;
}

mountLab();
if (chosen) follow();
showList().finally(() => poll(showList, () => LIST_MS));
