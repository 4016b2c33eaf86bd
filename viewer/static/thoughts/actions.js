// What a reader can do to a turn: mark it, copy it or delete it.

import { api, ask, el } from "../dom.js";
import { percent, plural } from "../format.js";
import { say } from "../shell.js";
import { go } from "./address.js";
import { neighbour, updateRow } from "./list.js";

const NOTE_PAUSE_MS = 500;
let unsavedNote = null;

export const turnPath = ({ id }) => `/api/turns/${encodeURIComponent(id)}`;

export async function mark(turn, fields, path = "") {
  const summary = await api(turnPath(turn) + path, "PATCH", fields);
  Object.assign(turn, { starred: summary.starred, flags: summary.flags });
  updateRow(summary);
}

export async function saveNote() {
  const saving = unsavedNote;
  unsavedNote = null;
  await saving?.();
}

export function noteBox(turn) {
  const state = el("small", { class: "quiet", role: "status" });
  let timer;
  const save = async () => {
    state.textContent = "Not saved yet";
    await mark(turn, { note: turn.note });
    state.textContent = "Saved";
  };
  const oninput = ({ target }) => {
    [turn.note, unsavedNote, state.textContent] = [target.value, save, ""];
    clearTimeout(timer);
    timer = setTimeout(saveNote, NOTE_PAUSE_MS);
  };
  const box = el("textarea", { id: "note", rows: 2, maxlength: 20_000, dir: "auto", oninput, onblur: saveNote }, turn.note);
  return el("section", {}, el("div", { class: "title" }, el("label", { class: "eyebrow", for: "note" }, "Your note"), state), box);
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
  const flag = (each) => `- ${each.label || each.code} (${each.dismissed ? "dismissed" : each.severity}): ${each.detail}`;
  const parts = [
    [turn.started_at, turn.agent, turn.model, turn.status, sure].filter(Boolean).join(" · "),
    `Asked:\n${turn.user_text}`,
    turn.rounds.map(round),
    turn.flags.length > 0 && `Flags:\n${turn.flags.map(flag).join("\n")}`,
    turn.note && `Note:\n${turn.note}`,
  ];
  return `${parts.flat(Infinity).filter(Boolean).join("\n\n")}\n`;
}

const outcome = ({ deleted, kept }) => `Deleted ${plural(deleted, "turn")}.${kept ? ` Kept ${plural(kept, "turn")} for a star.` : ""}`;

export async function remove(turn) {
  const warning = "Its text may remain in the stored context of later turns in the same conversation. Deleting the conversation removes those too, except for starred turns.";
  const choice = await ask("Delete this turn?", el("p", {}, warning), { conversation: "Delete the conversation", turn: "Delete the turn" });
  if (!choice) return;
  const next = choice === "turn" ? (neighbour(1) ?? neighbour(-1)) : null;
  const result = await api(choice === "turn" ? turnPath(turn) : `/api/conversations/${encodeURIComponent(turn.conversation)}`, "DELETE");
  say(outcome(result) + (result.later_turns ? ` ${plural(result.later_turns, "later turn")} may still hold its text.` : ""));
  document.dispatchEvent(new CustomEvent("deleted"));
  go({ turn: next && next.id !== turn.id ? next.id : "" }, { replace: true });
}

export async function clearAll() {
  const warning = "This deletes every turn that is not starred, whatever the filter. It cannot be undone.";
  if (!(await ask("Clear the log?", el("p", {}, warning), { clear: "Delete all but starred" }))) return;
  say(outcome(await api("/api/clear", "POST")));
  document.dispatchEvent(new CustomEvent("deleted"));
  go({ turn: "", thread: "", pages: "" }, { replace: true });
}

addEventListener("pagehide", saveNote);
