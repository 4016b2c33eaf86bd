// Where to look: the peak, alerts, regime markers and bookmarks.

import { byId, el, fill } from "../../../lib/dom.js";
import { count } from "../../../lib/format.js";
import { write } from "../../../lib/requests.js";
import { jumpTo, on, scopePath, tell, view } from "../view.js";
import { because, figure, quoted, instabilityTag } from "../words.js";

const LISTED = 30;

const save = ({ run_id: id, bookmarks }) => write(`${scopePath(id)}/bookmarks`, { bookmarks }, "PUT");

const isBookmarked = () => view.a.bookmarks.some(({ index }) => index === view.at);
const showPressed = () => byId("bookmark").setAttribute("aria-pressed", isBookmarked());

export async function toggleBookmark(at = view.at) {
  const run = view.a;
  if (!run.tokens[at]) return;
  const before = run.bookmarks;
  const others = before.filter(({ index }) => index !== at);
  run.bookmarks = others.length < before.length ? others : [...others, { index: at, label: "", timestamp: new Date().toISOString() }].sort((x, y) => x.index - y.index);
  tell("marks");
  await save(run).catch((error) => {
    run.bookmarks = before;
    tell("marks");
    throw error;
  });
}

const place = (index) => [el("span", { class: "quiet index" }, count(index)), quoted(view.a.tokens[index]?.text ?? "")];
const jump = (index, ...words) => el("button", { class: "spot", onclick: () => jumpTo(index) }, place(index), words);

function list(id, title, items, none) {
  const rows = items.map((item) => el("li", {}, item));
  const more = el("li", {}, el("button", { class: "link", onclick: () => more.replaceWith(...rows.slice(LISTED)) }, "Show all"));
  return [
    el("h2", { class: "eyebrow" }, title, items.length > 0 && ` · ${count(items.length)}`),
    items.length ? el("ul", { id, class: "spots" }, rows.slice(0, LISTED), rows.length > LISTED && more) : el("p", { class: "quiet" }, none),
  ];
}

function bookmark(mark) {
  const run = view.a;
  const onchange = ({ target }) => {
    mark.label = target.value;
    return save(run);
  };
  return [
    jump(mark.index),
    el("input", { value: mark.label, placeholder: "Label", maxlength: 200, "aria-label": `Label for token ${mark.index}`, onchange }),
    el("button", { class: "link", "aria-label": `Remove the bookmark at token ${mark.index}`, onclick: () => toggleBookmark(mark.index) }, "✕"),
  ];
}

function peak(run) {
  const token = run.tokens[run.summary.peak?.index];
  if (!token) return el("p", { class: "quiet" }, "No token's instability could be measured, which is not the same as steady.");
  const reasons = because(token.reasons ?? []);
  return [
    jump(run.summary.peak.index, instabilityTag(token.decoder_risk, run)),
    el("p", { class: "quiet" }, `The least steady point${reasons && `: ${reasons}`}. Instability does not say whether the text is true.`),
  ];
}

/** Those of the decoder, and those of the path once it is drawn. */
function regimeMarkers() {
  const reasons = new Map();
  for (const marker of [...view.a.analysis.regime_markers, ...(view.path?.runs[0].markers ?? [])])
    reasons.set(marker.index, new Set([...(reasons.get(marker.index) ?? []), ...marker.reasons]));
  return [...reasons].map(([index, names]) => ({ index, reasons: [...names] })).sort((x, y) => x.index - y.index);
}

on("marks", () => {
  const run = view.a;
  const why = (text) => el("span", { class: "why" }, text);
  const alerts = run.analysis.decoder_alerts.map(({ index, risk, reasons }) => jump(index, why(`${figure(risk)}: ${because(reasons)}`)));
  const markers = regimeMarkers().map(({ index, reasons }) => jump(index, why(because(reasons))));
  fill(
    byId("marks"),
    el("h2", { class: "eyebrow" }, "Peak instability"),
    peak(run),
    (run.summary.peak || alerts.length > 0) && list("alerts", "▼ Alerts", alerts, `No token reached ${figure(run.analysis.thresholds.alert)}.`),
    (run.summary.peak || markers.length > 0) && list("regimes", "◆ Regime markers", markers, "No sudden change."),
    list("bookmarks", "Bookmarks", run.bookmarks.map(bookmark), ["Press ", el("kbd", {}, "B"), " to keep a place."]),
  );
  showPressed();
});
on("at", showPressed);
byId("bookmark").addEventListener("click", () => toggleBookmark());
