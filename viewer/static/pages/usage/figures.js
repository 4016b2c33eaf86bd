// The bar that splits a time, and the table of days, models or agents.

import { linkTo } from "../../lib/address.js";
import { el } from "../../lib/dom.js";
import { count, dayName, percent } from "../../lib/format.js";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const known = (value, format) => (value == null ? "–" : format(value));

/** As the server words it in the summary. */
export function duration(time) {
  if (time < 120) return `${time.toFixed(time > 0 && time < 0.1 ? 2 : Number(time < 10))} s`;
  return time < 7200 ? `${Math.round(time / 60)} min` : `${(time / 3600).toFixed(1)} h`;
}

/** `full` is the time that would fill the whole width. */
export function bar(figures, parts, full) {
  const spent = parts.filter(({ name }) => figures[name] > 0);
  const words = ({ name, label }) => `${label}: ${duration(figures[name])}`;
  const piece = (part) => {
    const node = el("i", { "data-time": part.name, title: words(part) });
    node.style.width = `${(100 * figures[part.name]) / full}%`;
    return node;
  };
  return el("div", { class: "bar", role: "img", "aria-label": spent.map(words).join(", ") || "No timings" }, spent.map(piece));
}

/** @type {[string, (group: any) => string][]} */
const COLUMNS = [
  ["Time", (group) => duration(group.total_s)],
  ["Avoidable", (group) => (group.avoidable_s ? duration(group.avoidable_s) : "–")],
  ["Requests", (group) => count(group.requests)],
  ["Tokens in", (group) => compact(group.prompt_tokens)],
  ["Cached", (group) => known(group.cache_hit_rate, percent)],
  ["Tokens out", (group) => compact(group.completion_tokens)],
  ["Read, tok/s", (group) => known(group.prompt_tokens_per_s, compact)],
  ["Wrote, tok/s", (group) => known(group.completion_tokens_per_s, compact)],
];

export function groupTable(usage) {
  const { by, groups, parts } = usage;
  const longest = Math.max(...groups.map((group) => group.total_s));
  const name = ({ key }) => (key ? el("a", linkTo({ [by]: key }), by === "day" ? dayName(key) : key) : "Unknown");
  const row = (group, ...head) =>
    el("tr", {}, el("th", { scope: "row" }, head), COLUMNS.map(([label, cell]) => el("td", { "data-label": label }, cell(group))));
  const heads = [{ day: "Day", model: "Model", agent: "Agent" }[by], ...COLUMNS.map(([head]) => head)];
  return el(
    "table",
    {},
    el("thead", {}, el("tr", {}, heads.map((head) => el("th", { scope: "col" }, head)))),
    el("tbody", {}, groups.map((group) => row(group, name(group), bar(group, parts, longest)))),
    groups.length > 1 && el("tfoot", {}, row(usage, "All")),
  );
}
