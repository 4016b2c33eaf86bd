// What an empty log shows. The first page says how to get a first turn.

import { byId, el, fill } from "../../lib/dom.js";

export function drawWelcome() {
  const how = el("a", { href: "/" }, "Connect a chat frontend or an agent");
  fill(byId("empty"), el("div", { class: "column" }, el("h2", {}, "No turns yet"), el("p", {}, how, ", and its turns appear here.")));
}
