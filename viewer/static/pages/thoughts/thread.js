// A conversation, read from its start.

import { linkTo } from "../../lib/address.js";
import { el } from "../../lib/dom.js";
import { dayAndTime } from "../../lib/format.js";
import { api } from "../../lib/requests.js";
import { flagTags, stateTags, sureness } from "../../lib/tags.js";
import { removeThread } from "./deleting.js";
import { leaveTurn, newestPane, showFailure } from "./turn/turn.js";

const PAGE = 20;

async function exchange(summary) {
  const id = encodeURIComponent(summary.id);
  const [turn, rendered] = await Promise.all([
    api(`/api/turns/${id}?tokens=false&context=false`),
    api(`/thoughts/turn/${id}/received`),
  ]);
  const answer = el("div", { class: "passage markdown", dir: "auto" });
  answer.innerHTML = rendered.html; // made by the server, with raw HTML and images off
  return el(
    "section",
    { class: "exchange" },
    el("p", { class: "verbatim question", dir: "auto" }, turn.user_text.trim()),
    turn.highlight && el("p", { class: "concluded", dir: "auto" }, turn.highlight),
    answer,
    turn.received.shortfall && el("p", { class: "amber" }, turn.received.shortfall),
    el(
      "small",
      { class: "row" },
      el("a", linkTo({ turn: turn.id, thread: "" }), dayAndTime(turn.started_at)),
      sureness(turn),
      flagTags(turn.flags),
      stateTags(turn),
    ),
  );
}

async function page(conversation, cursor = "") {
  const { turns, next } = await api(
    `/api/turns?${new URLSearchParams({ conversation, cursor, order: "oldest", limit: String(PAGE) })}`,
  );
  const onclick = async ({ target }) => target.replaceWith(...(await page(conversation, next)));
  return [...(await Promise.all(turns.map(exchange))), ...(next ? [el("button", { onclick }, "Later turns")] : [])];
}

export const loadThread = (conversation) =>
  newestPane.show(page(conversation), (exchanges) => draw(conversation, exchanges), showFailure);

function draw(conversation, exchanges) {
  if (!exchanges.length) return showFailure({ message: "This conversation has no turns to show." });
  const links = el(
    "div",
    { class: "row" },
    el("a", { class: "button", ...linkTo({ thread: "" }) }, "← Back"),
    el("a", { class: "button", ...linkTo({ conversation, pages: "" }) }, "List only these turns"),
    el("button", { class: "danger", onclick: () => removeThread(conversation) }, "Delete"),
  );
  leaveTurn(
    el("div", { class: "sheet" }, el("header", {}, el("h2", { class: "eyebrow" }, "Conversation"), links), exchanges),
  );
}
