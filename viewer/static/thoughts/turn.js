// The right pane: one turn, in the order in which one would ask about it.

import { api, el, fill, refill } from "../dom.js";
import { clock, dayName, dayOf, metaText, seconds } from "../format.js";
import { legend } from "../shading.js";
import { asText, copy, mark, noteBox, remove, saveNote } from "./actions.js";
import { linkTo } from "./address.js";
import { factButtons, flagItems } from "./findings.js";
import { searchTerms } from "./list.js";
import { markTerms, unitsBefore, unwrap, wrapRanges } from "./marks.js";
import { passage, textOf } from "./passage.js";
import { requestSection } from "./request.js";
import { foldable, roundSections } from "./rounds.js";
import { hideToken, showToken, watchTokens } from "./runners_up.js";
import { stateTags, sureness, tag, weakFact } from "./tags.js";

const LONG_QUESTION = 700;
const root = document.getElementById("turn");
const [head, story, rounds, flagList] = [el("header"), el("div"), el("div"), el("ul", { class: "flags" })];
let view = null;
let latestRequest = 0;

export const openTurn = () => view?.turn;
const pagePath = (id) => `/thoughts/turn/${encodeURIComponent(id)}`;
const isMeasured = (turn) => turn.rounds.some(({ tokens }) => tokens.thinking || tokens.answer);
const section = (title, ...body) => el("section", {}, el("h2", { class: "eyebrow" }, title), body);

function drawHead() {
  const { turn } = view;
  const facts = [`${dayName(dayOf(turn.started_at))}, ${clock(turn.started_at)}`, turn.agent, turn.model, turn.duration_s != null && seconds(turn.duration_s)];
  refill(
    head,
    el(
      "div",
      { class: "row about" },
      el("span", { class: "quiet", title: turn.model_file }, facts.filter(Boolean).join(" · ")),
      stateTags(turn),
      Object.entries(turn.meta).map((entry) => tag(metaText(entry))),
    ),
    el(
      "div",
      { class: "row" },
      el("a", { class: "button back", ...linkTo({ turn: "" }) }, "← List"),
      el("button", { "data-key": "star", "aria-pressed": turn.starred, onclick: toggleStar }, turn.starred ? "★ Starred" : "☆ Star"),
      turn.parent_id ? el("a", { class: "button", ...linkTo({ turn: turn.parent_id }) }, "Parent") : el("a", { class: "button", ...linkTo({ thread: turn.conversation }) }, "Thread"),
      el("button", { "data-key": "copy", "aria-label": "Copy as text", onclick: () => copy(asText(turn)) }, "Copy"),
      el("button", { "data-key": "delete", class: "danger", onclick: () => remove(turn) }, "Delete"),
    ),
  );
}

function asked({ turn, terms }) {
  const text = turn.user_text.trim();
  const quote = (shown) => markTerms(el("p", { class: "verbatim question", dir: "auto" }, shown), terms);
  if (text.length <= LONG_QUESTION * 1.5) return quote(text || "(no text)");
  return [quote(`${text.slice(0, LONG_QUESTION)}…`), foldable({}, "The whole message", () => quote(text))];
}

function answer() {
  const { turn, markdown, answerRound } = view;
  const modeButton = (text, rendered) =>
    el("button", { "data-key": text, "aria-pressed": Boolean(markdown) === rendered, onclick: () => chooseMode(rendered) }, text);
  const why = turn.rounds.at(-1)?.why_no_probs ?? "none came with this turn";
  return el(
    "section",
    {},
    el(
      "div",
      { class: "title" },
      el("h2", { class: "eyebrow" }, "Answer"),
      el("small", { class: "row" }, sureness(turn), weakFact(turn)),
      el("div", { class: "modes", role: "group", "aria-label": "Read as" }, modeButton(isMeasured(turn) ? "Tokens" : "Text", false), modeButton("Markdown", true)),
    ),
    answerRound < 0 ? el("p", { class: "quiet" }, turn.status === "awaiting_tools" ? "Not yet: the client is running a tool." : "There is no answer.") : passage(view, answerRound, "answer"),
    factButtons(view),
    isMeasured(turn) ? !markdown && legend() : el("p", { class: "legend quiet" }, `No token probabilities: ${why}.`),
  );
}

function drawBody() {
  const { turn, terms } = view;
  hideToken();
  fill(flagList, flagItems(view));
  refill(
    story,
    section("Asked", asked(view)),
    turn.highlight && section("The thinking concluded", markTerms(el("p", { class: "concluded", dir: "auto" }, turn.highlight), terms)),
    answer(),
    turn.flags.length > 0 && section("Flags", flagList),
  );
  fill(rounds, roundSections(view));
}

const unfoldedRounds = () => [...rounds.querySelectorAll(".round")].map((round) => round.open);

async function setMode(rendered) {
  const shown = view;
  shown.markdown = rendered ? await api(`${pagePath(shown.turn.id)}/markdown`) : null;
  if (shown !== view) return;
  view.unfolded = unfoldedRounds();
  drawBody();
}

function chooseMode(rendered) {
  localStorage.setItem(`markdown-${isMeasured(view.turn)}`, rendered);
  return setMode(rendered);
}

/** Shows a spot: a stretch of a round's text, one of its calls, or the round itself. */
async function reveal({ round: number, part, start, end }) {
  const inText = part === "thinking" || part === "answer";
  if (inText && view.markdown) await setMode(false);
  root.querySelectorAll("mark.evidence").forEach(unwrap);
  root.querySelector(".evidence")?.classList.remove("evidence");
  const round = rounds.querySelector(`.round[data-round="${number}"]`);
  if (part !== "answer" || number !== view.answerRound) round?.unfold();
  const node = inText && root.querySelector(`.passage[data-round="${number}"][data-part="${part}"]`);
  let pieces = [];
  if (node) {
    const text = textOf(view.turn.rounds[number], part);
    const wrapper = () => el("mark", { class: "evidence" });
    [pieces] = wrapRanges(node, [{ start: unitsBefore(text, start), end: unitsBefore(text, end), wrapper }]);
  }
  const target = pieces[0] ?? round?.querySelector(`[data-call="${start}"]`) ?? round?.querySelector("summary");
  target?.classList.add("evidence");
  target?.scrollIntoView({ block: "center" });
  return pieces;
}

async function followFact(fact) {
  const tokens = (await reveal(fact.first ?? { ...fact, part: "answer" })).map((piece) => piece.closest(".token"));
  const weakest = [".p0", ".p30", ".p60", ".token"].map((shade) => tokens.find((token) => token?.matches(shade))).find(Boolean);
  // Scrolling closes the card, so it opens a frame later.
  if (weakest && fact.first) requestAnimationFrame(() => requestAnimationFrame(() => showToken(weakest)));
}

async function dismiss(index, dismissed) {
  await mark(view.turn, { dismissed }, `/flags/${index}`);
  refill(flagList, flagItems(view));
}

export async function toggleStar() {
  if (!view) return;
  await mark(view.turn, { starred: !view.turn.starred });
  if (view) drawHead();
}

async function fetchView(id) {
  const turn = await api(pagePath(id));
  const rendered = (localStorage.getItem(`markdown-${isMeasured(turn)}`) ?? `${!isMeasured(turn)}`) === "true";
  const markdown = rendered ? await api(`${pagePath(id)}/markdown`) : null;
  const answerRound = turn.rounds.findLastIndex((round) => round.answer.trim());
  return { turn, markdown, answerRound, terms: searchTerms(), reveal, followFact, dismiss };
}

export function leaveTurn(...content) {
  latestRequest++;
  view = null;
  hideToken();
  fill(root, content).scrollTop = 0;
}

export async function loadTurn(id) {
  const request = ++latestRequest;
  await saveNote();
  const loaded = await fetchView(id).catch((error) => error);
  if (request !== latestRequest) return;
  if (loaded instanceof Error) {
    leaveTurn(el("p", { class: "nothing quiet" }, loaded.message, " ", el("a", linkTo({ turn: "" }), "Back to the list")));
    return;
  }
  view = loaded;
  drawHead();
  drawBody();
  fill(root, el("div", { class: "sheet" }, head, story, noteBox(view.turn), rounds, requestSection(view.turn))).scrollTop = 0;
  await mark(view.turn, { read: true });
}

/** For a turn that has gained a round, or a new search. The note box, and whatever is typed in it, stays. */
export async function refreshTurn() {
  const shown = view;
  const fresh = await fetchView(shown.turn.id);
  if (shown !== view) return;
  view = { ...fresh, turn: Object.assign(shown.turn, fresh.turn, { note: shown.turn.note }), unfolded: unfoldedRounds() };
  drawHead();
  drawBody();
}

watchTokens(root);
