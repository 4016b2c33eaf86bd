// What an agent did, in a turn or a whole conversation. The server words it; `goTo` shows a step by its number.

import { el, svg } from "../../../lib/dom.js";
import { flagParts } from "../../../lib/flags.js";
import { plural } from "../../../lib/format.js";
import { foldable } from "./rounds.js";
import { outcomeMark } from "./steps.js";

const [MOST_ROWS, MOST_LINKS, MOST_OPEN_LINES, MOST_NOTES] = [6, 4, 24, 2];
const [WIDTH, HEIGHT, NEARLY_EMPTY, NEARLY_FULL] = [600, 44, 0.05, 0.9];
const LINE_KINDS = { "+": "added", "-": "removed" };

/** What the reader has opened or closed. It outlasts the redrawing of a turn that still runs. */
let chosen = { turn: "", open: new Map() };

const heading = (title) => el("h2", { class: "eyebrow" }, title);

function stepLinks(numbers, goTo) {
  const link = (number) =>
    el("button", { class: "link", "aria-label": `Step ${number}`, onclick: () => goTo(number) }, number);
  const shown =
    numbers.length > MOST_LINKS
      ? [...numbers.slice(0, MOST_LINKS - 1).map(link), "…", link(numbers.at(-1))]
      : numbers.map(link);
  return el("small", { class: "step-links quiet" }, numbers.length > 1 ? "steps" : "step", shown);
}

/** A titled list. A long one shows its start, and the rest on request. */
function listing(title, items, row, note = "") {
  if (!items.length) return null;
  const most = items.length > MOST_ROWS + 1 && !chosen.open.get(title) ? MOST_ROWS : items.length;
  const rows = el("div", { class: "entries" }, items.slice(0, most).map(row));
  const onclick = ({ target }) => {
    rows.append(...items.slice(most).map(row));
    chosen.open.set(title, true);
    target.remove();
  };
  const more = most < items.length && el("button", { class: "link", onclick }, `${items.length - most} more`);
  return el("section", { "aria-label": title }, el("div", { class: "title" }, heading(title), note), rows, more);
}

const entry = (outcome, what, detail, ...aside) =>
  el(
    "div",
    { class: "entry" },
    outcomeMark(outcome),
    el("span", { class: "what" }, what, detail && el("span", { class: `detail ${outcome}` }, detail)),
    aside,
  );

function testsBesideClaim({ last_test: test, closing }, goTo) {
  const ran = test
    ? [
        el("p", { class: `result ${test.outcome}` }, outcomeMark(test.outcome), " ", test.result),
        el("p", { class: "row" }, el("code", {}, test.command), stepLinks([test.step], goTo)),
        test.changed_after.length > 0 &&
          el("p", { class: "amber" }, `${plural(test.changed_after.length, "file")} changed after this run.`),
      ]
    : el("p", { class: "quiet" }, "None is among these steps.");
  const said = closing
    ? el("p", { class: "verbatim", dir: "auto" }, `“${closing}”`)
    : el("p", { class: "quiet" }, "There is no closing message.");
  return el(
    "section",
    { class: "beside" },
    el("div", {}, heading("Last test run"), ran),
    el("div", {}, heading("It said at the end"), said),
  );
}

function diff(edit, goTo) {
  const lines = edit.diff.map((line) => el("span", { class: LINE_KINDS[line[0]] ?? "quiet" }, `${line}\n`));
  return el(
    "div",
    { class: `diff ${edit.outcome}` },
    el("div", { class: "row" }, stepLinks(edit.steps, goTo), el("small", { class: edit.outcome }, edit.remark)),
    lines.length > 0 && el("pre", {}, lines, edit.more_lines > 0 && `… and ${plural(edit.more_lines, "more line")}`),
  );
}

function files({ files: all, folder }, goTo) {
  const lines = all.flatMap((file) => file.edits).reduce((sum, edit) => sum + edit.diff.length + 1, 0);
  const row = (file) => {
    const counts = file.added + file.removed > 0 && [
      el("small", { class: "added" }, `+${file.added}`),
      el("small", { class: "removed" }, `−${file.removed}`),
    ];
    const line = entry(file.outcome, el("code", {}, file.path), file.remark, counts);
    const [key, { open }] = [`file ${file.path}`, chosen];
    const attributes = { class: "file", open: open.get(key) ?? lines <= MOST_OPEN_LINES };
    const ontoggle = ({ target }) => open.set(key, target.open);
    return foldable({ ...attributes, ontoggle }, line, () => file.edits.map((edit) => diff(edit, goTo)));
  };
  return listing("Files", all, row, folder && el("small", { class: "quiet" }, `in ${folder}`));
}

function contextChart({ size, peak, prompts, compactions }) {
  const top = Math.max(size ?? 0, peak);
  const [x, y] = [(index) => (index * WIDTH) / prompts.length, (tokens) => HEIGHT * (1 - tokens / top)];
  const bars = prompts.map((tokens, index) => (tokens ? `M${x(index)} ${HEIGHT}V${y(tokens)}H${x(index + 1)}V${HEIGHT}` : ""));
  const label = `The prompt's size in each of ${prompts.length} rounds`;
  return svg(
    "svg",
    { class: "context", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": label },
    svg("path", { d: bars.join("") }),
    compactions.map(({ round }) => svg("line", { x1: x(round), x2: x(round), y1: 0, y2: HEIGHT })),
  );
}

function costs({ cost, context }, goTo) {
  const { size, peak, prompts, compactions } = context;
  return el(
    "section",
    { class: "costs" },
    heading("Time, tokens and context"),
    el("p", {}, cost.text),
    el("p", { class: size && peak / size >= NEARLY_FULL ? "amber" : null }, context.text),
    peak && prompts.length > 2 && (!size || peak / size > NEARLY_EMPTY) && contextChart(context),
    compactions.map(({ text, step }) => el("p", {}, text, " ", step && stepLinks([step], goTo))),
  );
}

/** A conversation's flags. A turn has its own list, in which they can be dismissed. */
export const findingList = ({ findings, explanations }, open) =>
  el(
    "ul",
    { class: "flags" },
    findings.map((flag, index) =>
      el(
        "li",
        { class: flag.severity },
        el(
          "button",
          { class: "finding", title: "Open its turn", onclick: () => open(flag.turn) },
          flagParts(flag, explanations[index]),
        ),
      ),
    ),
  );

/** A long turn collects many notes, which would push the rest out of sight. */
function happened({ headline, findings }, flagList) {
  const notes = findings.filter((flag) => flag.severity === "note").length;
  const isFolded = notes > MOST_NOTES && !chosen.open.get("notes");
  const onclick = ({ target }) => {
    chosen.open.set("notes", true);
    target.parentNode.classList.remove("without-notes");
    target.remove();
  };
  return el(
    "section",
    { class: isFolded && "without-notes" },
    heading("What happened"),
    el("p", { class: "headline" }, headline),
    flagList,
    isFolded && el("button", { class: "link", onclick }, `Show ${notes} notes`),
  );
}

export function summarySections(summary, flagList, goTo) {
  const command = (each) =>
    entry(each.outcome, el("code", { title: each.command }, each.command), each.result, stepLinks(each.steps, goTo));
  const dependency = (each) => entry(each.outcome, el("code", {}, each.name), each.how, stepLinks([each.step], goTo));
  const trouble = (each) =>
    entry(
      each.outcome,
      el("code", { title: each.step }, each.step),
      [each.result, each.remark].filter(Boolean).join(" · "),
      stepLinks(each.steps, goTo),
    );
  if (chosen.turn !== summary.turns[0].id) chosen = { turn: summary.turns[0].id, open: new Map() };
  return el(
    "div",
    { class: "summary" },
    happened(summary, flagList),
    testsBesideClaim(summary, goTo),
    files(summary, goTo),
    listing("Commands", summary.commands, command),
    listing("Dependencies added", summary.dependencies, dependency),
    listing("Failed or repeated", summary.troubles, trouble),
    costs(summary, goTo),
  );
}
