// A conversation, read from its start. An agent's opens with the summary of all its turns.

import { go, linkTo, param } from "../../lib/address.js";
import { byId, el, fill } from "../../lib/dom.js";
import { dayAndTime, plural } from "../../lib/format.js";
import { api } from "../../lib/requests.js";
import { flagTags, riskWords, stateTags } from "../../lib/tags.js";
import { removeThread } from "./deleting.js";
import { foldable, roundBody } from "./turn/rounds.js";
import { showStep, stepFilter, stepRows } from "./turn/steps.js";
import { findingList, summarySections } from "./turn/summary.js";
import { leaveTurn, newestPane, openTurn, progress, showFailure } from "./turn/turn.js";

const PAGE = 20;
const MOST_AT_ONCE = 200;
const LONG_TASK = 700;
const pane = byId("turn");
/** What is drawn. `exchanges` has each turn's element, so that a new turn leaves the others as they are. */
let open = { conversation: "", limit: PAGE, state: "", exchanges: new Map() };

const task = (text) =>
  el("p", { class: "verbatim question", dir: "auto" }, text.length > LONG_TASK ? `${text.slice(0, LONG_TASK)}…` : text || "(no text)");

function question(text) {
  const whole = () => el("p", { class: "verbatim", dir: "auto" }, text);
  return [task(text), text.length > LONG_TASK && foldable({ class: "whole" }, "The whole message", whole)];
}

const saidIn = ({ id }) => api(`/thoughts/turn/${encodeURIComponent(id)}/received`);

async function exchange(turn) {
  const { html, asked, thinking, shortfall } = await saidIn(turn);
  const answer = el("div", { class: "passage markdown", dir: "auto" });
  answer.innerHTML = html; // made by the server, with raw HTML and images off
  return el(
    "section",
    { class: "exchange", "data-turn": turn.id },
    question(asked),
    thinking && foldable({}, "Thinking", () => el("p", { class: "verbatim thinking", dir: "auto" }, thinking)),
    answer,
    shortfall && el("p", { class: "amber" }, shortfall),
    el(
      "small",
      { class: "row" },
      el("a", { title: "Open this turn", ...linkTo({ turn: turn.id, thread: "" }) }, dayAndTime(turn.started_at)),
      turn.risk_level !== "low" && riskWords(turn),
      flagTags(turn.flags, turn.risk_level),
      stateTags({ ...turn, received: { ...turn.received, shortfall } }),
    ),
  );
}

const listTurns = (conversation, order, limit, cursor = "") =>
  api(`/api/turns?${new URLSearchParams({ conversation, order, limit, cursor })}`);
const stateOf = (turn) => `${turn.id} ${progress(turn)}`;

async function chat(view, { turns, next }) {
  const known = async (turn) => {
    if (!view.exchanges.has(stateOf(turn))) view.exchanges.set(stateOf(turn), await exchange(turn));
    return view.exchanges.get(stateOf(turn));
  };
  const onclick = async ({ target }) => {
    target.disabled = true;
    const later = await listTurns(view.conversation, "oldest", PAGE, next).finally(() => (target.disabled = false));
    target.replaceWith(...(await chat(view, later)));
    view.limit += PAGE;
  };
  const more = next ? [el("button", { class: "later-turns", onclick }, "Later turns")] : [];
  return [...(await Promise.all(turns.map(known))), ...more];
}

/** The API gives a failure as it was stored, which may be a raw exception. */
async function withSteps({ id }) {
  const path = `/api/turns/${encodeURIComponent(id)}?tokens=false&context=false`;
  const [turn, { errors }] = await Promise.all([api(path), saidIn({ id })]);
  return { ...turn, rounds: turn.rounds.map((round, number) => ({ ...round, error: errors[number] })) };
}

/** The turn itself is fetched when the first of its steps is unfolded. */
function agentsTurn(summary, outline) {
  let loading;
  const body = (number) => {
    const node = el("div", { class: "contents" });
    loading ??= withSteps(outline);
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

async function newestState(conversation) {
  return (await listTurns(conversation, "newest", 1)).turns.map(stateOf).join();
}

async function content(view) {
  const { conversation } = view;
  const [state, first] = await Promise.all([newestState(conversation), listTurns(conversation, "oldest", view.limit)]);
  const mayHaveSteps = first.turns.some((turn) => turn.kind === "agent" || turn.call_count > 0);
  const summary = mayHaveSteps && (await api(`/api/conversations/${encodeURIComponent(conversation)}`));
  return { state, parts: summary?.is_agent ? agentsWork(summary) : await chat(view, first) };
}

/** It opens at the turn from which the reader came. */
export function loadThread(conversation) {
  const limit = Math.min(MOST_AT_ONCE, Math.max(PAGE, openTurn()?.place[0] ?? 0));
  open = { conversation, limit, state: "", exchanges: new Map() };
  const show = (loaded) => {
    draw(loaded);
    pane.querySelector(`.exchange ~ [data-turn="${CSS.escape(param("turn"))}"]`)?.scrollIntoView();
  };
  return newestPane.show(content(open), show, showFailure);
}

/** An agent's steps would all fold again, so they wait while one is being read. */
export async function refreshThread() {
  const [view, isNewest] = [open, newestPane.watch()];
  if (!view.state || pane.querySelector(".steps details[open]")) return;
  if ((await newestState(view.conversation)) === view.state) return;
  const loaded = await content(view);
  if (!isNewest() || view.conversation !== param("thread")) return;
  const top = pane.scrollTop;
  draw(loaded);
  pane.scrollTop = top;
}

function draw({ state, parts: exchanges }) {
  const { conversation } = Object.assign(open, { state });
  if (!exchanges.length) return showFailure({ message: "This conversation has no turns to show." });
  const links = el(
    "div",
    { class: "row buttons" },
    el("a", { class: "button", ...linkTo({ thread: "" }) }, "← Back"),
    el("a", { class: "button", ...linkTo({ conversation, pages: "", thread: "" }) }, "List only these turns"),
    el("button", { class: "danger", onclick: () => removeThread(conversation) }, "Delete…"),
  );
  leaveTurn(
    el("div", { class: "sheet chat" }, el("header", {}, el("h2", { class: "eyebrow" }, "Conversation"), links), exchanges),
  );
}
