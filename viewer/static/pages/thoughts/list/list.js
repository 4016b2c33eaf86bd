// The left pane: one page of conversations, and the selection in it.

import { filters, go, param } from "../../../lib/address.js";
import { byId, el, refill } from "../../../lib/dom.js";
import { Newest } from "../../../lib/newest.js";
import { api } from "../../../lib/requests.js";
import { clearFilters, filterBy } from "../filters/params.js";
import { groupOf, inGroups, sections } from "./rows.js";

const PAGE = 50;
const LONGEST = 500;
/** Ids are sent in an address, which has a limit. */
const MOST_IDS = 60;
const EMPTY = { turns: [], next: null, terms: [], conversations: {} };
const root = byId("list");
/** @type {{ turns: any[], next: string | null, terms: string[], conversations: object, error?: any }} */
let shown = EMPTY;
const newest = new Newest();
let isLoading = false;
let entersFromBelow = false;
/** Turns read or marked in this view. They keep their place even if that takes them out of the filter or the page. */
const touched = new Set();
/** For each conversation that was unfolded, one of its turns. */
const unfolded = new Map();

export const twoPanes = matchMedia("(width > 860px)");
export const searchTerms = () => shown.terms;
export const listed = () => shown.turns;

const cursors = () => param("pages").split("~").filter(Boolean);
/** @type {(id: string) => HTMLElement | null} */
const rowOf = (id) => root.querySelector(`a[data-key="${CSS.escape(id)}"]`);

function nothing() {
  if (!shown.error)
    return ["No turn matches. ", el("button", { class: "link", onclick: clearFilters }, "Clear the filters")];
  return [shown.error.message, " ", el("a", { href: location.pathname }, "Show all turns")];
}

/** `moved` has the conversations that gained a turn. */
function draw(moved = new Set()) {
  // New turns arrive above, so a list that has been scrolled is kept still by its first visible row that stays put.
  const edge = root.getBoundingClientRect().top;
  const staying = shown.turns.filter((turn) => !moved.has(groupOf(turn))).map(({ id }) => rowOf(id));
  const topRow = root.scrollTop > 0 && staying.find((each) => each && each.getBoundingClientRect().bottom > edge);
  const before = topRow ? topRow.getBoundingClientRect().top : 0;
  const button = (text, step, enabled) =>
    el("button", { "data-key": text, disabled: !enabled, onclick: () => turnPage(step) }, text);
  refill(
    root,
    sections(shown, unfold),
    !shown.turns.length && el("p", { class: "nothing quiet" }, nothing()),
    (shown.next || cursors().length > 0) &&
      el("div", { class: "pager" }, button("← Previous", -1, cursors().length), button("Next →", 1, shown.next)),
  );
  const after = topRow && rowOf(topRow.dataset.key ?? "");
  if (after) root.scrollTop += after.getBoundingClientRect().top - before;
  showSelection(false);
}

function fetchPage(limit) {
  const query = filters("order");
  const listOf = (ids) => [...ids].slice(-MOST_IDS).join(",");
  const ids = { shown: listOf([...touched, param("turn")]), unfolded: listOf(unfolded.values()) };
  Object.entries({ limit, cursor: cursors().at(-1) ?? "", ...ids }).forEach((pair) => query.set(...pair));
  return api(`/thoughts/list?${query}`);
}

/** A conversation that is too long to unfold gets the list to itself. */
function unfold(turn) {
  if (unfolded.has(turn.conversation)) return filterBy({ conversation: turn.conversation });
  unfolded.set(turn.conversation, turn.id);
  return refreshList(true);
}

export function unfoldSelected() {
  const turn = shown.turns.find(({ id }) => id === param("turn"));
  if (turn && shown.conversations[turn.conversation]?.hidden) unfold(turn);
}

export function loadList() {
  isLoading = true;
  touched.clear();
  unfolded.clear();
  const answer = fetchPage(PAGE).catch((error) => ({ ...EMPTY, error }));
  return newest.show(answer, (page) => {
    [shown, isLoading] = [page, false];
    root.scrollTop = 0;
    draw();
  });
}

/** Reading a turn lowers its worth, but must not move it. A new row goes behind the one that it follows in `fresh`. */
function byPlace(fresh) {
  /** @type {Map<string, any>} */
  const places = new Map(shown.turns.map((turn, index) => [turn.id, index]));
  let place = -1;
  fresh.forEach(({ id }) => (places.has(id) ? (place = Math.max(place, places.get(id))) : places.set(id, place + 0.5)));
  return (a, b) => places.get(a.id) - places.get(b.id);
}

const newestFirst = (a, b) => Date.parse(b.started_at) - Date.parse(a.started_at);

/** Adds what is new, and keeps what is shown: no conversation drops off the end, and reading does not reorder them. */
export async function refreshList(redraw = false) {
  if (isLoading || shown.error?.status === 400) return;
  const isNewest = newest.begin();
  const groups = new Set(shown.turns.map(groupOf));
  let page = await fetchPage(Math.max(PAGE, groups.size));
  const fresh = new Set(page.turns.map(groupOf));
  const added = [...fresh].filter((name) => !groups.has(name)).length;
  if (added && page.next) page = await fetchPage(Math.min(LONGEST, fresh.size + added));
  if (!isNewest()) return;
  const [found, known] = [page, shown].map(({ turns }) => new Set(turns.map(({ id }) => id)));
  const kept = shown.turns.filter(({ id }) => touched.has(id) && !found.has(id));
  kept.forEach(({ conversation: name }) => {
    if (shown.conversations[name]) page.conversations[name] ??= { ...shown.conversations[name], hidden: 0 };
  });
  const groupsNow = inGroups([...page.turns, ...kept].sort(param("order") ? byPlace(page.turns) : newestFirst));
  page.turns = groupsNow.flat();
  if (!redraw && JSON.stringify(page) === JSON.stringify(shown)) return;
  shown = page;
  draw(new Set(groupsNow.filter(([first]) => !known.has(first.id)).map(([first]) => groupOf(first))));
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
  const selected = (param("thread") && rowOf(`thread=${param("thread")}`)) || rowOf(param("turn"));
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
  if (index >= 0) return shown.turns[index + step];
  // A conversation's title stands just above its first row.
  const first = shown.turns.findIndex((turn) => param("thread") && turn.conversation === param("thread"));
  return shown.turns[Math.max(0, first + Math.min(step, 0))];
}

export function moveSelection(step) {
  if (isLoading) return;
  const next = neighbour(step);
  if (!next) return turnPage(step, step < 0 && cursors().length > 0);
  go({ turn: next.id, thread: "" }, { replace: true });
  rowOf(next.id)?.focus({ preventScroll: true });
}
