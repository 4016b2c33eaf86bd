// What an empty log shows. The first page says how to get a first turn.

import { byId, el, fill } from "../../lib/dom.js";

export function drawWelcome({ switches }) {
  const isOff = switches.some(({ key, value }) => key === "thoughts.enabled" && !value);
  const ending = isOff ? ", and switch recording on." : ", and its turns appear here.";
  const how = el("a", { href: "/" }, "Connect a chat frontend or an agent");
  fill(byId("empty"), el("div", { class: "column" }, el("h2", {}, "No turns yet"), el("p", {}, how, ending)));
}
