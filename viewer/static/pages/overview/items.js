// The things that deserve attention, and which of them this browser has put away.

import { el, withCode } from "../../lib/dom.js";
import { dayAndTime, plural } from "../../lib/format.js";

const TOPICS = { setup: "Set-up", agent: "Agent", time: "Time", answer: "Answer", replay: "Replay" };
const KEPT_AS = "thinktap.done";
const MOST_KEPT = 100;

export const address = (page, params) => `${page}?${new URLSearchParams(Object.entries(params).filter(([, value]) => value))}`;

/** Each is a cause together with its latest turn, so a cause comes back when it happens again. */
const marks = () => localStorage.getItem(KEPT_AS)?.split("\n") ?? [];
const markOf = (item) => `${item.topic} ${item.at}`;
export const isDone = (item) => marks().includes(markOf(item));
export const markDone = (item) => localStorage.setItem(KEPT_AS, [...marks(), markOf(item)].slice(-MOST_KEPT).join("\n"));
export const forgetDone = () => localStorage.removeItem(KEPT_AS);

function place(item, since) {
  if (item.topic === "replay") return address("/compare/", { job: item.key });
  if (item.topic === "time") return address("/usage/", { ...item.filter, since });
  return item.turn_id ? address("/thoughts/", { turn: item.turn_id }) : "/settings/";
}

export function itemRow(item, since, onDone) {
  const times = item.turns > 1 && (item.topic !== "answer"
    ? el("a", { href: address("/thoughts/", { ...item.filter, since }) }, plural(item.turns, "turn"))
    : el("span", {}, `Asked ${item.turns} times`));
  const done = { class: "link", "data-key": `done ${item.key}`, title: "Hide this until it happens again", onclick: () => onDone(item) };
  return el(
    "li",
    { class: `item ${item.topic}` },
    el("span", { class: "topic" }, TOPICS[item.topic]),
    el(
      "div",
      {},
      el("a", { class: "sentence", "data-key": item.key, href: place(item, since) }, item.text),
      item.line && el("pre", {}, item.line),
      item.detail && el("p", {}, withCode(item.detail)),
      item.at && el("div", { class: "when" }, el("span", {}, dayAndTime(item.at)), times, el("button", done, "Hide")),
    ),
  );
}
