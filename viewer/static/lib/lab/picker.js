// Choosing a run: recent turns and the lab's own, with a search.

import { ask, el, fill, find } from "../dom.js";
import { dayAndTime } from "../format.js";
import { Newest } from "../newest.js";
import { api } from "../requests.js";
import { originWords, unfinishedTag } from "./words.js";

/** @type {[string, string[]][]} */
const GROUPS = [
  ["Recent turns", [""]],
  ["Lab runs", ["generate", "branch", "live"]],
];
const SHOWN = 20;

function item(turn, choose) {
  const facts = [dayAndTime(turn.started_at), turn.origin !== "client" && originWords(turn.origin), turn.model];
  return el(
    "button",
    { class: "choice", type: "button", onclick: () => choose(turn.id) },
    el("span", { class: "clipped" }, unfinishedTag(turn.status), " ", turn.user_text.trim() || turn.label || "(no text)"),
    el("span", { class: "clipped quiet" }, turn.answer.trim() || "(no answer)"),
    el("small", { class: "clipped quiet" }, facts.filter(Boolean).join(" · ")),
  );
}

export function runList(choose) {
  const lists = el("div", { class: "choices" });
  const newest = new Newest();
  const search = el("input", { type: "search", placeholder: "Search", "aria-label": "Search the runs", oninput: load });

  function load() {
    const q = search.value;
    const group = async ([title, origins]) => {
      const pages = await Promise.all(origins.map((origin) => api(`/api/turns?${new URLSearchParams({ q, origin, limit: String(SHOWN) })}`)));
      const turns = pages.flatMap((page) => page.turns).sort((x, y) => Date.parse(y.started_at) - Date.parse(x.started_at));
      const items = turns.slice(0, SHOWN).map((turn) => item(turn, choose));
      return el("div", {}, el("h2", { class: "eyebrow" }, title), items.length ? items : el("p", { class: "quiet" }, q ? "None matches." : "None yet."));
    };
    return newest.show(Promise.all(GROUPS.map(group)), (groups) => fill(lists, groups));
  }

  load();
  return el("div", { class: "picker" }, search, lists);
}

/** Gives the id of the run chosen in a dialog, or "". */
export function chooseRun(title) {
  const list = runList((id) => list.closest("dialog")?.close(id));
  const answer = ask(title, list);
  find("input", "", list).focus();
  return answer;
}
