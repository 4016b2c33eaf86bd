// Where a turn's time went, and why the server read a prompt again.

import { el } from "../../../lib/dom.js";
import { count, plural, seconds } from "../../../lib/format.js";
import { tag } from "../../../lib/tags.js";
import { foldable } from "./rounds.js";

const PARTS = {
  waiting_s: "Waiting for the server",
  loading_s: "Loading the model",
  prompt_s: "Reading the prompt",
  thinking_s: "Thinking",
  answer_s: "Answering",
  tools_s: "Running tools",
  extra_s: "thinktap's extra requests",
  other_s: "Not accounted for",
};
const LEAST_SHOWN_S = 0.05;
const INFERRED = "The server gave no figure for this part alone, so it was worked out.";

const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);

function partsOf(times) {
  return Object.entries(PARTS)
    .map(([name, label]) => ({
      name,
      label,
      spent: sum(times, (time) => time[name]),
      isInferred: times.some((time) => time.inferred.includes(name)),
    }))
    .filter((part) => part.spent >= LEAST_SHOWN_S);
}

function split(parts) {
  const whole = sum(parts, (part) => part.spent);
  const piece = ({ name, label, spent }) => {
    const node = el("span", { "data-time": name, title: label });
    node.style.width = `${(100 * spent) / whole}%`;
    return node;
  };
  const entry = ({ name, label, spent, isInferred }) =>
    el(
      "li",
      {},
      el("span", { "data-time": name }),
      `${label} ${seconds(spent)}`,
      isInferred && el("small", { class: "quiet", title: INFERRED }, " inferred"),
    );
  return [
    el("div", { class: "time-bar", "aria-hidden": "true" }, parts.map(piece)),
    el("ul", { class: "time-parts" }, parts.map(entry)),
  ];
}

/** Rounds that lost the cache for one cause, shown by the latest of them. */
function lossItem(rounds, hasSeveral) {
  const losses = rounds.map((each) => each.loss);
  const { summary, line, was, fix } = losses[losses.length - 1];
  const about = losses.some((loss) => loss.inferred) ? "about " : "";
  const tokens = count(sum(losses, (loss) => loss.tokens));
  const cost = seconds(sum(losses, (loss) => loss.seconds));
  const where = rounds.length > 1 ? ` in ${rounds.length} rounds` : hasSeveral ? ` in round ${rounds[0].number}` : "";
  return el(
    "div",
    { class: "cache-loss" },
    el("p", {}, tag(`Cache lost${where}`), ` ${summary} Reading ${about}${tokens} tokens again took ${about}${cost}.`),
    (line || was) &&
      el(
        "pre",
        { class: "call" },
        was && el("span", { class: "removed" }, `- ${was}\n`),
        line && el("span", { class: "added" }, `+ ${line}`),
      ),
    fix && el("p", {}, el("strong", {}, "Fix: "), fix),
  );
}

function byCause(rounds) {
  const groups = new Map();
  for (const each of rounds.filter(({ loss }) => loss)) {
    const key = `${each.loss.cause} ${each.loss.pattern}`;
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(each);
  }
  const cost = (group) => sum(group, (each) => each.loss.seconds);
  return [...groups.values()].sort((a, b) => cost(b) - cost(a));
}

export function timeSection(turn) {
  const rounds = turn.rounds
    .map((round, index) => ({ number: index + 1, time: round.time, loss: round.cache_loss }))
    .filter((round) => round.time);
  const parts = partsOf(rounds.map((round) => round.time));
  const eachRound = ({ number, time, loss }) => [
    el("p", {}, `Round ${number} `, loss && tag("Cache lost")),
    split(partsOf([time])),
  ];
  return (
    parts.length > 0 &&
    el(
      "section",
      { class: "time-split" },
      el("h2", { class: "eyebrow" }, "Where the time went"),
      split(parts),
      byCause(rounds).map((group) => lossItem(group, rounds.length > 1)),
      rounds.length > 1 && foldable({}, `Each of the ${plural(rounds.length, "round")}`, () => rounds.map(eachRound)),
    )
  );
}
