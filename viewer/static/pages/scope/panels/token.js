// The current token: how steady the decoder was, why, and what else it could have said.

import { byId, el, fill } from "../../../lib/dom.js";
import { count, percent } from "../../../lib/format.js";
import { chanceList, forkForm } from "../../../lib/lab/fork.js";
import { branch } from "../jobs.js";
import { on, view } from "../view.js";
import { because, figure, levelOf, quoted, instabilityTag } from "../words.js";

const TERMS = { surprise: "Unlikely choice", uncertainty: "Uncertainty", closeness: "Close second", jump: "Jump", repetition: "Repetition" };
const LEVELS = { low: "The decoder was steady here", medium: "The decoder wavered here", high: "The decoder was unsteady here" };

function sentence(token) {
  if (token.forced) return "This token was forced, not chosen, so its instability is not measured.";
  if (token.decoder_risk != null) {
    const reasons = because(token.reasons ?? []);
    return `${LEVELS[levelOf(token.decoder_risk, view.a).kind]}${reasons && `: ${reasons}`}.`;
  }
  if (token.prob == null) return "The server gave no probability here, so its instability is unknown.";
  return `The model gave it ${percent(token.prob)}, but without runners-up its instability is unknown.`;
}

function terms(values) {
  const { weights } = view.a.analysis;
  const widest = Math.max(...Object.values(weights));
  const row = ([name, value]) => {
    const bar = el("span", { class: "bar" });
    const track = el("span", { class: "track" }, bar);
    track.style.width = `${(weights[name] / widest) * 100}%`;
    bar.style.width = `${(value / weights[name]) * 100}%`;
    return [el("span", {}, TERMS[name] ?? name), track, el("span", {}, figure(value))];
  };
  return [el("h2", { class: "eyebrow" }, "What the instability adds up from"), el("div", { class: "terms" }, Object.entries(values).map(row))];
}

function inOtherRun() {
  const other = view.b.tokens[view.diff.partner.get(view.at)];
  return el("p", { class: "row" }, other ? ["In B:", quoted(other.text), instabilityTag(other.decoder_risk, view.b)] : "B has no token to match it.");
}

function draw() {
  const { a: run, at } = view;
  const token = run.tokens[at];
  byId("token").hidden = !token;
  byId("token").classList.toggle("bare", !run.summary.peak);
  if (!token) return;
  const others = (token.topN ?? []).filter(({ alternative }) => alternative != null).sort((x, y) => x.alternative - y.alternative);
  const chances = [[token.text, token.prob], others.map((other) => [other.token_text, other.prob])];
  fill(
    byId("token"),
    el("div", { class: "row" }, el("h2", { class: "eyebrow grow" }, `Token ${count(at)}`), instabilityTag(token.decoder_risk, run)),
    el("p", { class: "now" }, sentence(token)),
    view.b && inOtherRun(),
    // A browser examines each new form, which is too slow for every step of a replay.
    view.isPlaying ? el("div", { class: "passing" }, chanceList(...chances)) : forkForm(...chances, (choice) => branch(run.run_id, at, choice)),
    token.risk_terms && terms(token.risk_terms),
  );
}

on("at", draw);
on("paused", draw);
