// What a reader can do to a turn: mark it or copy it.

import { el } from "../../lib/dom.js";
import { percent } from "../../lib/format.js";
import { api, write } from "../../lib/requests.js";
import { say } from "../../lib/shell.js";
import { updateRow } from "./list.js";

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

addEventListener("beforeunload", (event) => {
  // The browser asks before leaving only if a note has failed to save.
  if ([...unsavedNotes.values()].some(({ state }) => state.textContent)) event.preventDefault();
});
addEventListener("pagehide", () =>
  unsavedNotes.forEach(({ turn, text }) => api(turnPath(turn), "PATCH", { note: text })),
);
