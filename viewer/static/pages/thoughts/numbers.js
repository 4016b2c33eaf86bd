// The line of numbers under the panes, and the links beside it.

import { api, el, fill } from "../../lib/dom.js";
import { bytes, count, percent, plural, seconds } from "../../lib/format.js";
import { filterParams } from "./address.js";

let latestRequest = 0;

function thinking({ median_thinking_tokens: tokens, median_thinking_chars: characters }) {
  if (tokens) return `median thinking ${count(Math.round(tokens))} tokens`;
  return characters > 0 && `median thinking ${count(Math.round(characters))} characters`;
}

function secondLooks({ turns, changed, tokens, seconds: time }) {
  const cost = `${count(tokens)} tokens and ${seconds(time)}`;
  return turns > 0 && `${plural(turns, "second look")} changed ${plural(changed, "answer")}, for ${cost}`;
}

export async function loadNumbers() {
  const [request, filter] = [++latestRequest, filterParams()];
  document.getElementById("export").href = `/api/export?${filter}`;
  document.getElementById("report").href = `/report?${filter}`;
  const numbers = await api(`/api/numbers?${filter}`);
  if (request !== latestRequest) return;
  const plain = (text) => text && el("span", {}, text);
  const cutOff = numbers.cut_off_share != null && `${percent(numbers.cut_off_share)} cut off`;
  fill(
    document.getElementById("numbers"),
    plain(plural(numbers.turns, "turn")),
    plain(thinking(numbers)),
    plain(numbers.median_duration_s != null && `median turn ${seconds(numbers.median_duration_s)}`),
    plain(numbers.tool_share != null && `${percent(numbers.tool_share)} used tools`),
    plain(secondLooks(numbers.second_looks)),
    plain(`${bytes(numbers.disk_bytes)} on disk`),
    numbers.cut_off_advice ? el("span", { class: "amber" }, `${cutOff}. ${numbers.cut_off_advice}`) : plain(cutOff),
  );
}
