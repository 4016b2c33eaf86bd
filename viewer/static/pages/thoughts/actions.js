// What a reader can do to a turn: mark it or copy it.

import { ask, el } from "../../lib/dom.js";
import { api, write } from "../../lib/requests.js";
import { say } from "../../lib/shell.js";
import { updateRow } from "./list/list.js";

const NOTE_PAUSE_MS = 500;
/** By turn id. A note stays here until the server has it. */
export const unsavedNotes = new Map();

export const turnPath = ({ id }) => `/api/turns/${encodeURIComponent(id)}`;

export async function mark(turn, fields, path = "") {
  const summary = await write(turnPath(turn) + path, fields);
  if ("dismissed" in fields) turn.flags = summary.flags;
  updateRow(summary);
  return summary;
}

/** If the note was changed elsewhere since `draft.old`, the server answers with both texts. */
async function saveNote(draft) {
  const sent = draft.text;
  draft.isSent = true;
  let saved;
  try {
    saved = (await mark(draft.turn, { note: sent, old_note: draft.old })).note;
  } catch (error) {
    draft.state.textContent = "Not saved yet";
    if (error.status === 404) unsavedNotes.delete(draft.turn.id);
    throw error;
  } finally {
    draft.isSent = false;
  }
  draft.old = sent;
  if (saved !== sent && draft.text.startsWith(sent)) {
    draft.box.value = draft.turn.note = draft.text = saved + draft.text.slice(sent.length);
    Object.assign(draft, { old: saved, isMerged: true });
    say("This note was also changed elsewhere. Both texts are kept.");
  }
  if (draft.text !== draft.old) return saveNote(draft);
  unsavedNotes.delete(draft.turn.id);
  draft.state.textContent = draft.isMerged ? "Saved, with what was written elsewhere" : "Saved";
}

export const saveNotes = () => Promise.all([...unsavedNotes.values()].filter(({ isSent }) => !isSent).map(saveNote));

export function noteBox(turn) {
  const state = el("small", { class: "quiet", role: "status" });
  let timer;
  const oninput = ({ target }) => {
    const draft = unsavedNotes.get(turn.id) ?? { turn, state, box, old: turn.note };
    unsavedNotes.set(turn.id, draft);
    turn.note = draft.text = target.value;
    state.textContent = "";
    clearTimeout(timer);
    timer = setTimeout(saveNotes, NOTE_PAUSE_MS);
  };
  const box = el(
    "textarea",
    { id: "note", rows: 2, maxlength: 20_000, dir: "auto", oninput, onblur: saveNotes },
    turn.note,
  );
  const waiting = unsavedNotes.get(turn.id);
  if (waiting) {
    state.textContent = waiting.state.textContent;
    Object.assign(waiting, { turn, state, box });
  }
  return el(
    "section",
    {},
    el("div", { class: "title" }, el("label", { class: "eyebrow", for: "note" }, "Your note"), state),
    box,
  );
}

function offerToCopy(text) {
  const box = el("textarea", { class: "to-copy", rows: 10, readonly: true, "aria-label": "The text" }, text);
  ask("Copy it from here", [el("p", {}, "The browser does not let this page copy by itself."), box]);
  box.focus();
  box.select();
}

export async function copy(text) {
  // Browsers allow it only on a loopback address or over HTTPS, so seldom on a phone.
  if (!navigator.clipboard) return offerToCopy(text);
  await navigator.clipboard.writeText(text);
  say("Copied.");
}

export function asText(turn) {
  const got = turn.received;
  const round = ({ outcome, reasoning, answer, tool_calls: calls, call_remarks: remarks, error }, number) => [
    `--- Round ${number + 1} of ${turn.rounds.length}, then ${outcome} ---`,
    reasoning.trim() && `Thinking:\n${reasoning.trim()}`,
    answer.trim() && `Answer:\n${answer.trim()}`,
    calls.map((call, index) =>
      [`Call: ${call.name}(${call.arguments})`, call.error && `-> ${call.error}`, remarks[index] && `[${remarks[index]}]`]
        .filter(Boolean)
        .join(" "),
    ),
    error && `Error: ${error}`,
  ];
  const flag = (each) =>
    `- ${each.label || each.code} (${each.dismissed ? "dismissed" : each.severity}): ${each.detail}`;
  const parts = [
    [turn.started_at, turn.agent, turn.model, turn.status, turn.risk_words].filter(Boolean).join(" · "),
    `Asked:\n${turn.user_text}`,
    turn.rounds.map(round),
    got.is_other && ["--- What the client got ---", got.text.trim(), got.shortfall && `(${got.shortfall})`],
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
  unsavedNotes.forEach(({ turn, text, old }) => api(turnPath(turn), "PATCH", { note: text, old_note: old })),
);
