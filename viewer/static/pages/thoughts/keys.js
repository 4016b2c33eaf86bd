// The keyboard.

import { go, param } from "../../lib/address.js";
import { ask, byId, el } from "../../lib/dom.js";
import { filterBy } from "./filters/params.js";
import { focusSearch } from "./filters/search.js";
import { moveSelection, turnPage, unfoldSelected } from "./list/list.js";
import { hideToken, pickRunnerUp } from "./turn/runners_up.js";
import { focusNote, openTurn, toggleStar } from "./turn/turn.js";

/** @type {[string[], string][]} */
const HELP = [
  [["j", "↓"], "Next turn"],
  [["k", "↑"], "Previous turn"],
  [["[", "]"], "Previous or next page"],
  [["Enter"], "Into the turn, where the arrows scroll"],
  [["←", "→"], "Token by token in a focused text; with Shift, only the unsure ones"],
  [["1", "5"], "Pick a runner-up of the token shown; Enter branches from it"],
  [["m"], "List more turns of this conversation"],
  [["c"], "Read the conversation as a chat, or go back"],
  [["s"], "Star"],
  [["n"], "Write a note"],
  [["/"], "Search"],
  [["Esc"], "Leave a box, or clear the search"],
  [["?"], "These keys"],
];
const pane = byId("turn");

export function showHelp() {
  const entry = ([keys, meaning]) => [
    el(
      "dt",
      { class: "row" },
      keys.map((key) => el("kbd", {}, key)),
    ),
    el("dd", {}, meaning),
  ];
  return ask("Keys", el("dl", { class: "keys" }, HELP.map(entry)));
}

const toggleChat = () => go({ thread: param("thread") ? "" : openTurn()?.conversation });

const ACTIONS = {
  j: () => moveSelection(1),
  k: () => moveSelection(-1),
  ArrowDown: () => moveSelection(1),
  ArrowUp: () => moveSelection(-1),
  "]": () => turnPage(1),
  "[": () => turnPage(-1),
  m: unfoldSelected,
  c: toggleChat,
  s: toggleStar,
  n: focusNote,
  "/": focusSearch,
  "?": showHelp,
};

function escape(target) {
  const wasBranching = Boolean(document.querySelector("#runners-up.pinned"));
  hideToken();
  if (wasBranching) return;
  if (target.id === "search") target.value = "";
  target.blur();
  if (pane.contains(target)) return;
  if (param("thread") && target.id !== "search") go({ thread: "" });
  else if (param("q")) filterBy({ q: "" });
}

addEventListener("keydown", (event) => {
  const { key, target } = event;
  // Some layouts type brackets with AltGr or Option, so only arrows give way to Alt.
  const isArrow = key.startsWith("Arrow");
  if (
    !(target instanceof HTMLElement) ||
    event.metaKey ||
    (event.ctrlKey && !event.altKey) ||
    (event.altKey && isArrow) ||
    event.isComposing ||
    target.closest("dialog")
  )
    return;
  if (key === "Escape") escape(target);
  else if (/^[1-5]$/.test(key) && !target.matches('input:not([type="radio"]), textarea')) pickRunnerUp(key);
  else if (key === "Enter" && target.id === "search") target.blur();
  else if (target.matches("input, textarea, select:not(#order)") || (isArrow && target.closest("#turn, #order")))
    return;
  else if (key === "Enter" && target.matches("body, .item[aria-current]")) pane.focus();
  else if (key in ACTIONS) ACTIONS[key]();
  else return;
  event.preventDefault();
});
