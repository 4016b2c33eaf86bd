// What the lab's pages share: their tabs, their jobs and their charts.

import { api, el, refill, Refusal } from "../dom.js";
import { plural, seconds } from "../format.js";
import { mountShell } from "../shell.js";

const TABS = [
  ["/lab/", "Scope"],
  ["/lab/claims/", "Claims"],
  ["/lab/reflect/", "Reflection"],
  ["/lab/inject/", "Injection"],
];
const WATCH_MS = 300;
const ENDINGS = { done: "Finished", cancelled: "Stopped", interrupted: "Interrupted", error: "Failed" };
let plotly;

/** Gives the settings. */
export function mountLab() {
  const link = ([href, name]) => el("a", { href, "aria-current": location.pathname === href ? "page" : null }, name);
  document.body.prepend(el("nav", { class: "tabs", "aria-label": "Lab" }, TABS.map(link)));
  return mountShell();
}

export const startJob = (kind, params) => api("/api/jobs", "POST", { kind, params });

/** Draws a job's progress, with Stop or Resume, into `bar`, and gives each reading to `show` until it ends. */
export async function followJob(id, bar, show) {
  const path = `/api/jobs/${encodeURIComponent(id)}`;
  const mine = (bar.following = {});
  const resume = () => api(`${path}/resume`, "POST").then(() => followJob(id, bar, show));
  for (let drawn; ; ) {
    const job = await api(path);
    if (bar.following !== mine) return null;
    const progress = JSON.stringify([job.status, job.doing, job.done, job.total, job.calls]);
    if (progress !== drawn) refill(bar, progressOf(job, () => api(`${path}/cancel`, "POST"), resume));
    drawn = progress;
    await show(job);
    if (job.status !== "running") return job;
    await new Promise((resolve) => setTimeout(resolve, WATCH_MS));
  }
}

export function leaveJob(bar) {
  bar.following = null;
  refill(bar);
}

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
    const onerror = () => api("/lab/plotly.js").then(() => reject(new Refusal("The charts did not load.")), reject);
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
