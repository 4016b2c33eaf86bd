// A flag in the words that the server gives it, as a turn's page and the monitor show it.

import { el, withCode } from "./dom.js";
import { stands, tag } from "./tags.js";

/** `place` says where in the turn it was found. */
export function flagParts(flag, { label, sentence, quote, caveat }, place) {
  const state = flag.dismissed ? "dismissed" : flag.severity;
  const aside = [state !== "warning" && state, place, caveat].filter(Boolean).join(" · ");
  return [
    tag(label, stands(flag) ? "warning" : ""),
    el("span", {}, withCode(sentence), " ", el("small", { class: "quiet" }, aside), quote && el("q", { dir: "auto" }, quote)),
  ];
}
