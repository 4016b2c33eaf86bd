// Choosing a run: recent turns and the lab's own, with a search.

import { api, ask, el, fill } from "../../lib/dom.js";
import { clock, dayName, dayOf } from "../../lib/format.js";

const GROUPS = [
  ["Recent turns", [""]],
  ["Lab runs", ["generate", "branch", "live"]],
];
const SHOWN = 20;

function item(turn, choose) {
  const facts = [`${dayName(dayOf(turn.started_at))}, ${clock(turn.started_at)}`, turn.origin !== "client" && turn.origin, turn.model];
  return el(
    "button",
    { class: "choice", type: "button", onclick: () => choose(turn.id) },
    el("span", { class: "clipped" }, turn.user_text.trim() || turn.label || "(no text)"),
    el("span", { class: "clipped quiet" }, turn.answer.trim() || "(no answer)"),
    el("small", { class: "clipped quiet" }, facts.filter(Boolean).join(" · ")),
  );
}

export function runList(choose) {
  const lists = el("div", { class: "choices" });
  const search = el("input", { type: "search", placeholder: "Search", "aria-label": "Search the runs", oninput: load });

  async function load() {
    const q = search.value;
    const group = async ([title, origins]) => {
      const pages = await Promise.all(origins.map((origin) => api(`/api/turns?${new URLSearchParams({ q, origin, limit: SHOWN })}`)));
      const turns = pages.flatMap((page) => page.turns).sort((x, y) => new Date(y.started_at) - new Date(x.started_at));
      const items = turns.slice(0, SHOWN).map((turn) => item(turn, choose));
      return el("div", {}, el("h2", { class: "eyebrow" }, title), items.length ? items : el("p", { class: "quiet" }, q ? "None matches." : "None yet."));
    };
    const groups = await Promise.all(GROUPS.map(group));
    if (q === search.value) fill(lists, groups);
  }

  load();
  return el("div", { class: "picker" }, search, lists);
}

/** Gives the id of the run chosen in a dialog, or "". */
export function chooseRun(title) {
  const list = runList((id) => list.closest("dialog").close(id));
  const answer = ask(title, list);
  list.querySelector("input").focus();
  return answer;
}
