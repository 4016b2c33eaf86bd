// The left pane: one page of turns, grouped by day.

import { go, linkTo, param } from "../../lib/address.js";
import { byId, el, refill } from "../../lib/dom.js";
import { clock, dayName, dayOf, plural } from "../../lib/format.js";
import { markTerms } from "../../lib/marks.js";
import { Newest } from "../../lib/newest.js";
import { api } from "../../lib/requests.js";
import { flagTags, ratingTag, riskWords, stateTags } from "../../lib/tags.js";
import { clearFilters, filterBy, filterParams } from "./filter_params.js";
import { assistTags } from "./turn/subrequests.js";

const PAGE = 50;
const LONGEST = 500;
const root = byId("list");
/** @type {{ turns: any[], next: string | null, terms: string[], error?: any }} */
let shown = { turns: [], next: null, terms: [] };
const newest = new Newest();
let isLoading = false;
let entersFromBelow = false;
/** Turns read or marked in this view. They keep their place even if that takes them out of the filter or the page. */
const touched = new Set();

export const searchTerms = () => shown.terms;
export const listed = () => shown.turns;

const cursors = () => param("pages").split("~").filter(Boolean);
/** @type {(id: string) => HTMLElement | null} */
const rowOf = (id) => root.querySelector(`a[data-key="${CSS.escape(id)}"]`);

function row(turn) {
  const line = (kind, text) => markTerms(el("span", { class: kind, dir: "auto" }, text), shown.terms);
  const day = dayOf(turn.started_at);
  // Without day headings, a time alone would pass for today's.
  const when = param("order") === "worth" && day !== dayOf(Date.now()) ? dayName(day) : clock(turn.started_at);
  const got = turn.received;
  const gist = turn.match || (!got.is_other && turn.highlight) || got.text.trim() || got.shortfall;
  return el(
    "a",
    { ...linkTo({ turn: turn.id, thread: "" }), class: turn.read ? "item" : "item unread", "data-key": turn.id },
    line("asked", turn.user_text.trim() || "(no text)"),
    el(
      "time",
      { class: "quiet" },
      turn.starred && el("span", { class: "star", role: "img", "aria-label": "starred" }, "★ "),
      when,
    ),
    gist && line("gist", gist),
    el(
      "span",
      { class: "facts" },
      ratingTag(turn),
      riskWords(turn),
      flagTags(turn.flags, turn.risk_level),
      turn.call_count > 0 && el("span", { class: "quiet" }, plural(turn.call_count, "call")),
      turn.note && el("span", { class: "quiet" }, "✎ note"),
      assistTags(turn),
      stateTags(turn),
    ),
  );
}

function groups() {
  if (param("order") === "worth")
    return el("section", {}, el("h2", { class: "eyebrow" }, "Gravest unread first"), shown.turns.map(row));
  return [...Map.groupBy(shown.turns, (turn) => dayOf(turn.started_at))].map(([day, turns]) => {
    const only = el(
      "button",
      { class: "link", "data-key": day, title: "Show only this day", onclick: () => filterBy({ day }) },
      dayName(day),
    );
    return el("section", {}, el("h2", { class: "eyebrow" }, only), turns.map(row));
  });
}

function nothing() {
  if (!shown.error)
    return ["No turn matches. ", el("button", { class: "link", onclick: clearFilters }, "Clear the filters")];
  return [shown.error.message, " ", el("a", { href: location.pathname }, "Show all turns")];
}

function draw() {
  // New turns arrive above, so a list that has been scrolled is kept still by its first visible row.
  const edge = root.getBoundingClientRect().top;
  const topRow =
    root.scrollTop > 0 && [...root.querySelectorAll("a")].find((each) => each.getBoundingClientRect().bottom > edge);
  const before = topRow ? topRow.getBoundingClientRect().top : 0;
  const button = (text, step, enabled) =>
    el("button", { "data-key": text, disabled: !enabled, onclick: () => turnPage(step) }, text);
  refill(
    root,
    groups(),
    !shown.turns.length && el("p", { class: "nothing quiet" }, nothing()),
    (shown.next || cursors().length > 0) &&
      el("div", { class: "pager" }, button("← Previous", -1, cursors().length), button("Next →", 1, shown.next)),
  );
  const after = topRow && rowOf(topRow.dataset.key ?? "");
  if (after) root.scrollTop += after.getBoundingClientRect().top - before;
  showSelection(false);
}

function fetchPage(limit) {
  const query = filterParams();
  Object.entries({ limit, order: param("order"), cursor: cursors().at(-1) ?? "" }).forEach((pair) =>
    query.set(...pair),
  );
  return api(`/api/turns?${query}`);
}

export function loadList() {
  isLoading = true;
  const answer = fetchPage(PAGE).catch((error) => ({ turns: [], next: null, terms: [], error }));
  return newest.show(answer, (page) => {
    [shown, isLoading] = [page, false];
    touched.clear();
    root.scrollTop = 0;
    draw();
  });
}

/** Adds what is new, and keeps what is shown: no row drops off the end, and reading does not reorder them. */
export async function refreshList(redraw = false) {
  if (isLoading || shown.error?.status === 400) return;
  const isNewest = newest.watch();
  let page = await fetchPage(Math.max(PAGE, shown.turns.length));
  /** @type {Map<string, any>} */
  const places = new Map(shown.turns.map((turn, index) => [turn.id, index]));
  const added = page.turns.filter((turn) => !places.has(turn.id)).length;
  if (added && page.next) page = await fetchPage(Math.min(LONGEST, page.turns.length + added));
  if (!isNewest()) return;
  const found = new Set(page.turns.map(({ id }) => id));
  const kept = shown.turns.filter(({ id }) => touched.has(id) && !found.has(id));
  // A row that is new to the list stays behind the one that it follows in the answer.
  let place = -1;
  page.turns.forEach(({ id }) =>
    places.has(id) ? (place = Math.max(place, places.get(id))) : places.set(id, place + 0.5),
  );
  page.turns = [...page.turns, ...kept].sort((a, b) => places.get(a.id) - places.get(b.id));
  if (!redraw && JSON.stringify(page) === JSON.stringify(shown)) return;
  shown = page;
  draw();
}

/** After a deletion. Rows that `mayBeGone` stay only if the server still lists them. */
export function dropRows(mayBeGone) {
  // An answer that is still on its way, to a refresh or to a mark, must not bring them back.
  if (!isLoading) newest.cancel();
  shown.turns = shown.turns.filter((turn) => !mayBeGone(turn));
  return refreshList(true);
}

export function updateRow(summary) {
  touched.add(summary.id);
  shown.turns = shown.turns.map((turn) => (turn.id === summary.id ? { ...summary, match: turn.match } : turn));
  draw();
}

export function showSelection(scroll = true) {
  root.querySelector("[aria-current]")?.removeAttribute("aria-current");
  const selected = rowOf(param("turn"));
  selected?.setAttribute("aria-current", "true");
  if (scroll) selected?.scrollIntoView({ block: "nearest" });
}

export function turnPage(step, fromBelow = false) {
  if (isLoading) return;
  entersFromBelow = fromBelow;
  if (step > 0 && shown.next) go({ pages: [...cursors(), shown.next].join("~"), turn: "" });
  if (step < 0 && cursors().length) go({ pages: cursors().slice(0, -1).join("~"), turn: "" });
}

/** Where the selection starts: at the top, or at the bottom of a page that was reached by moving up. */
export function entryTurn() {
  const turn = isLoading ? null : shown.turns.at(entersFromBelow ? -1 : 0);
  if (turn) entersFromBelow = false;
  return turn;
}

export function neighbour(step) {
  const index = shown.turns.findIndex((turn) => turn.id === param("turn"));
  return shown.turns[index < 0 ? 0 : index + step];
}

export function moveSelection(step) {
  if (isLoading) return;
  const next = neighbour(step);
  if (!next) return turnPage(step, step < 0 && cursors().length > 0);
  go({ turn: next.id, thread: "" }, { replace: true });
  rowOf(next.id)?.focus({ preventScroll: true });
}
