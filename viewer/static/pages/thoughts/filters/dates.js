// The date range. The address holds two instants, so the server's time zone plays no part.

import { param } from "../../../lib/address.js";
import { byId, el, fill } from "../../../lib/dom.js";
import { dayAndTime, dayName, dayOf } from "../../../lib/format.js";
import { menu } from "../menu.js";
import { filterBy } from "./params.js";

/** By the calendar, since a day on which the clocks change is not 24 hours long. */
function startOf(day, daysLater = 0) {
  const [year, month, date] = day.split("-").map(Number);
  return new Date(year, month - 1, date + daysLater);
}

const instant = (date) => date.toISOString().replace(".000", "");
const daysAgo = (days) => dayOf(startOf(dayOf(Date.now()), -days));

/** Both days are included, and either may be empty. */
export function filterByDays(first, last) {
  if (first && last && first > last) [first, last] = [last, first];
  filterBy({ day: "", since: first && instant(startOf(first)), until: last && instant(startOf(last, 1)) });
}

/** The day on which a range starts or ends, and its name. A link may also give a bare date, or a time of day. */
function edge(name) {
  const given = param(name) || param("day");
  const date = /^\d{4}-\d\d-\d\d$/.test(given) ? startOf(given) : new Date(given);
  if (Number.isNaN(date.getTime())) return { day: "", words: given };
  const day = dayOf(param(name) && name === "until" ? date.getTime() - 1 : date);
  return { day, words: date > startOf(dayOf(date)) ? dayAndTime(date) : dayName(day) };
}

function rangeName(from, to) {
  if (from && to) return from === to ? from : `${from} – ${to}`;
  return (from && `From ${from}`) || (to && `Up to ${to}`);
}

const dayBox = () => el("input", { type: "date", min: "1970-01-02", max: "8998-12-31" });
const preset = (text, first, last) =>
  el("button", { type: "button", onclick: () => filterByDays(daysAgo(first), daysAgo(last)) }, text);
const [from, to, label] = [dayBox(), dayBox(), el("summary", { class: "button chip" })];
const clear = el("button", { class: "chip", "aria-label": "Remove the dates", onclick: () => filterByDays("", "") }, "✕");
const form = el(
  "form",
  {},
  preset("Today", 0, 0),
  preset("Yesterday", 1, 1),
  preset("Last 7 days", 6, 0),
  preset("Last 30 days", 29, 0),
  el("label", {}, "From", from),
  el("label", {}, "To", to),
  el("button", { class: "apply" }, "Show these days"),
);
const picker = menu(label, form);

export function drawDates() {
  const [first, last] = [edge("since"), edge("until")];
  const name = rangeName(first.words, last.words);
  fill(label, name || "Any date");
  byId("dates").classList.toggle("chosen", Boolean(name));
  clear.hidden = !name;
  [from.value, to.value] = [first.day, last.day];
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  picker.open = false;
  label.focus();
  filterByDays(from.value, to.value);
});
fill(byId("dates"), picker, clear);
