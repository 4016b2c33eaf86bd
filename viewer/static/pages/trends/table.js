// The totals of each model or system prompt, and how it did against the one before it.

import { go, param } from "../../lib/address.js";
import { el } from "../../lib/dom.js";
import { count, dayAndTime, dayName, dayOf, percent, plural } from "../../lib/format.js";
import { tag } from "../../lib/tags.js";

export const SHAPES = ["●", "■", "▲", "◆", "▼", "★", "✚", "○"];
export const by = param("by") === "prompt" ? "prompt" : "model";
const VERDICTS = { less: ["Flagged less", "good"], more: ["Flagged more", "warning"], unclear: ["No clear difference", ""] };
const FILTER = by === "prompt" ? "prompt_hash" : "model";
const SHARED = by === "prompt" ? "agent and model" : "agent and system prompt";

export const nameOf = (series) => series.title || series.key || (by === "prompt" ? "No system prompt" : "Unknown model");
const quiet = (text) => el("span", { class: "quiet" }, text);
const rate = ({ flag_rate: share, reviewed }) => (reviewed ? `${percent(share)} of ${count(reviewed)}` : "no reviewed turns");

export function baselineMenu(allSeries) {
  const option = (series) => el("option", { value: series.key || "none", selected: series.is_baseline }, nameOf(series));
  const menu = el(
    "select",
    { "data-key": "baseline", onchange: ({ target }) => go({ baseline: target.value }) },
    el("option", { value: "" }, by === "prompt" ? "Its previous version" : "The model used before it"),
    allSeries.map(option),
  );
  return el("label", { class: "row baseline" }, "Compare with", menu);
}

/** The earlier turns, to be sent again with this series' prompt or model. */
function replayLink(series, { key, agent, model, prompt, changed_at: changedAt, turn_id: turnId }) {
  const wanted =
    by === "prompt"
      ? { agent, model, prompt_hash: key, until: !key && changedAt, system_of: turnId }
      : { agent, model: key, prompt_hash: prompt, with_model: series.key };
  const params = new URLSearchParams(Object.entries(wanted).filter(([, value]) => value));
  return el("a", { href: `/compare/?${params}` }, "Replay for a fair test");
}

function changed({ changes }) {
  const piece = ({ kind, text }) => el({ same: "span", removed: "del", added: "ins" }[kind], {}, text);
  if (!changes) return el("p", { class: "quiet" }, "What changed is unknown, since a prompt's text was not kept (thoughts.keep_context).");
  return el("details", {}, el("summary", {}, "What changed"), el("p", { class: "verbatim", dir: "auto" }, changes.map(piece)));
}

function comparison(series, each) {
  const [words, kind] = VERDICTS[each.verdict] ?? ["Nothing to compare yet", ""];
  const where = each.alike ? [each.agent, each.model].filter(Boolean).join(" · ") : "";
  const canReplay = by === "prompt" ? each.changes : series.key && each.key;
  return el(
    "div",
    {},
    el("p", {}, tag(words, each.alike ? kind : ""), ` ${rate(each.before)} → ${rate(each.after)}, against `, el("q", { dir: "auto" }, nameOf(each))),
    !each.alike && el("p", { class: "amber" }, `They were never used with the same ${SHARED}, so that may be the cause.`),
    el("p", {}, quiet(`${where && `${where} · `}first used ${dayAndTime(each.changed_at)} `), canReplay && replayLink(series, each)),
    by === "prompt" && changed(each),
  );
}

function rows(series, index, allSeries) {
  const turns = series.key && `/thoughts/?${new URLSearchParams({ [FILTER]: series.key })}`;
  const cell = (name, ...content) => el("td", { "data-name": name }, content);
  const alone = series.is_baseline ? "The baseline." : `No earlier ${by === "prompt" ? "version" : "model"} with the same ${SHARED}.`;
  const against = series.comparisons.length ? series.comparisons.map((each) => comparison(series, each)) : quiet(alone);
  return [
    el(
      "tr",
      {},
      el(
        "th",
        { scope: "row" },
        el("span", { class: `series${index}`, "aria-hidden": true }, `${SHAPES[index]} `),
        turns ? el("a", { href: turns }, nameOf(series)) : nameOf(series),
      ),
      cell("Since", dayName(dayOf(series.first_at))),
      cell("Turns", count(series.turns), series.errors > 0 && quiet(` (${plural(series.errors, "server error")})`)),
      cell("Flagged", series.interval ? [percent(series.flag_rate), quiet(` (${series.interval.map(percent).join(" to ")})`)] : "–"),
      cell("Likely guesses", series.with_risk ? `${count(series.guesses)} of ${count(series.with_risk)}` : "–"),
    ),
    allSeries.length > 1 && el("tr", { class: "against" }, el("td", { colspan: 5 }, against)),
  ];
}

/** Newest first, so that its verdict is on the first screen of a phone. */
export function table(allSeries) {
  const heads = [by === "prompt" ? "System prompt" : "Model", "Since", "Turns", "Flagged (95% interval)", "Likely guesses"];
  const head = el("tr", {}, heads.map((text) => el("th", { scope: "col" }, text)));
  return el("table", {}, el("thead", {}, head), el("tbody", {}, allSeries.map(rows).reverse()));
}
