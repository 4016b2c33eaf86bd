// What waits for a decision, and the tainted turns that nobody has ruled on.

import { byId, el, fill, find } from "../../lib/dom.js";
import { clock } from "../../lib/format.js";
import { api, poll } from "../../lib/requests.js";
import { loadApprovals, mountShell } from "../../lib/shell.js";
import { deliberate, isAiming, steadily } from "./steady.js";
import { loadTainted } from "./tainted.js";

const POLL_MS = 1000;
// A card that has ended keeps its place for this long, so that the next one does not take a click that was meant for it.
const LINGER_MS = 4000;
const [waiting, trouble] = ["waiting", "trouble"].map(byId);
const decisions = find("fieldset", "#decisions");
const nothing = el("p", { class: "quiet" }, "No client is waiting for a decision.");
const cards = new Map();

const longText = (text, more = "") => el("p", { class: `verbatim scrolls ${more}`, dir: "auto", tabindex: 0 }, text.trim());

function setEnded(shown, fate, isEnded = true) {
  shown.endedAt = isEnded ? performance.now() : null;
  shown.node.classList.toggle("ended", isEnded);
  for (const button of shown.node.querySelectorAll("button")) button.disabled = isEnded;
  fill(find("span", ".fate", shown.node), fate);
}

const deadline = (approval) => `It is refused at ${clock(approval.expires_at)} unless you decide.`;

async function decide(approval, choice) {
  const shown = cards.get(approval.id);
  const show = (fate, isEnded = true) => steadily(() => setEnded(shown, fate, isEnded));
  show("Sending your decision…");
  try {
    await api(`/api/approvals/${approval.id}`, "POST", { choice });
    show(choice === "reject" ? "You rejected it." : "You approved it.");
  } catch (error) {
    if (error.status === 404) show("Too late: it was no longer waiting.");
    else show(deadline(approval), false);
    throw error;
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
    el("button", { onclick: deliberate(() => decide(approval, id)) }, `Approve ${title.toLowerCase()}`),
  );
}

function card(approval) {
  const { kind, agent, question, reason, options } = approval;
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
        { class: "danger", onclick: deliberate(() => decide(approval, "reject")) },
        options.length > 1 ? "Reject both" : "Reject",
      ),
      el("span", { class: "fate quiet" }, deadline(approval)),
    ),
  );
}

function drawCards(approvals) {
  for (const [id, shown] of cards) {
    if (approvals.some((approval) => approval.id === id)) continue;
    if (shown.endedAt === null) setEnded(shown, "It is no longer waiting.");
    else if (performance.now() - shown.endedAt > LINGER_MS && !isAiming()) {
      shown.node.remove();
      cards.delete(id);
    }
  }
  for (const approval of approvals.filter(({ id }) => !cards.has(id))) {
    cards.set(approval.id, { node: waiting.appendChild(card(approval)), endedAt: null });
  }
  if (cards.size) nothing.remove();
  else if (!nothing.isConnected) waiting.append(nothing);
}

document.addEventListener("approvals", ({ detail: { approvals, stopping, failure } }) =>
  steadily(() => {
    const why = stopping ? "thinktap is stopping, and has refused whatever was waiting." : failure;
    const words = why ? `${why} Nothing can be decided until it is back.` : "";
    if (trouble.textContent !== words) trouble.textContent = words;
    decisions.disabled = Boolean(why);
    if (failure) nothing.remove();
    else drawCards(approvals);
  }),
);
mountShell({ approvalsEveryMs: POLL_MS });
loadTainted();
poll(loadTainted, () => POLL_MS);
