// The right pane: one turn, in the order in which one would ask about it.

import { linkTo, param } from "../../../lib/address.js";
import { byId, el, fill, refill, section } from "../../../lib/dom.js";
import { percent, plural } from "../../../lib/format.js";
import { markTerms, unitsBefore, unwrap, wrapRanges } from "../../../lib/marks.js";
import { Newest } from "../../../lib/newest.js";
import { api } from "../../../lib/requests.js";
import { legend } from "../../../lib/shading.js";
import { riskWords } from "../../../lib/tags.js";
import { mark, noteBox, turnPath, unsavedNotes } from "../actions.js";
import { recountSoon } from "../filters/chips.js";
import { searchTerms } from "../list/list.js";
import { factButtons, flagItems } from "./findings.js";
import { drawHead, head } from "./head.js";
import { asked, warningLine, whatTheClientGot } from "./messages.js";
import { passage, textOf } from "./passage.js";
import { requestSection } from "./request.js";
import { riskPanel } from "./risk.js";
import { roundBody, roundSections } from "./rounds.js";
import { hideToken, showToken, tokenOf, watchTokens } from "./runners_up.js";
import { showAllSteps, showStep, stepFilter, stepRows } from "./steps.js";
import { subrequestsSection } from "./subrequests.js";
import { summarySections } from "./summary.js";
import { timeSection } from "./time.js";
import { unpackTokens } from "./tokens.js";
import { receiptBar, subAgentsSection, unsaidSection } from "./traces.js";

const root = byId("turn");
const [story, rounds, flagList] = [el("div"), el("div"), el("ul", { class: "flags" })];
/** For whatever is opened in the pane: a turn, or a thread. */
export const newestPane = new Newest();
const [newestMode, newestRefresh] = [new Newest(), new Newest()];
const belowNote = el("div");
let view = null;
let opening;

export const openTurn = () => view?.turn;
const pagePath = (id) => `/thoughts/turn/${encodeURIComponent(id)}`;
const isMeasured = (turn) => turn.rounds.some(({ tokens }) => tokens.thinking || tokens.answer);

const redrawHead = () => drawHead(view.turn, { toggleStar, rate });

function answer() {
  const { turn, markdown, answerRound } = view;
  const modeButton = (text, rendered) =>
    el(
      "button",
      { "data-key": text, "aria-pressed": Boolean(markdown) === rendered, onclick: () => chooseMode(rendered) },
      text,
    );
  const why = turn.rounds.at(-1)?.why_no_probs ?? "none came with this turn";
  return el(
    "section",
    {},
    el(
      "div",
      { class: "title" },
      el("h2", { class: "eyebrow" }, turn.received.is_other && !warningLine(turn) ? "What the model wrote" : "Answer"),
      el("small", { class: "row" }, !turn.risk_level && riskWords(turn)),
      el(
        "div",
        { class: "modes", role: "group", "aria-label": "Read as" },
        modeButton(isMeasured(turn) ? "Tokens" : "Text", false),
        modeButton("Markdown", true),
      ),
    ),
    riskPanel(view),
    answerRound < 0
      ? el(
          "p",
          { class: "quiet" },
          turn.status === "awaiting_tools" ? "Not yet: the client is running a tool." : "There is no answer.",
        )
      : passage(view, answerRound, "answer"),
    factButtons(view),
    isMeasured(turn) ? !markdown && legend() : el("p", { class: "legend quiet" }, `No token probabilities: ${why}.`),
    turn.confidence != null &&
      !turn.summary &&
      el("p", { class: "legend quiet" }, `Mean token probability ${percent(turn.confidence)}.`),
    turn.speculation && el("p", { class: "legend amber" }, turn.speculation),
  );
}

function stepsSection() {
  const { summary } = view.turn;
  const title = el("h2", { class: "eyebrow" }, plural(summary.steps.length, "step"));
  return el(
    "section",
    { class: "steps" },
    el("div", { class: "title" }, title, stepFilter(summary, rounds)),
    stepRows(summary, summary.turns[0], (number) => roundBody(view, number), view.unfolded),
  );
}

/** An agent's turn leads with what it did, and any other with what it said. */
function drawBody() {
  const { turn, terms } = view;
  hideToken();
  fill(flagList, flagItems(view));
  const reply = [
    whatTheClientGot(view),
    answer(),
    warningLine(turn) && section("Added in the chat", el("p", { class: "verbatim quiet", dir: "auto" }, warningLine(turn))),
    !turn.summary && turn.flags.length > 0 && section("Flags", flagList),
    turn.highlight &&
      section("The thinking concluded", markTerms(el("p", { class: "concluded", dir: "auto" }, turn.highlight), terms)),
    timeSection(turn),
    unsaidSection(view),
    subrequestsSection(turn),
    subAgentsSection(turn),
  ];
  refill(
    story,
    receiptBar(turn, decide),
    section(turn.summary ? "Task" : "Asked", asked(view)),
    turn.summary && [summarySections(turn.summary, flagList, (number) => showStep(rounds, number)), rounds],
    reply,
  );
  fill(rounds, turn.summary ? stepsSection() : roundSections(view));
  fill(belowNote, !turn.summary && rounds);
}

const unfoldedRounds = () => [...rounds.querySelectorAll(".round")].map((round) => round.hasAttribute("open"));

function setMode(rendered) {
  const { turn } = view;
  return newestMode.show(rendered ? api(`${pagePath(turn.id)}/markdown`) : Promise.resolve(null), (markdown) => {
    if (turn !== openTurn()) return;
    Object.assign(view, { markdown, unfolded: unfoldedRounds() });
    drawBody();
  });
}

function chooseMode(rendered) {
  localStorage.setItem(`markdown-${isMeasured(view.turn)}`, rendered);
  return setMode(rendered);
}

function isInView(node) {
  const [box, pane] = [node.getBoundingClientRect(), root.getBoundingClientRect()];
  return box.top >= pane.top && box.bottom <= pane.bottom;
}

/** Shows a spot: a stretch of a round's text, one of its calls, or the round itself. */
async function reveal({ round: number, part, start, end }) {
  const inText = part === "thinking" || part === "answer";
  if (inText && view.markdown) await setMode(false);
  root.querySelectorAll("mark.evidence").forEach(unwrap);
  root.querySelector(".evidence")?.classList.remove("evidence");
  /** @type {ReturnType<typeof import("./rounds.js").foldable> | null} */
  const round = rounds.querySelector(`.round[data-round="${number}"]`);
  showAllSteps(rounds);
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
  if (target && !isInView(target)) target.scrollIntoView({ block: "center" });
  return pieces;
}

async function followFact(fact) {
  const tokens = (await reveal(fact.first ?? { ...fact, part: "answer" })).map((piece) => piece.closest(".token"));
  const chance = (token) => tokenOf.get(token)[1] ?? 1;
  const [weakest] = tokens.filter(Boolean).sort((a, b) => chance(a) - chance(b));
  // Scrolling closes the card, so it opens a frame later.
  if (weakest && fact.first) requestAnimationFrame(() => requestAnimationFrame(() => showToken(weakest)));
}

async function dismiss(index, dismissed) {
  const { turn } = view;
  await mark(turn, { dismissed }, `/flags/${index}`);
  if (turn === openTurn()) refill(flagList, flagItems(view));
}

/** Pressing the rating that a turn has takes it away. */
async function rate(pressed) {
  const { turn } = view;
  const rating = turn.rating === pressed ? null : pressed;
  await mark(turn, { rating });
  turn.rating = rating;
  recountSoon();
  if (turn === openTurn()) redrawHead();
}

async function decide(receipt) {
  const { turn } = view;
  await mark(turn, { receipt });
  recountSoon();
  if (turn === openTurn()) await refreshTurn();
}

/** A key pressed just after moving on is meant for the turn that is on its way. */
export async function toggleStar() {
  const id = param("turn");
  const turn = (await opening)?.turn;
  if (turn?.id !== id || param("thread")) return;
  turn.starred = !turn.starred;
  try {
    await mark(turn, { starred: turn.starred });
  } catch (error) {
    turn.starred = !turn.starred;
    throw error;
  }
  if (turn === openTurn()) redrawHead();
}

export async function focusNote() {
  await opening;
  byId("note")?.focus();
}

async function fetchView(id) {
  const draft = unsavedNotes.get(id);
  const turn = await api(pagePath(id));
  unpackTokens(turn.rounds);
  turn.note = draft?.text ?? turn.note;
  const rendered = (localStorage.getItem(`markdown-${isMeasured(turn)}`) ?? `${!isMeasured(turn)}`) === "true";
  const markdown = rendered ? await api(`${pagePath(id)}/markdown`) : null;
  // What an agent says on the way stays with its step.
  const isAnswer = (round) => round.answer.trim() && (!turn.summary || round === turn.rounds.at(-1));
  const answerRound = turn.rounds.findLastIndex(isAnswer);
  return { turn, markdown, answerRound, terms: searchTerms(), reveal, followFact, dismiss };
}

export function leaveTurn(...content) {
  newestPane.cancel();
  view = null;
  hideToken();
  fill(root, content).scrollTop = 0;
}

export const showFailure = ({ message }) =>
  leaveTurn(
    el("p", { class: "nothing quiet" }, message, " ", el("a", linkTo({ turn: "", thread: "" }), "Back to the list")),
  );

async function drawTurn(id) {
  const isNewest = newestPane.begin();
  const loaded = await fetchView(id).catch((error) => error);
  if (!isNewest()) return loaded;
  if (loaded instanceof Error) return showFailure(loaded);
  view = loaded;
  delete rounds.dataset.only;
  redrawHead();
  drawBody();
  fill(
    root,
    el("div", { class: "sheet" }, head, story, noteBox(view.turn), belowNote, requestSection(view.turn)),
  ).scrollTop = 0;
  return loaded;
}

export async function loadTurn(id) {
  const loaded = await (opening = drawTurn(id));
  if (!loaded || loaded !== view) return;
  await mark(view.turn, { read: true });
  recountSoon();
}

/** For a turn that has gained a round, or a new search. The note box, and whatever is typed in it, stays. */
export function refreshTurn() {
  const { turn } = view;
  return newestRefresh.show(fetchView(turn.id), (fresh) => {
    if (turn !== openTurn()) return;
    view = { ...fresh, turn: Object.assign(turn, fresh.turn, { note: turn.note }), unfolded: unfoldedRounds() };
    redrawHead();
    drawBody();
  });
}

export const progress = ({ status, receipt, risk, flags, duration_s: time, round_count: count, rounds: all }) =>
  `${status} ${receipt} ${risk} ${flags.length} ${time} ${count ?? all.length}`;

/** Redraws the open turn if it has moved on, whether or not it is among the list's `summaries`. */
export async function catchUp(summaries) {
  const turn = openTurn();
  if (!turn) return;
  try {
    const now =
      summaries.find(({ id }) => id === turn.id) ?? (await api(`${turnPath(turn)}?tokens=false&context=false`));
    if (turn === openTurn() && progress(now) !== progress(turn)) await refreshTurn();
  } catch (error) {
    if (error.status !== 404) throw error;
    if (turn === openTurn() && turn.id === param("turn")) showFailure({ message: "This turn has been deleted." });
  }
}

watchTokens(root, () => view.turn.id);
