// The top bar with its recording switch, and the place for short messages.

import { el, fill } from "./dom.js";
import { Newest } from "./newest.js";
import { api, poll, Refusal, write } from "./requests.js";

const EVERYDAY = [
  ["/", "Overview"],
  ["/thoughts/", "Thoughts"],
  ["/monitor/", "Monitor"],
  ["/usage/", "Usage"],
  ["/compare/", "Compare"],
];
const FURTHER = [
  ["/trends/", "Trends"],
  ["/report", "Report"],
  ["/tools/", "Tools"],
  ["/settings/", "Settings"],
  ["/lab/", "Lab", "experimental"],
];
const isAt = (href) => (href === "/" ? location.pathname === href : location.pathname.startsWith(href));
/** @type {(page: string[]) => HTMLElement} */
const link = ([href, name, remark = ""]) =>
  el("a", { href, "aria-current": isAt(href) ? "page" : null }, name, remark && el("span", { class: "tag" }, remark));
const toast = el("div", { class: "toast", role: "status" });
const recording = el("button", {
  class: "recording",
  role: "switch",
  "aria-label": "Recording",
  "aria-checked": false,
});
const badge = el("span", { class: "tag warning", hidden: true });
// It appears once the settings call for approvals or something has waited, and then stays, so that the bar does not jump.
const approvals = el("a", { href: "/approvals/", "aria-current": isAt("/approvals/") ? "page" : null, hidden: !isAt("/approvals/") }, "Approvals", badge);
const [newestSettings, newestApprovals] = [new Newest(), new Newest()];
const SETTINGS_EVERY_MS = 2000;
let toastTimer, shownSettings;

export function say(message) {
  toast.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), 5000);
}

const stateOf = ({ switches, server }) => JSON.stringify([switches, server]);

function adopt(settings) {
  const { value: on, other_for: others } = settings.switches.find(({ key }) => key === "thoughts.enabled");
  const except = others.length ? `, except for ${others.join(", ")}` : "";
  shownSettings = stateOf(settings);
  recording.setAttribute("aria-checked", on);
  recording.title = on
    ? `Turns are being recorded${except}. Click to stop.`
    : `Nothing is being recorded${except}. Click to start.`;
  fill(recording, el("span", {}, (on ? "Recording" : "Recording is off") + except));
  document.dispatchEvent(new CustomEvent("settings", { detail: settings }));
}

export const loadSettings = () => newestSettings.show(api("/api/settings"), adopt);

/** For a change made in another window, or in the file. Drawing without one would undo what is being typed. */
async function followSettings() {
  const before = shownSettings;
  const settings = await api("/api/settings");
  if (before === shownSettings && stateOf(settings) !== before) await loadSettings();
}

export async function changeSetting(key, value) {
  const settings = await write("/api/settings", { key, value });
  newestSettings.cancel();
  adopt(settings);
}

function showApprovals(detail) {
  const count = detail.approvals.length;
  fill(badge, count).hidden = count === 0;
  if (count || detail.in_use) approvals.hidden = false;
  document.title = document.title.replace(/^(\(\d+ waiting\) )?/, count ? `(${count} waiting) ` : "");
  document.dispatchEvent(new CustomEvent("approvals", { detail }));
}

export const loadApprovals = () =>
  newestApprovals.show(api("/api/approvals"), showApprovals, (error) => showApprovals({ approvals: [], failure: error.message }));

function furtherPages() {
  const current = FURTHER.find(([href]) => isAt(href));
  const summary = el("summary", { class: current && "current" }, current?.[1] ?? "More");
  const menu = el("details", {}, summary, el("div", {}, FURTHER.map(link)));
  addEventListener("click", (event) => (menu.open &&= event.composedPath().includes(menu)));
  menu.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || !menu.open) return;
    event.stopPropagation();
    menu.open = false;
    summary.focus();
  });
  return menu;
}

/** Whatever fails on the page is said in a message. */
export function mountShell({ approvalsEveryMs = 5000 } = {}) {
  const brand = el(
    "a",
    { class: "brand", href: "/" },
    el("img", { src: "/static/lib/icon.svg", alt: "", width: 18, height: 18 }),
    el("span", {}, "thinktap"),
  );
  const pages = el("nav", { "aria-label": "Pages" }, EVERYDAY.map(link), approvals, furtherPages());
  document.body.prepend(el("header", { class: "top" }, brand, pages, recording));
  document.body.append(toast);
  recording.addEventListener("click", () => changeSetting("thoughts.enabled", recording.ariaChecked !== "true"));
  addEventListener("unhandledrejection", (event) => {
    say(event.reason.message);
    if (event.reason instanceof Refusal) event.preventDefault();
  });
  addEventListener("focus", () => loadSettings().catch(() => {}));
  loadApprovals();
  // A hidden tab goes on asking, because its title is what tells the user that something waits.
  poll(loadApprovals, () => approvalsEveryMs, { evenHidden: true });
  poll(followSettings, () => SETTINGS_EVERY_MS);
  loadSettings();
}
