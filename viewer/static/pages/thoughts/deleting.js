// Deleting a turn, a conversation or the whole log.

import { go } from "../../lib/address.js";
import { ask, el } from "../../lib/dom.js";
import { plural } from "../../lib/format.js";
import { api } from "../../lib/requests.js";
import { say } from "../../lib/shell.js";
import { turnPath } from "./actions.js";
import { dropRows, neighbour, twoPanes } from "./list/list.js";

const outcome = ({ deleted, kept }) =>
  `Deleted ${plural(deleted, "turn")}.${kept ? ` Kept ${plural(kept, "turn")} for a star.` : ""}`;

const REMAINS = "Its text may remain in the stored context of later turns in the same conversation.";

/** What goes with a conversation, for a dialog. */
async function whatGoes(conversation) {
  const counts = await api(`/api/deletion?conversation=${encodeURIComponent(conversation)}`);
  const lines = [
    counts.turns && plural(counts.turns, "turn"),
    counts.attempts && `${plural(counts.attempts, "other attempt")} at its first question`,
    counts.background && `${plural(counts.background, "background request")} quoting it, such as for a title`,
    counts.jobs && `${plural(counts.jobs, "lab job")} on it`,
    "any reply in it that is still under way",
  ];
  const spared = counts.kept ? `${plural(counts.kept, "turn")} will stay for a star, with all that was said before. ` : "";
  return [
    el("p", {}, "Deleting the conversation removes:"),
    el(
      "ul",
      {},
      lines.filter(Boolean).map((line) => el("li", {}, line)),
    ),
    el("p", {}, `${spared}It cannot be undone.`),
  ];
}

async function deleteConversation(conversation) {
  say(outcome(await api(`/api/conversations/${encodeURIComponent(conversation)}`, "DELETE")));
  await dropRows(() => true);
  go({ turn: "", thread: "" }, { replace: true });
}

export async function removeThread(conversation) {
  const warning = await whatGoes(conversation);
  if (await ask("Delete this conversation?", warning, { conversation: "Delete the conversation" }))
    await deleteConversation(conversation);
}

export async function remove(turn) {
  const warning = [el("p", {}, REMAINS), ...(await whatGoes(turn.conversation))];
  const choice = await ask("Delete this turn?", warning, {
    conversation: "Delete the conversation",
    turn: "Delete the turn",
  });
  if (choice === "conversation") await deleteConversation(turn.conversation);
  if (choice !== "turn") return;
  // With one pane, the next turn would look as if nothing had happened, so the list comes back.
  const next = twoPanes.matches ? (neighbour(1) ?? neighbour(-1)) : null;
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
