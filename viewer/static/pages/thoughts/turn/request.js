// What the model saw, and what had changed since the request before.

import { el, fill } from "../../../lib/dom.js";
import { plural } from "../../../lib/format.js";
import { Newest } from "../../../lib/newest.js";
import { api } from "../../../lib/requests.js";
import { tag } from "../../../lib/tags.js";
import { copy, turnPath } from "../actions.js";
import { foldable } from "./rounds.js";

const DIFF_LINES = { "+": "added", "-": "removed" };

/** A round with a split of its time shows a lost cache there. An older one has only this. */
function changes(change, isOlder) {
  if (!change) return el("p", { class: "quiet" }, "This is the first request of its conversation.");
  const named = (verb, names) =>
    Array.isArray(names) ? names.length > 0 && `${verb}: ${names.join(", ")}` : names && verb;
  const lines = [
    change.system_changed && "The system prompt changed",
    named("Tools added", change.tools_added),
    named("Tools removed", change.tools_removed),
    named("Tools changed", change.tools_changed),
    change.history_dropped > 0 && `${plural(change.history_dropped, "earlier message")} changed or dropped`,
    named("Settings changed", change.settings_changed),
  ].filter(Boolean);
  const diffLine = (line) => el("span", { class: DIFF_LINES[line[0]] }, `${line}\n`);
  return [
    isOlder && change.cache === "lost" && el("p", {}, tag("Cache lost"), " ", change.cache_reason),
    el("p", {}, "Since the previous request: ", lines.length ? `${lines.join(". ")}.` : "only new messages."),
    change.system_diff && el("pre", { class: "call" }, change.system_diff.split("\n").map(diffLine)),
  ];
}

function message({ role, text, calls, is_new: isNew, left_out: isLeftOut }) {
  const said = [text, ...calls.map((call) => `${call.name}(${call.arguments})`)].filter(Boolean).join("\n");
  return el(
    "div",
    { class: "message" },
    el("div", { class: "eyebrow" }, role, " ", isLeftOut ? tag("not read by the model", "warning") : isNew && tag("new")),
    el("pre", { dir: "auto", class: isLeftOut ? "quiet" : "" }, said),
  );
}

function seen(request, round) {
  const sent = request.messages.length;
  const read = request.messages.filter((each) => !each.left_out).length;
  const title = read < sent ? `${read} of ${plural(sent, "message")}` : plural(sent, "message");
  return [
    request.truncated && el("p", { class: "amber" }, `${request.truncated} Below is all that was sent.`),
    changes(request.change, !round.time),
    request.system && foldable({}, "System prompt", () => el("pre", { dir: "auto" }, request.system)),
    foldable({}, title, () => request.messages.map(message)),
    request.tools.length > 0 &&
      foldable({}, plural(request.tools.length, "tool"), () =>
        request.tools.map(({ name, description }) =>
          el("p", {}, el("code", {}, name), " ", el("span", { class: "quiet" }, description)),
        ),
      ),
    foldable({}, "Settings", () => el("pre", {}, JSON.stringify(request.settings, null, 2))),
    el("p", {}, el("button", { onclick: () => copy(request.curl) }, "Copy as curl")),
  ];
}

export function requestSection(turn) {
  return foldable({ class: "request" }, el("span", { class: "eyebrow" }, "What the model saw"), () => {
    const box = el("div", {}, "Loading…");
    const newest = new Newest();
    const load = (round) =>
      newest.show(
        api(`${turnPath(turn)}/request?round=${round}`),
        (request) => fill(box, seen(request, turn.rounds[round])),
        (error) => fill(box, el("p", { class: "quiet" }, error.message)),
      );
    load(0);
    const options = turn.rounds.map((_, number) => el("option", { value: number }, `Round ${number + 1}`));
    return [
      options.length > 1 &&
        el("select", { "aria-label": "Round", onchange: ({ target }) => load(target.value) }, options),
      box,
    ];
  });
}
