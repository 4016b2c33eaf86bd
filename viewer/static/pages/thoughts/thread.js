// A conversation, read from its start. An agent's opens with the summary of all its turns.

import { go, linkTo } from "../../lib/address.js";
import { el, fill } from "../../lib/dom.js";
import { dayAndTime, plural } from "../../lib/format.js";
import { api } from "../../lib/requests.js";
import { flagTags, riskWords, stateTags } from "../../lib/tags.js";
import { removeThread } from "./deleting.js";
import { roundBody } from "./turn/rounds.js";
import { showStep, stepFilter, stepRows } from "./turn/steps.js";
import { findingList, summarySections } from "./turn/summary.js";
import { leaveTurn, newestPane, showFailure } from "./turn/turn.js";

const PAGE = 20;
const LONG_TASK = 700;

const task = (text) =>
  el("p", { class: "verbatim question", dir: "auto" }, text.length > LONG_TASK ? `${text.slice(0, LONG_TASK)}…` : text || "(no text)");

async function exchange(summary) {
  const id = encodeURIComponent(summary.id);
  const [turn, rendered] = await Promise.all([
    api(`/api/turns/${id}?tokens=false&context=false`),
    api(`/thoughts/turn/${id}/received`),
  ]);
  const answer = el("div", { class: "passage markdown", dir: "auto" });
  answer.innerHTML = rendered.html; // made by the server, with raw HTML and images off
  return el(
    "section",
    { class: "exchange" },
    el("p", { class: "verbatim question", dir: "auto" }, turn.user_text.trim()),
    turn.highlight && el("p", { class: "concluded", dir: "auto" }, turn.highlight),
    answer,
    turn.received.shortfall && el("p", { class: "amber" }, turn.received.shortfall),
    el(
      "small",
      { class: "row" },
      el("a", linkTo({ turn: turn.id, thread: "" }), dayAndTime(turn.started_at)),
      riskWords(turn),
      flagTags(turn.flags, turn.risk_level),
      stateTags(turn),
    ),
  );
}

const listTurns = (conversation, cursor) =>
  api(`/api/turns?${new URLSearchParams({ conversation, cursor, order: "oldest", limit: String(PAGE) })}`);

async function page(conversation, { turns, next }) {
  const onclick = async ({ target }) =>
    target.replaceWith(...(await page(conversation, await listTurns(conversation, next))));
  return [...(await Promise.all(turns.map(exchange))), ...(next ? [el("button", { onclick }, "Later turns")] : [])];
}

/** The turn itself is fetched when the first of its steps is unfolded. */
function agentsTurn(summary, outline) {
  let loading;
  const body = (number) => {
    const node = el("div", { class: "contents" });
    loading ??= api(`/api/turns/${encodeURIComponent(outline.id)}?tokens=false&context=false`);
    loading.then(
      (turn) => fill(node, roundBody({ turn, terms: [], followFact: () => go({ turn: turn.id, thread: "" }) }, number)),
      ({ message }) => {
        loading = null;
        fill(node, el("p", { class: "failed" }, message));
      },
    );
    return node;
  };
  return el(
    "section",
    { class: "exchange" },
    summary.turns.length > 1 && task(outline.task),
    el("div", {}, stepRows(summary, outline, body)),
    outline.closing && el("p", { class: "verbatim", dir: "auto" }, outline.closing),
    outline.shortfall && el("p", { class: "amber" }, outline.shortfall),
    el("small", {}, el("a", linkTo({ turn: outline.id, thread: "" }), dayAndTime(outline.started_at))),
  );
}

function agentsWork(summary) {
  const list = el("section", { class: "steps" });
  const title = `${plural(summary.steps.length, "step")} in ${plural(summary.turns.length, "turn")}`;
  fill(
    list,
    el("div", { class: "title" }, el("h2", { class: "eyebrow" }, title), stepFilter(summary, list)),
    summary.turns.map((outline) => agentsTurn(summary, outline)),
  );
  const findings = findingList(summary, (turn) => go({ turn, thread: "" }));
  return [
    el("section", {}, el("h2", { class: "eyebrow" }, "Task"), task(summary.task)),
    summarySections(summary, findings, (number) => showStep(list, number)),
    list,
  ];
}

async function content(conversation) {
  const first = await listTurns(conversation, "");
  const mayHaveSteps = first.turns.some((turn) => turn.kind === "agent" || turn.call_count > 0);
  const summary = mayHaveSteps && (await api(`/api/conversations/${encodeURIComponent(conversation)}`));
  return summary?.is_agent ? agentsWork(summary) : page(conversation, first);
}

export const loadThread = (conversation) =>
  newestPane.show(content(conversation), (exchanges) => draw(conversation, exchanges), showFailure);

function draw(conversation, exchanges) {
  if (!exchanges.length) return showFailure({ message: "This conversation has no turns to show." });
  const links = el(
    "div",
    { class: "row" },
    el("a", { class: "button", ...linkTo({ thread: "" }) }, "← Back"),
    el("a", { class: "button", ...linkTo({ conversation, pages: "" }) }, "List only these turns"),
    el("button", { class: "danger", onclick: () => removeThread(conversation) }, "Delete"),
  );
  leaveTurn(
    el("div", { class: "sheet" }, el("header", {}, el("h2", { class: "eyebrow" }, "Conversation"), links), exchanges),
  );
}
