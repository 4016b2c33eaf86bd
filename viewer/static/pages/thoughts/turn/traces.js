// What a turn's thinking left unsaid, its receipt, and the turns that belong with it.

import { linkTo } from "../../../lib/address.js";
import { el, section } from "../../../lib/dom.js";
import { dayAndTime } from "../../../lib/format.js";
import { tag } from "../../../lib/tags.js";

export function unsaidSection({ turn, reveal }) {
  const item = (point) =>
    el(
      "li",
      {},
      el(
        "button",
        { class: "finding", title: "Show it in the thinking", onclick: () => reveal({ ...point, part: "thinking" }) },
        tag(point.kind),
        el("span", { dir: "auto" }, `“${point.text}”`),
      ),
    );
  return turn.unsaid.length > 0 && section("Thought, but not said", el("ul", { class: "points" }, turn.unsaid.map(item)));
}

export function receiptBar({ receipt, decided_at: decided }, decide) {
  if (!receipt) return null;
  const button = (text, verdict) =>
    el("button", { "data-key": verdict, "aria-pressed": receipt === verdict, onclick: () => decide(verdict) }, text);
  const rulings = [button("Approve", "approved"), button("Reject", "rejected")];
  const when = decided ? ` (${dayAndTime(decided)})` : "";
  const [words, controls] = {
    tainted: ["This reply came without reasoning.", rulings],
    pending: [
      "This reply came without reasoning, and is held.",
      el("a", { class: "button", href: "/approvals/" }, "Decide in Approvals"),
    ],
  }[receipt] ?? [`This reply was ${receipt}${when}.`, rulings];
  return el("div", { class: `row receipt ${receipt}` }, el("span", {}, words), el("div", { class: "row" }, controls));
}

/** The second turn of a comparison is a child of the first. */
export function compareLink({ id, origin, parent_id: parent, children }) {
  const [a, b] = parent ? [parent, id] : [id, children.find((child) => child.origin === "compare")?.id];
  const href = `/compare/?${new URLSearchParams({ a, b })}`;
  return origin === "compare" && b && el("a", { href }, "Side by side");
}

export function subAgentsSection({ id, children, more_children: hasMore }) {
  const item = (child) =>
    el("li", {}, el("a", { ...linkTo({ turn: child.id }), dir: "auto" }, child.user_text.trim() || "(no text)"), tag(child.agent));
  const imported = children.filter((child) => child.origin === "import");
  const all = hasMore && el("a", { href: `?${new URLSearchParams({ parent_id: id })}` }, "List them all");
  return imported.length > 0 && section("Sub-agents", el("ul", { class: "sub-agents" }, imported.map(item)), all);
}
