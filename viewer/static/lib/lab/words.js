// The record's and the API's names, in plain words.

import { el } from "../dom.js";

export const STATUSES = { running: "Running", done: "Finished", cancelled: "Stopped", interrupted: "Interrupted", error: "Failed" };
const ORIGINS = { generate: "generated", import: "imported", live: "live branching", reconcile: "rewrite", reflect: "reflection", inject: "injection" };

export const originWords = (origin) => ORIGINS[origin] ?? origin;

/** For a turn that ended before the model did. */
export const unfinishedTag = (status) =>
  STATUSES[status] && el("span", { class: status === "error" ? "tag bad" : "tag warning" }, STATUSES[status].toLowerCase());
