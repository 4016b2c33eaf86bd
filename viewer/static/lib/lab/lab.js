// What the lab's pages share: their tabs, their jobs and their charts.

import { param } from "../address.js";
import { byId, el, fill, refill } from "../dom.js";
import { dayAndTime, plural, seconds } from "../format.js";
import { Newest } from "../newest.js";
import { api, Refusal, request, sleep } from "../requests.js";
import { mountShell, say } from "../shell.js";

/** @type {[string, string][]} */
const TABS = [
  ["/lab/", "Scope"],
  ["/lab/claims/", "Claims"],
  ["/lab/reflect/", "Reflection"],
  ["/lab/inject/", "Injection"],
];
const WATCH_MS = 300;
const RETRY_MS = 1000;
const ENDINGS = { done: "Finished", cancelled: "Stopped", interrupted: "Interrupted", error: "Failed" };
const [following, newestList] = [new Newest(), new Newest()];
let plotly;

export function mountLab() {
  const link = ([href, name]) => el("a", { href, "aria-current": location.pathname === href ? "page" : null }, name);
  document.body.prepend(el("nav", { class: "tabs", "aria-label": "Lab" }, TABS.map(link)));
  mountShell();
}

export const startJob = (kind, params) => api("/api/jobs", "POST", { kind, params });

/** Draws a job's progress, with Stop or Resume, into `bar`, and gives each reading to `show` until it ends.
 * `show` also gets a test of whether the job is still the one followed. */
export async function followJob(id, bar, show) {
  const path = `/api/jobs/${encodeURIComponent(id)}`;
  const isNewest = following.begin();
  const resume = () => api(`${path}/resume`, "POST").then(() => followJob(id, bar, show));
  for (let drawn; ; ) {
    // A job outlives a restart of thinktap, and can be resumed after it.
    const job = await api(path).catch((error) => (error.status ? Promise.reject(error) : say(error.message)));
    if (!isNewest()) return;
    if (!job) {
      await sleep(RETRY_MS);
      continue;
    }
    const progress = JSON.stringify([job.status, job.doing, job.done, job.total, job.calls]);
    if (progress !== drawn) refill(bar, progressOf(job, () => api(`${path}/cancel`, "POST"), resume));
    drawn = progress;
    await show(job, isNewest);
    if (job.status !== "running") return;
    await sleep(WATCH_MS);
  }
}

export function leaveJob(bar) {
  following.cancel();
  refill(bar);
}

/** Links to the jobs that `filter` selects. `about` gives the first words under each. */
export function listJobs(list, filter, about) {
  const row = (job) =>
    el(
      "li",
      {},
      el("a", { href: `?job=${job.id}`, "data-key": job.id, "aria-current": job.id === param("job") ? "page" : null }, job.title),
      el("span", { class: "quiet" }, `${about(job)} · ${job.status} · ${dayAndTime(job.started_at)}`),
    );
  return newestList.show(api(`/api/jobs?${filter}`), ({ jobs }) =>
    refill(list, jobs.length ? jobs.map(row) : el("li", { class: "quiet" }, "Nothing yet.")),
  );
}

/** The names are only suggestions, and a server that is down is reported when a job starts. */
export const suggestModels = () =>
  api("/api/models").then(({ models }) => fill(byId("models"), models.map((value) => el("option", { value }))), () => {});

function progressOf(job, stop, resume) {
  const cost = el("span", { class: "quiet" }, `${plural(job.calls, "call")}, ${seconds(job.seconds)}`);
  const button = (text, onclick) => el("button", { type: "button", "data-key": "job", onclick }, text);
  if (job.status === "running") {
    const share = job.total ? { max: job.total, value: job.done } : {};
    return [button("Stop", stop), el("progress", { "aria-label": "Progress", ...share }), el("span", {}, job.doing), cost];
  }
  const ending = el("span", { class: job.error ? "amber" : "" }, ENDINGS[job.status], job.error && `: ${job.error}`);
  return [job.status !== "done" && button("Resume", resume), ending, cost];
}

export function loadPlotly() {
  plotly ??= new Promise((resolve, reject) => {
    const onerror = () => request("/lab/plotly.js").then(() => reject(new Refusal("The charts did not load.")), reject);
    document.head.append(el("script", { src: "/lab/plotly.js", onload: () => resolve(window.Plotly), onerror }));
  });
  return plotly;
}

/** A colour of base.css, such as "accent", as it is in the current scheme. */
export function colour(name) {
  const probe = document.body.appendChild(el("span", { hidden: true }));
  probe.style.color = `var(--${name})`;
  const value = getComputedStyle(probe).color;
  probe.remove();
  return value;
}

/** Plotly reads markup in labels, and a model's text must stay text. */
export const asLabel = (text) => text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;").replace(/%\{/g, "%&#123;");
