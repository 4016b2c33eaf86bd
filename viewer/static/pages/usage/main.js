// Where the time went for a filter, what was avoidable, and the fixes.

import { filters, go, linkTo, onAddressChange, param } from "../../lib/address.js";
import { byId, el, fill, refill, withCode } from "../../lib/dom.js";
import { namedFilters } from "../../lib/filter_words.js";
import { dayOf, percent, plural } from "../../lib/format.js";
import { Newest } from "../../lib/newest.js";
import { api } from "../../lib/requests.js";
import { mountShell } from "../../lib/shell.js";
import { bar, duration, groupTable } from "./figures.js";

// Advice on less than this is only noise.
const TRIFLE_S = 0.1;
const newest = new Newest();
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const card = (...children) => el("section", { class: "card" }, children);
const choice = (text, changes, isChosen) =>
  el("a", { class: "button", "data-key": text, "aria-current": isChosen ? "true" : null, ...linkTo(changes) }, text);

function drawFilters() {
  const daysBack = (days) => dayOf(Date.now() - days * 86_400_000);
  const periods = { Today: daysBack(0), "7 days": daysBack(6), "30 days": daysBack(29), All: "" };
  const isOpen = !param("day") && !param("until");
  const isPeriod = isOpen && Object.values(periods).includes(param("since"));
  const remover = ({ text, removal }) =>
    el("button", { "aria-pressed": true, title: "Remove this filter", onclick: () => go(removal) }, `${text} ✕`);
  refill(
    byId("filters"),
    namedFilters({ dates: !isPeriod }).map(remover),
    Object.entries(periods).map(([text, since]) => choice(text, { since, day: "", until: "" }, isOpen && param("since") === since)),
  );
}

/** The line as it was and as it is, with the words that differ marked. */
function changingLine({ line, was }) {
  const marked = (text, other) => {
    const others = new Set(other.split(/\s+/));
    return text.split(/(\s+)/).map((word) => (other && word.trim() && !others.has(word) ? el("mark", {}, word) : word));
  };
  const row = (name, text, other) => text && [el("dt", { class: "quiet" }, name), el("dd", {}, el("pre", {}, marked(text, other)))];
  return line && el("dl", { class: "line" }, row("was", was, line), row(was ? "now" : "line", line, was));
}

const example = (cause) =>
  el("a", { href: `/thoughts/?${new URLSearchParams({ turn: cause.turn_id })}` }, "See the latest turn");

function lead({ summary, causes: [top] }) {
  return card(
    el("p", { class: "summary" }, summary),
    top && [changingLine(top), el("p", { class: "fix" }, top.fix && [el("b", {}, "The fix. "), withCode(top.fix), " "], example(top))],
  );
}

function split(usage) {
  const parts = usage.parts.filter(({ name }) => usage[name] >= 0.005);
  const entry = ({ name, label, inferred }) =>
    el(
      "li",
      {},
      el("i", { "data-time": name }),
      el("span", {}, label.startsWith("thinktap") ? label : capital(label)),
      el("b", {}, inferred && "~", duration(usage[name])),
      el("span", { class: "quiet" }, percent(usage[name] / usage.total_s)),
    );
  return card(
    el("h2", {}, `${duration(usage.total_s)} in ${plural(usage.requests, "request")}`),
    bar(usage, usage.parts, usage.total_s),
    el("ul", { class: "legend" }, parts.map(entry)),
    parts.some((part) => part.inferred) && el("p", { class: "note quiet" }, "~ is partly inferred, since the server gave no figure."),
  );
}

function causes(usage) {
  const entry = (cause, index) =>
    el(
      "li",
      {},
      el("div", { class: "cost" }, el("b", {}, cause.estimated && "~", duration(cause.seconds)), el("div", { class: "quiet" }, plural(cause.requests, "request"))),
      el(
        "div",
        {},
        el("div", {}, cause.label.startsWith(cause.agent) ? cause.label : capital(cause.label)),
        index > 0 && [changingLine(cause), el("div", { class: "quiet" }, withCode(cause.fix), " ", example(cause))],
      ),
    );
  return card(
    el("h2", {}, `${duration(usage.avoidable_s)} avoidable (${percent(usage.avoidable_s / usage.total_s)})`),
    el("ol", { class: "causes" }, usage.causes.filter((cause, index) => !index || cause.seconds >= TRIFLE_S).map(entry)),
  );
}

function groups(usage) {
  const choices = ["day", "model", "agent"].map((by) => choice(`By ${by}`, { by }, by === usage.by));
  return card(
    el("div", { class: "row heading" }, el("h2", {}, "Tokens and speed"), choices),
    el("div", { class: "scrolls", tabindex: 0 }, groupTable(usage)),
  );
}

function load() {
  drawFilters();
  const root = byId("usage");
  const draw = (usage) =>
    refill(root, lead(usage), usage.total_s > 0 && split(usage), usage.causes.length > 0 && causes(usage), usage.requests > 0 && groups(usage));
  return newest.show(api(`/api/usage?${filters("by")}`), draw, (error) => fill(root, card(error.message)));
}

mountShell();
onAddressChange(load);
load();
