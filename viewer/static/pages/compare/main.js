// The address chooses the view: one pair, a replay, its blind vote, or a new replay.

import { param, query } from "../../lib/address.js";
import { byId, el, fill } from "../../lib/dom.js";
import { Refusal } from "../../lib/requests.js";
import { mountShell } from "../../lib/shell.js";
import { loadPair } from "./pair.js";
import { showReplay } from "./result.js";
import { showStart } from "./start.js";
import { showVoting } from "./voting.js";

const root = byId("view");

async function show() {
  if (param("a") || param("b")) return fill(root, el("h1", {}, "Side by side"), await loadPair(query()));
  if (!param("job")) return showStart();
  return (param("vote") ? showVoting : showReplay)(root, param("job"));
}

mountShell();
show().catch((error) => {
  if (!(error instanceof Refusal)) throw error;
  fill(root, el("p", { role: "alert" }, `This cannot be shown: ${error.message}`), el("a", { href: "/compare/" }, "All replays"));
});
