// Starting, following, listing and deleting jobs.

import { param } from "../address.js";
import { ask, el, refill } from "../dom.js";
import { dayAndTime, plural, seconds } from "../format.js";
import { Newest } from "../newest.js";
import { api, Refusal, sleep } from "../requests.js";
import { STATUSES } from "./words.js";

const WATCH_MS = 300;
const RETRY_MS = 1000;
const LIST_MS = 2000;
const DOUBLE_CLICK_MS = 800;
const RESULTS = { replay: "Its result and your votes go.", inject: "Its trials and its report go.", generate: "", branch: "" };
const [following, listing] = [new Newest(), new Newest()];
const starting = new Map();

const pathOf = (id) => `/api/jobs/${encodeURIComponent(id)}`;

/** Whether thinktap is away or busy, so that asking again may help. */
const isPassing = (error) => error instanceof Refusal && !(error.status < 500);

/** Asked for the same thing twice in a moment, it gives the same job. */
export function startJob(kind, params) {
  const key = JSON.stringify([kind, params]);
  if (!starting.has(key)) {
    const started = api("/api/jobs", "POST", { kind, params });
    starting.set(key, started);
    started.then(() => sleep(DOUBLE_CLICK_MS), () => {}).then(() => starting.delete(key));
  }
  return starting.get(key);
}

/** Draws a job's progress, with Stop, Resume or Delete, into `bar`, and gives each reading to `show` until it ends.
 * `show` also gets a test of whether the job is still the one followed. */
export async function followJob(id, bar, show) {
  const isNewest = following.begin();
  const resume = () => api(`${pathOf(id)}/resume`, "POST").then(() => followJob(id, bar, show));
  for (let drawn, isRevealed; isNewest(); ) {
    try {
      const job = await api(pathOf(id));
      if (!isNewest()) return;
      const progress = JSON.stringify([job.status, job.doing, job.done, job.total, job.calls]);
      if (progress !== drawn) refill(bar, job.status === "running" ? progressOf(job) : endingOf(job, resume));
      drawn = progress;
      await show(job, isNewest);
      if (!isRevealed) reveal(bar);
      isRevealed = true;
      if (job.status !== "running") return;
      await sleep(WATCH_MS);
    } catch (error) {
      if (!isNewest()) return;
      if (!(error instanceof Refusal)) throw error;
      const problem = error.status === 404 ? "This job is not in the record. It may have been deleted." : error.message;
      if (problem !== drawn) refill(bar, el("span", { class: "amber" }, problem));
      drawn = problem;
      // A job outlives a restart of thinktap, and can be resumed after it.
      if (isPassing(error)) await sleep(RETRY_MS);
      else throw new Refusal(problem, error.status);
    }
  }
}

export function leaveJob(bar) {
  following.cancel();
  refill(bar);
}

/** On a phone, the button that started a job is a screen or more away from its result. */
function reveal(bar) {
  const { top } = bar.getBoundingClientRect();
  if (top < parseFloat(getComputedStyle(bar).scrollMarginTop) / 2 || top > innerHeight * 0.7) bar.scrollIntoView();
}

/** Links to the jobs that `filter` selects, kept fresh while one runs. `about` gives the first words under each. */
export async function listJobs(list, filter, about) {
  const isNewest = listing.begin();
  const row = (job) =>
    el(
      "li",
      {},
      el("a", { href: `?job=${job.id}`, "data-key": job.id, "aria-current": job.id === param("job") ? "page" : null }, job.title),
      el("span", { class: "quiet" }, `${about(job)} · ${STATUSES[job.status].toLowerCase()} · ${dayAndTime(job.started_at)}`),
    );
  const answer = await api(`/api/jobs?${filter}`).catch((error) => (isPassing(error) ? null : Promise.reject(error)));
  if (!isNewest()) return;
  if (answer) refill(list, answer.jobs.length ? answer.jobs.map(row) : el("li", { class: "quiet" }, "Nothing yet."));
  if (!answer || answer.jobs.some((job) => job.status === "running")) setTimeout(() => isNewest() && listJobs(list, filter, about), LIST_MS);
}

/** Stop and Resume take each other's place, so the second click of a double click is ignored. */
const button = (text, act, key = "job") => el("button", { type: "button", "data-key": key, onclick: ({ detail }) => detail > 1 || act() }, text);

const cost = (job) => el("span", { class: "quiet" }, `${plural(job.calls, "call")}, ${seconds(job.seconds)}`);

function progressOf(job) {
  const share = job.total ? { max: job.total, value: job.done } : {};
  const stop = button("Stop", () => api(`${pathOf(job.id)}/cancel`, "POST"));
  return [stop, el("progress", { "aria-label": "Progress", ...share }), el("span", {}, job.doing), cost(job)];
}

function endingOf(job, resume) {
  const remove = button("Delete…", () => deleteJob(job), "delete");
  if (job.params.file) return [el("span", { class: "quiet" }, "Read from a file"), remove];
  const name = job.status === "interrupted" && job.error ? STATUSES.cancelled : STATUSES[job.status];
  const ending = el("span", { class: job.error ? "amber" : "" }, name, job.error && `: ${job.error}`);
  if (job.status === "done") return [ending, cost(job), remove];
  // A battery starts a server of its own, which no page may do.
  if (job.kind === "inject") return [ending, el("span", {}, "Go on with ", el("code", {}, `thinktap inject trial --resume ${job.id}`)), remove];
  return [button("Resume", resume), ending, cost(job), remove];
}

async function deleteJob(job) {
  const { steps, kept } = await api(`${pathOf(job.id)}/deletion`);
  const going = [RESULTS[job.kind] ?? "Its result goes.", steps > 0 && `The ${plural(steps, "turn")} that it made will be deleted too.`];
  const staying = [kept > 0 && `${plural(kept, "turn")} of its own will stay, for a star, a note or other work that starts there.`, "Your clients' turns stay."];
  const lines = [[job.title], going, staying].map((sentences) => sentences.filter(Boolean).join(" "));
  if (!(await ask("Delete this job?", lines.map((line) => line && el("p", { class: "verbatim" }, line)), { yes: "Delete the job" }))) return;
  await api(pathOf(job.id), "DELETE", { steps: true });
  location.assign(location.pathname);
}
