// The address's filters in words, with dates in the browser's time zone.

import { filters, param } from "./address.js";
import { dayAndTime, dayName, dayOf } from "./format.js";

const NAMES = { q: "search", prompt_hash: "system prompt", parent_id: "made from", second_look: "assist" };
const CODES = ["flag", "warning", "status", "second_look"];
const NO_DATES = { since: "", until: "", day: "" };

/** By the calendar, since a day on which the clocks change is not 24 hours long. */
export function startOf(day, daysLater = 0) {
  const [year, month, date] = day.split("-").map(Number);
  return new Date(year, month - 1, date + daysLater);
}

/** The day on which a range starts or ends, and its name. A link may also give a bare date, or a time of day. */
export function edge(name) {
  const given = param(name) || param("day");
  const date = /^\d{4}-\d\d-\d\d$/.test(given) ? startOf(given) : new Date(given);
  if (Number.isNaN(date.getTime())) return { day: "", words: given };
  const day = dayOf(param(name) && name === "until" ? date.getTime() - 1 : date);
  return { day, words: date > startOf(dayOf(date)) ? dayAndTime(date) : dayName(day) };
}

export function rangeName() {
  const [from, to] = [edge("since").words, edge("until").words];
  if (from && to) return from === to ? from : `${from} – ${to}`;
  return (from && `From ${from}`) || (to && `Up to ${to}`);
}

function inWords(name, value) {
  if (value === "true" && name !== "q") return name;
  return `${NAMES[name] ?? name}: ${CODES.includes(name) ? value.replaceAll("_", " ") : value}`;
}

/** Each has its `text`, and the changes to the address that remove it. The dates are one. */
export function namedFilters({ dates = true } = {}) {
  const others = [...filters()].filter(([name]) => !(name in NO_DATES));
  const named = others.map(([name, value]) => ({ text: inWords(name, value), removal: { [name]: "" } }));
  return dates && rangeName() ? [...named, { text: rangeName(), removal: NO_DATES }] : named;
}
