// The tainted turns that nobody has ruled on. One that is ruled on here keeps its row, so the ruling can be changed.

import { byId, el, fill } from "../../lib/dom.js";
import { dayAndTime } from "../../lib/format.js";
import { Newest } from "../../lib/newest.js";
import { api, write } from "../../lib/requests.js";
import { say } from "../../lib/shell.js";
import { deliberate, isAiming, steadily } from "./steady.js";

const MOST_TAINTED = 50;
const [section, list, more] = ["tainted", "tainted-rows", "more-tainted"].map(byId);
const newest = new Newest();
const rows = new Map();

function taintedRow(turn) {
  const id = encodeURIComponent(turn.id);
  const row = { startedAt: Date.parse(turn.started_at), isRuled: false, node: el("div", { class: "tainted" }) };
  const rule = (receipt) => async () => {
    row.isRuled = true;
    await write(`/api/turns/${id}`, { receipt });
    for (const button of row.node.querySelectorAll("button")) button.ariaPressed = String(button.value === receipt);
    say(`${receipt === "approved" ? "Approved" : "Rejected"}. The other button changes that.`);
  };
  const button = (text, receipt, look) =>
    el("button", { value: receipt, class: look, "aria-pressed": false, onclick: deliberate(rule(receipt)) }, text);
  fill(
    row.node,
    el("a", { href: `/thoughts/?turn=${id}` }, `${dayAndTime(turn.started_at)} · ${turn.agent} · ${turn.user_text || "(no text)"}`),
    el("p", { class: "quiet", dir: "auto" }, turn.answer),
    el("div", { class: "row" }, button("Approve", "approved"), button("Reject", "rejected", "danger")),
  );
  return row;
}

function draw({ turns, next }) {
  for (const [id, { node, isRuled }] of rows) {
    if (isRuled || turns.some((turn) => turn.id === id)) continue;
    node.remove();
    rows.delete(id);
  }
  for (const turn of turns.filter(({ id }) => !rows.has(id))) {
    const row = taintedRow(turn);
    const [older] = [...rows.values()].filter((each) => each.startedAt < row.startedAt).sort((a, b) => b.startedAt - a.startedAt);
    list.insertBefore(row.node, older?.node ?? null);
    rows.set(turn.id, row);
  }
  section.hidden = rows.size === 0;
  more.hidden = !next;
}

export const loadTainted = () =>
  newest.show(api(`/api/turns?receipt=tainted&limit=${MOST_TAINTED}`), (page) => (rows.size && isAiming()) || steadily(() => draw(page)));
