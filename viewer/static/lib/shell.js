// The top bar with its recording switch, and the place for short messages.

import { el, fill } from "./dom.js";
import { Newest } from "./newest.js";
import { api, poll, Refusal, write } from "./requests.js";

const PAGES = [
  ["/thoughts/", "Thoughts"],
  ["/monitor/", "Monitor"],
  ["/trends/", "Trends"],
  ["/compare/", "Compare"],
  ["/usage/", "Usage"],
  ["/report", "Report"],
  ["/tools/", "Tools"],
  ["/approvals/", "Approvals"],
  ["/settings/", "Settings"],
  ["/lab/", "Lab"],
];
const toast = el("div", { class: "toast", role: "status" });
const recording = el("button", {
  class: "recording",
  role: "switch",
  "aria-label": "Recording",
  "aria-checked": false,
});
const badge = el("span", { class: "tag warning", hidden: true });
const [newestSettings, newestApprovals] = [new Newest(), new Newest()];
const SETTINGS_EVERY_MS = 2000;
let toastTimer, shownSettings;

export function say(message) {
  toast.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), 5000);
}

function adopt(settings) {
  const { value: on, other_for: others } = settings.switches.find(({ key }) => key === "thoughts.enabled");
  const except = others.length ? `, except for ${others.join(", ")}` : "";
  shownSettings = JSON.stringify(settings.switches);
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
  if (before === shownSettings && JSON.stringify(settings.switches) !== before) await loadSettings();
}

export async function changeSetting(key, value) {
  const settings = await write("/api/settings", { key, value });
  newestSettings.cancel();
  adopt(settings);
}

function showApprovals(detail) {
  const count = detail.approvals.length;
  fill(badge, count).hidden = count === 0;
  document.title = document.title.replace(/^(\(\d+ waiting\) )?/, count ? `(${count} waiting) ` : "");
  document.dispatchEvent(new CustomEvent("approvals", { detail }));
}

export const loadApprovals = () =>
  newestApprovals.show(api("/api/approvals"), showApprovals, (error) => showApprovals({ approvals: [], failure: error.message }));

/** Whatever fails on the page is said in a message. */
export function mountShell({ approvalsEveryMs = 5000 } = {}) {
  const links = PAGES.map(([href, name]) =>
    el("a", { href, "aria-current": location.pathname.startsWith(href) ? "page" : null }, name, name === "Approvals" && badge),
  );
  const brand = el(
    "div",
    { class: "brand" },
    el("img", { src: "/static/lib/icon.svg", alt: "", width: 18, height: 18 }),
    el("span", {}, "thinktap"),
  );
  document.body.prepend(el("header", { class: "top" }, brand, el("nav", { "aria-label": "Pages" }, links), recording));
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
