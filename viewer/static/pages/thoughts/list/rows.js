// The list's rows: a turn as its question and answer, under its conversation, under its day.

import { linkTo, param } from "../../../lib/address.js";
import { el } from "../../../lib/dom.js";
import { clock, count, dayName, dayOf, plural } from "../../../lib/format.js";
import { markTerms } from "../../../lib/marks.js";
import { flagTags, ratingTag, riskWords, stateTags } from "../../../lib/tags.js";
import { filterByDays } from "../filters/dates.js";
import { assistTags } from "../turn/subrequests.js";

const SAME_START = 30;

/** Turns stand alone if they have no conversation, or if the list is of one conversation. */
export const groupOf = (turn) => (!param("conversation") && turn.conversation) || turn.id;
export const inGroups = (turns) => [...Map.groupBy(turns, groupOf).values()];

const withoutMarkup = (text) => text.replace(/^(```.*|#{1,6} )/gm, "").replace(/(?<!\w)\*\*(\S.*?)\*\*(?!\w)/g, "$1");
const opens = (match, text) => text.trim().replace(/\s+/g, " ").startsWith(match.slice(0, SAME_START));

function row(turn, terms, headedDay) {
  const line = (kind, text) => markTerms(el("span", { class: kind, dir: "auto" }, text), terms);
  const day = dayOf(turn.started_at);
  const { text, shortfall } = turn.received;
  const gist = withoutMarkup(text).trim() || shortfall;
  const isMatchElsewhere = turn.match && !opens(turn.match, turn.user_text) && !opens(turn.match, text);
  const isInAnswer = isMatchElsewhere && text.replace(/\s+/g, " ").includes(turn.match.slice(1, SAME_START));
  return el(
    "a",
    { ...linkTo({ turn: turn.id, thread: "" }), class: turn.read ? "item" : "item unread", "data-key": turn.id },
    line("asked", turn.user_text.trim() || "(no text)"),
    el(
      "time",
      { class: "quiet" },
      turn.starred && el("span", { class: "star", role: "img", "aria-label": "starred" }, "★ "),
      day === headedDay ? clock(turn.started_at) : dayName(day),
    ),
    gist && !(isMatchElsewhere && isInAnswer) && line("gist", gist),
    isMatchElsewhere && line("match", turn.match),
    el(
      "span",
      { class: "facts" },
      ratingTag(turn),
      turn.risk_level !== "low" && riskWords(turn),
      flagTags(turn.flags, turn.risk_level),
      turn.call_count > 0 && el("span", { class: "quiet" }, plural(turn.call_count, "call")),
      turn.note && el("span", { class: "quiet" }, "✎ note"),
      assistTags(turn),
      stateTags(turn),
    ),
  );
}

function group(turns, { conversations, terms }, day, unfold) {
  const name = turns[0].conversation;
  const about = Object.hasOwn(conversations, name) && conversations[name];
  const rows = turns.map((turn) => row(turn, terms, day));
  if (!about || (about.turns < 2 && turns.length + about.hidden < 2)) return rows;
  const title = el(
    "a",
    { class: "topic", ...linkTo({ thread: name, turn: "" }), "data-key": `thread=${name}`, title: "Read it as a chat" },
    el("span", { dir: "auto" }, about.title.trim() || "Conversation"),
    el("b", {}, `${plural(about.turns, "turn")} ›`),
  );
  const more = el(
    "button",
    { class: "link rest", "data-key": `more=${name}`, onclick: () => unfold(turns[0]) },
    `Show ${count(about.hidden)} more`,
    about.hidden_flagged > 0 && el("span", { class: "amber" }, ` · ${count(about.hidden_flagged)} flagged`),
  );
  return el("div", { class: "conversation" }, title, rows, about.hidden > 0 && more);
}

export function sections(page, unfold) {
  const section = (title, groups, day) =>
    el("section", {}, el("h2", { class: "eyebrow" }, title), groups.map((turns) => group(turns, page, day, unfold)));
  const groups = inGroups(page.turns);
  if (param("order") === "worth") return section("Gravest unread first", groups, dayOf(Date.now()));
  return [...Map.groupBy(groups, ([first]) => dayOf(first.started_at))].map(([day, some]) => {
    const only = { class: "link", "data-key": day, title: "Show only this day", onclick: () => filterByDays(day, day) };
    return section(el("button", only, dayName(day)), some, day);
  });
}
