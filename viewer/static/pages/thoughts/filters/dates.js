// The date range. The address holds two instants, so the server's time zone plays no part.

import { byId, el, fill } from "../../../lib/dom.js";
import { edge, rangeName, startOf } from "../../../lib/filter_words.js";
import { dayOf } from "../../../lib/format.js";
import { menu } from "../menu.js";
import { filterBy } from "./params.js";

const instant = (date) => date.toISOString().replace(".000", "");
const daysAgo = (days) => dayOf(startOf(dayOf(Date.now()), -days));

/** Both days are included, and either may be empty. */
export function filterByDays(first, last) {
  if (first && last && first > last) [first, last] = [last, first];
  filterBy({ day: "", since: first && instant(startOf(first)), until: last && instant(startOf(last, 1)) });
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
  const name = rangeName();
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
