// What waits for a decision, and the tainted turns that nobody has ruled on.

import { byId, el, fill, refill } from "../../lib/dom.js";
import { clock, dayAndTime } from "../../lib/format.js";
import { Newest } from "../../lib/newest.js";
import { api, poll, write } from "../../lib/requests.js";
import { loadApprovals, mountShell, say } from "../../lib/shell.js";

const MOST_TAINTED = 50;
const POLL_MS = 1000;
const [waiting, tainted] = ["waiting", "tainted"].map(byId);
const nothing = el("p", { class: "quiet" }, "No client is waiting for a decision.");
const cards = new Map();
const newest = new Newest();

const turnLink = (id, ...text) => el("a", { href: `/thoughts/?turn=${encodeURIComponent(id)}` }, text);
const longText = (text, more = "") => el("p", { class: `verbatim scrolls ${more}`, dir: "auto", tabindex: 0 }, text.trim());

async function decide({ id }, choice) {
  try {
    await api(`/api/approvals/${id}`, "POST", { choice });
    say(choice === "reject" ? "Rejected." : "Approved.");
  } finally {
    await loadApprovals();
  }
}

function option(approval, { id, title, reasoning, answer, calls }) {
  return el(
    "section",
    { class: "option", "aria-label": title },
    el("h3", { class: "eyebrow" }, title),
    reasoning?.trim() && longText(reasoning, "quiet"),
    reasoning?.trim() === "" && el("span", { class: "amber" }, "No reasoning"),
    answer?.trim() && longText(answer),
    calls.map((call) => el("pre", { class: "scrolls", tabindex: 0 }, `${call.name} ${call.arguments}`)),
    el("button", { onclick: () => decide(approval, id) }, `Approve ${title.toLowerCase()}`),
  );
}

function card(approval) {
  const { kind, agent, question, reason, options, expires_at: expiry } = approval;
  return el(
    "article",
    { class: "card" },
    el("h2", {}, kind === "tool" ? `A tool call for ${agent || "a client"}` : `A reply to ${agent || "a client"} is held`),
    el("p", { class: "quiet" }, reason),
    el("h3", { class: "eyebrow" }, "Asked"),
    longText(question || "(no text)"),
    el(
      "div",
      { class: "options" },
      options.map((each) => option(approval, each)),
    ),
    el(
      "div",
      { class: "row" },
      el(
        "button",
        { class: "danger", onclick: () => decide(approval, "reject") },
        options.length > 1 ? "Reject both" : "Reject",
      ),
      el("span", { class: "quiet" }, `It is refused at ${clock(expiry)} unless you decide.`),
    ),
  );
}

function taintedRow(turn) {
  const rule = (receipt) => async () => {
    await write(`/api/turns/${encodeURIComponent(turn.id)}`, { receipt });
    await loadTainted();
  };
  return el(
    "div",
    { class: "tainted" },
    turnLink(turn.id, `${dayAndTime(turn.started_at)} · ${turn.agent} · ${turn.user_text || "(no text)"}`),
    el("p", { class: "quiet", dir: "auto" }, turn.answer),
    el(
      "div",
      { class: "row" },
      el("button", { "data-key": `approve ${turn.id}`, onclick: rule("approved") }, "Approve"),
      el("button", { "data-key": `reject ${turn.id}`, class: "danger", onclick: rule("rejected") }, "Reject"),
    ),
  );
}

let drawn;
function drawTainted({ turns, next }) {
  const key = turns.map(({ id }) => id).join();
  if (key === drawn) return;
  drawn = key;
  if (!turns.length) return fill(tainted);
  refill(
    tainted,
    el(
      "section",
      { class: "card" },
      el("h2", {}, "Tainted turns"),
      el("p", { class: "quiet" }, "They came with no reasoning. An audit fails until you approve them."),
      turns.map(taintedRow),
      next && el("a", { href: "/thoughts/?receipt=tainted" }, "All of them"),
    ),
  );
}

const loadTainted = () => newest.show(api(`/api/turns?receipt=tainted&limit=${MOST_TAINTED}`), drawTainted);

// Cards stay where they are, so that a button never moves under the pointer because of a refresh.
document.addEventListener("approvals", ({ detail: approvals }) => {
  for (const [id, node] of cards) {
    if (approvals.some((approval) => approval.id === id)) continue;
    node.remove();
    cards.delete(id);
  }
  for (const approval of approvals.filter(({ id }) => !cards.has(id))) {
    cards.set(approval.id, waiting.appendChild(card(approval)));
  }
  if (cards.size) nothing.remove();
  else if (!nothing.isConnected) waiting.append(nothing);
});
mountShell({ approvalsEveryMs: POLL_MS });
loadTainted();
poll(loadTainted, () => POLL_MS);
