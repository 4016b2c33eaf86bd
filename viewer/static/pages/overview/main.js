// The first page: what deserves attention now, and the figures of the day.

import { byId, el, refill } from "../../lib/dom.js";
import { count, dayAndTime, dayName, dayOf, plural } from "../../lib/format.js";
import { Newest } from "../../lib/newest.js";
import { api, poll } from "../../lib/requests.js";
import { mountShell } from "../../lib/shell.js";
import { duration } from "../usage/figures.js";
import { address, forgetDone, isDone, itemRow, markDone } from "./items.js";
import { welcome } from "./welcome.js";

const SHORTEST_PAUSE_MS = 2000;
const MOST_ANSWERS = 3;
const HALF_A_DAY_MS = 43_200_000;
const newest = new Newest();
const offline = byId("offline");
let overview, settings, replay, drawn;
let pauseMs = SHORTEST_PAUSE_MS;

const isOn = (key) => settings?.switches.find((each) => each.key === key).value !== false;
// Taken at noon, since the clocks may have changed in between.
const firstDay = () => dayOf(Date.parse(overview.since) + HALF_A_DAY_MS);

function period() {
  const { today, earlier } = overview;
  const day = dayName(firstDay()).replace("Yesterday", "yesterday");
  return `${plural(today.turns + earlier.turns, "turn")} ${earlier.turns ? `since ${day}` : "today"}`;
}

/** All is well only as far as thinktap has looked. */
function scope() {
  const { today, earlier, latest_at: latest } = overview;
  const [turns, reviewed] = [today.turns + earlier.turns, today.reviewed + earlier.reviewed];
  const older = el("a", { href: "/thoughts/?order=worth" }, "See the older turns that are worth reading");
  return [
    turns ? `From ${period()}. ` : [`The latest turn is from ${dayAndTime(latest)}. `, older, ". "],
    reviewed < turns && [`${count(turns - reviewed)} of them had no review, which `, el("code", {}, "thinktap review"), " gives. "],
    !isOn("thoughts.enabled") && "Recording is off, so new turns are not looked at. ",
  ];
}

function attention() {
  const all = [...overview.items, ...(replay && replay.key === overview.replay?.id ? [replay] : [])];
  const open = all.filter((item) => !isDone(item));
  const waiting = open.filter((item) => item.topic === "answer").slice(MOST_ANSWERS);
  const items = open.filter((item) => !waiting.includes(item));
  const redrawing = (change) => (item) => {
    change(item);
    draw();
  };
  const list = (some) => some.length > 0 && el("ol", { class: "items" }, some.map((item) => itemRow(item, overview.since, redrawing(markDone))));
  // The welcome says for itself when there is no server.
  if (overview.latest_at === null) return [list(items.filter((item) => item.key === "store")), settings && welcome(settings, isOn("thoughts.enabled"))];
  const isCalm = items.length === 0 && overview.today.turns + overview.earlier.turns > 0;
  const title = items.length ? `${plural(items.length, "thing")} to look at` : isCalm ? "Nothing needs your attention" : "No turns in the last week";
  const hidden = all.length - open.length;
  return [
    el("h1", { class: isCalm && "calm" }, title),
    el("p", { class: "scope quiet" }, scope(), hidden > 0 && el("button", { class: "link", onclick: redrawing(forgetDone) }, `Show ${hidden} hidden`)),
    list(items),
  ];
}

/** Before the day's first turn, those of the last day of use say more than four zeros. */
function figures() {
  const isToday = overview.today.turns > 0 || overview.earlier.turns === 0;
  const shown = isToday ? overview.today : overview.earlier;
  const range = isToday ? { since: overview.midnight } : { since: overview.since, until: overview.midnight };
  const figure = (name, value, page, filter = {}) =>
    el("a", { "data-key": name, href: address(page, { ...range, ...filter }) }, el("b", {}, value), " ", name);
  return [
    el("h2", { class: "eyebrow" }, isToday ? "Today" : `${dayName(firstDay())} · no turns yet today`),
    el(
      "div",
      { class: "figures" },
      figure(shown.turns === 1 ? "turn" : "turns", count(shown.turns), "/thoughts/"),
      figure("flagged", count(shown.flagged), "/thoughts/", { flagged: "true" }),
      figure("by agents", count(shown.agent_turns), "/thoughts/", { kind: "agent" }),
      figure("in requests", shown.total_s || !shown.turns ? duration(shown.total_s) : "no times", "/usage/"),
    ),
  ];
}

function draw() {
  if (!overview) return;
  const parts = { attention: el("div", {}, attention()), figures: el("div", {}, overview.latest_at !== null && figures()) };
  // Drawing the same again would undo a selection, or swallow a click.
  const markup = Object.values(parts).map((part) => part.outerHTML).join();
  if (markup !== drawn) Object.entries(parts).forEach(([id, part]) => refill(byId(id), part));
  drawn = markup;
  byId("questions").hidden = overview.latest_at === null;
}

/** Apart from the rest, because judging a large replay takes seconds. */
async function loadVerdict({ id, at }) {
  const result = await api(`/api/replays/${id}`);
  const [opening, ...rest] = result.verdict.split(/(?<=\.) (?=[A-Z\d])/);
  replay = { key: id, topic: "replay", at, text: opening, detail: `A is ${result.a_name}, and B is ${result.b_name}. ${rest.join(" ")}` };
  draw();
}

async function load() {
  const [started, midnight] = [performance.now(), new Date(new Date().setHours(0, 0, 0, 0)).toISOString()];
  const adopt = (answer) => {
    [overview, offline.hidden] = [{ ...answer, midnight }, true];
    draw();
  };
  const fail = (error) => ([offline.textContent, offline.hidden] = [`${error.message} Trying again…`, false]);
  await newest.show(api(address("/api/overview", { midnight })), adopt, fail);
  // On a large log, staying current takes at most a twentieth of the time.
  pauseMs = Math.min(Math.max(SHORTEST_PAUSE_MS, (performance.now() - started) * 20), 10 * SHORTEST_PAUSE_MS);
  if (overview?.replay && overview.replay.id !== replay?.key) await loadVerdict(overview.replay);
}

document.addEventListener("settings", ({ detail }) => {
  settings = detail;
  draw();
});
document.addEventListener("visibilitychange", () => document.hidden || load());
mountShell();
poll(load, () => pauseMs);
load();
