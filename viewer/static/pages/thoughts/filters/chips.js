// The order and the chips, each with its count.

import { filters, param } from "../../../lib/address.js";
import { byId, el, find, refill } from "../../../lib/dom.js";
import { count, percent } from "../../../lib/format.js";
import { Newest } from "../../../lib/newest.js";
import { api } from "../../../lib/requests.js";
import { BEING_READ, originName, RATINGS, receiptName } from "../../../lib/tags.js";
import { drawDates } from "./dates.js";
import { clearFilters, filterBy } from "./params.js";

const TOGGLES = { flagged: "Flagged", unread: "Unread", starred: "Starred" };
const MOST_MODEL_CHIPS = 3;
const NARROWED = {
  status: (status) => `Status: ${status.replaceAll("_", " ")}`,
  conversation: () => "One conversation",
  prompt_hash: () => "One system prompt",
  parent_id: () => "Made from one turn",
};
const REPLACES = { warning: { flag: "" }, flag: { warning: "" } };
const [order, fold, chips] = [find("select", "#order"), byId("fold"), byId("chips")];
const newest = new Newest();
let recount;

function chip(name, value, text, detail, title) {
  const on = param(name) === value;
  const onclick = () => filterBy({ ...REPLACES[name], [name]: on ? "" : value });
  return el(
    "button",
    { class: "chip", "data-key": `${name}=${value}`, "aria-pressed": on, title, onclick },
    text,
    detail && el("small", {}, detail),
  );
}

function menu(name, all, entries, more = []) {
  const chosen = param(name);
  const words = name === "origin" ? originName : String;
  const options = [
    ["", all],
    ...entries.filter((entry) => entry.name).map((entry) => [entry.name, `${words(entry.name)} (${count(entry.turns)})`]),
    ...more,
  ];
  if (!options.some(([value]) => value === chosen)) options.push([chosen, words(chosen)]);
  const onchange = ({ target }) => filterBy({ ...REPLACES[name], [name]: target.value });
  const attributes = {
    class: chosen ? "chip chosen" : "chip",
    "data-key": name,
    "aria-label": `Filter by ${name}`,
    onchange,
  };
  return el(
    "select",
    attributes,
    options.map(([value, text]) => el("option", { value, selected: value === chosen }, text)),
  );
}

/** The chips count warnings that stand, as "Flagged" does. A menu finds notes and dismissed flags too. */
function flagChoices(flags) {
  const warned = flags
    .filter(({ code, warnings }) => warnings || param("warning") === code)
    .sort((a, b) => b.warnings - a.warnings)
    .map(({ code, label, warnings, dismissed }) => chip("warning", code, label, count(warnings), dismissed > 0 && `${count(dismissed)} dismissed`));
  const others = flags
    .filter(({ code, count: turns, warnings }) => turns > warnings || param("flag") === code)
    .map(({ code, label, count: turns, dismissed }) => [code, `${label} (${count(turns)})${dismissed ? ` · ${percent(dismissed / turns)} dismissed` : ""}`]);
  return others.length || param("flag") ? [...warned, menu("flag", "Notes, dismissed…", [], others)] : warned;
}

/** A chip for each mark that some turn has. */
const markChips = (name, counts, words) =>
  Object.entries(counts)
    .filter(([value, turns]) => turns > 0 || param(name) === value)
    .map(([value, turns]) => chip(name, value, words(value), count(turns)));

function modelChip({ name, turns, flag_rate: rate }) {
  return name && chip("model", name, name, count(turns) + (rate == null ? "" : ` · ${percent(rate)} flagged`));
}

const group = (name, members) =>
  members.length > 0 &&
  el("div", { class: "group", role: "group", "aria-label": name }, el("span", { class: "eyebrow" }, name), members);

function draw(facets) {
  const wanted = (name, entries) =>
    param(name) || entries.filter((entry) => entry.name).length > (name === "label" ? 0 : 1);
  const hasManyModels = facets.models.length > MOST_MODEL_CHIPS;
  refill(
    chips,
    Object.entries(TOGGLES).map(([name, text]) => chip(name, "true", text, count(facets[name]))),
    // A filter that would leave nothing is only clutter.
    (facets.tools > 0 || param("tools")) && chip("tools", "true", "Used tools", count(facets.tools)),
    (facets.measured > 0 || param("measured")) && chip("measured", "true", "Has confidence", count(facets.measured)),
    (facets.background > 0 || param("kind")) &&
      chip("kind", "all", "Background too", count(facets.all_kinds)),
    (facets.second_looks > 0 || param("second_look")) &&
      chip("second_look", param("second_look") || "any", "Asked again", count(facets.second_looks)),
    (facets.introspected > 0 || param("introspected")) &&
      chip("introspected", "true", "Looked at itself", count(facets.introspected), BEING_READ),
    markChips("rating", facets.ratings, (rating) => RATINGS[rating]),
    hasManyModels && menu("model", "Any model", facets.models),
    wanted("agent", facets.agents) && menu("agent", "Any agent", facets.agents),
    wanted("label", facets.labels) && menu("label", "Any label", facets.labels),
    (param("origin") || facets.origins.some(({ name }) => name !== "client")) &&
      menu("origin", "Clients and imports", facets.origins, [["all", "Any origin"]]),
    Object.entries(NARROWED).map(([name, text]) => param(name) && chip(name, param(name), text(param(name)), "✕")),
    filters().size > 0 && el("button", { class: "link", onclick: clearFilters }, "Show all"),
    group("Receipts", markChips("receipt", facets.receipts, receiptName)),
    group("Flags", flagChoices(facets.flags)),
    !hasManyModels && wanted("model", facets.models) && group("Models", facets.models.map(modelChip)),
  );
}

export function loadFilters(live = false) {
  const active = [...filters().keys()].filter((name) => !["q", "since", "until", "day"].includes(name)).length;
  fold.textContent = active ? `Filters (${active})` : "Filters";
  if (!live) drawDates();
  order.value = param("order");
  return newest.show(api(`/api/facets?${filters()}`), (facets) => {
    byId("empty").hidden = facets.stored > 0;
    byId("app").classList.toggle("is-empty", !facets.stored);
    // A live update must not close a menu that is open.
    if (!(live && chips.querySelector("select:focus"))) draw(facets);
  });
}

/** The server announces no change when a turn is read, so the count of unread ones is asked for, after a pause. */
export function recountSoon() {
  clearTimeout(recount);
  recount = setTimeout(() => loadFilters(true), 400);
}

order.addEventListener("change", () => filterBy({ order: order.value, turn: "" }));
fold.addEventListener("click", () => fold.setAttribute("aria-expanded", String(fold.ariaExpanded !== "true")));
