// The line of numbers under the panes, and the links beside it.

import { filters } from "../../lib/address.js";
import { byId, el, fill } from "../../lib/dom.js";
import { bytes, count, percent, plural, seconds } from "../../lib/format.js";
import { Newest } from "../../lib/newest.js";
import { api } from "../../lib/requests.js";

const newest = new Newest();

function thinking({ median_thinking_tokens: tokens, median_thinking_chars: characters }) {
  if (tokens) return `median thinking ${count(Math.round(tokens))} tokens`;
  return characters > 0 && `median thinking ${count(Math.round(characters))} characters`;
}

function askedAgain({ turns, changed, tokens, seconds: time }) {
  const cost = `${count(tokens)} tokens and ${seconds(time)}`;
  return turns > 0 && `assist asked again in ${plural(turns, "turn")} and changed ${plural(changed, "answer")}, for ${cost}`;
}

export function loadNumbers() {
  const filter = filters();
  byId("usage").setAttribute("href", `/usage/?${filter}`);
  byId("replay").setAttribute("href", `/compare/?${filter}`);
  byId("export").setAttribute("href", `/api/export?${filter}`);
  byId("report").setAttribute("href", `/report?${filter}`);
  return newest.show(api(`/api/numbers?${filter}`), draw);
}

function draw(numbers) {
  const plain = (text) => text && el("span", {}, text);
  const cutOff = numbers.cut_off_share != null && `${percent(numbers.cut_off_share)} cut off`;
  fill(
    byId("numbers"),
    plain(plural(numbers.turns, "turn")),
    plain(thinking(numbers)),
    plain(numbers.median_duration_s != null && `median turn ${seconds(numbers.median_duration_s)}`),
    plain(numbers.tool_share != null && `${percent(numbers.tool_share)} used tools`),
    plain(askedAgain(numbers.second_looks)),
    plain(`${bytes(numbers.disk_bytes)} on disk`),
    numbers.cut_off_advice ? el("span", { class: "amber" }, `${cutOff}. ${numbers.cut_off_advice}`) : plain(cutOff),
  );
}
