// What a reader can do to a turn: mark it, copy it or delete it.

import { go } from "../../lib/address.js";
import { ask, el } from "../../lib/dom.js";
import { percent, plural } from "../../lib/format.js";
import { api, write } from "../../lib/requests.js";
import { say } from "../../lib/shell.js";
import { dropRows, neighbour, updateRow } from "./list.js";

const NOTE_PAUSE_MS = 500;
/** By turn id. A note stays here until the server has it. */
export const unsavedNotes = new Map();

export const turnPath = ({ id }) => `/api/turns/${encodeURIComponent(id)}`;

export async function mark(turn, fields, path = "") {
  const summary = await write(turnPath(turn) + path, fields);
  if ("dismissed" in fields) turn.flags = summary.flags;
  updateRow(summary);
}

async function saveNote(draft) {
  const { turn, text, state } = draft;
  draft.isSent = true;
  try {
    await mark(turn, { note: text });
  } catch (error) {
    draft.isSent = false;
    state.textContent = "Not saved yet";
    if (error.status === 404) unsavedNotes.delete(turn.id);
    throw error;
  }
  if (unsavedNotes.get(turn.id) !== draft) return;
  unsavedNotes.delete(turn.id);
  state.textContent = "Saved";
}

export const saveNotes = () => Promise.all([...unsavedNotes.values()].filter(({ isSent }) => !isSent).map(saveNote));

export function noteBox(turn) {
  const state = el("small", { class: "quiet", role: "status" });
  let timer;
  const oninput = ({ target }) => {
    [turn.note, state.textContent] = [target.value, ""];
    unsavedNotes.set(turn.id, { turn, text: target.value, state });
    clearTimeout(timer);
    timer = setTimeout(saveNotes, NOTE_PAUSE_MS);
  };
  const box = el(
    "textarea",
    { id: "note", rows: 2, maxlength: 20_000, dir: "auto", oninput, onblur: saveNotes },
    turn.note,
  );
  return el(
    "section",
    {},
    el("div", { class: "title" }, el("label", { class: "eyebrow", for: "note" }, "Your note"), state),
    box,
  );
}

export async function copy(text) {
  if (!navigator.clipboard) throw new Error("Copying needs a loopback address or HTTPS.");
  await navigator.clipboard.writeText(text);
  say("Copied.");
}

export function asText(turn) {
  const sure = turn.confidence != null && `${percent(turn.confidence)} sure`;
  const round = ({ outcome, reasoning, answer, tool_calls: calls, error }, number) => [
    `--- Round ${number + 1} of ${turn.rounds.length}, then ${outcome} ---`,
    reasoning.trim() && `Thinking:\n${reasoning.trim()}`,
    answer.trim() && `Answer:\n${answer.trim()}`,
    calls.map((call) => `Call: ${call.name}(${call.arguments})${call.error ? ` -> ${call.error}` : ""}`),
    error && `Error: ${error}`,
  ];
  const flag = (each) =>
    `- ${each.label || each.code} (${each.dismissed ? "dismissed" : each.severity}): ${each.detail}`;
  const parts = [
    [turn.started_at, turn.agent, turn.model, turn.status, sure].filter(Boolean).join(" · "),
    `Asked:\n${turn.user_text}`,
    turn.rounds.map(round),
    turn.flags.length > 0 && `Flags:\n${turn.flags.map(flag).join("\n")}`,
    turn.note && `Note:\n${turn.note}`,
  ];
  return `${parts.flat(Infinity).filter(Boolean).join("\n\n")}\n`;
}

const outcome = ({ deleted, kept }) =>
  `Deleted ${plural(deleted, "turn")}.${kept ? ` Kept ${plural(kept, "turn")} for a star.` : ""}`;

const REMAINS = "Its text may remain in the stored context of later turns in the same conversation.";

async function deleteConversation(conversation) {
  say(outcome(await api(`/api/conversations/${encodeURIComponent(conversation)}`, "DELETE")));
  await dropRows((turn) => turn.conversation === conversation);
  go({ turn: "", thread: "" }, { replace: true });
}

export async function removeThread(conversation) {
  const warning = el("p", {}, "This deletes every turn of it that is not starred. It cannot be undone.");
  if (await ask("Delete this conversation?", warning, { conversation: "Delete the conversation" }))
    await deleteConversation(conversation);
}

export async function remove(turn) {
  const warning = `${REMAINS} Deleting the conversation removes those too, except for starred turns.`;
  const choice = await ask("Delete this turn?", el("p", {}, warning), {
    conversation: "Delete the conversation",
    turn: "Delete the turn",
  });
  if (choice === "conversation") await deleteConversation(turn.conversation);
  if (choice !== "turn") return;
  const next = neighbour(1) ?? neighbour(-1);
  const result = await api(turnPath(turn), "DELETE");
  const later = result.later_turns ? ` ${plural(result.later_turns, "later turn")} may still hold its text.` : "";
  say(outcome(result) + later);
  await dropRows(({ id, parent_id: parent }) => id === turn.id || parent === turn.id);
  go({ turn: next?.id }, { replace: true });
}

export async function clearAll() {
  const warning = "This deletes every turn that is not starred, whatever the filter. It cannot be undone.";
  if (!(await ask("Clear the log?", el("p", {}, warning), { clear: "Delete all but starred" }))) return;
  say(outcome(await api("/api/clear", "POST")));
  await dropRows(() => true);
  go({ turn: "", thread: "", pages: "" }, { replace: true });
}

addEventListener("beforeunload", (event) => {
  // The browser asks before leaving only if a note has failed to save.
  if ([...unsavedNotes.values()].some(({ state }) => state.textContent)) event.preventDefault();
});
addEventListener("pagehide", () =>
  unsavedNotes.forEach(({ turn, text }) => api(turnPath(turn), "PATCH", { note: text })),
);
