// The tokens as text. A step of the replay touches two of them.

import { byId, el, fill } from "../../../lib/dom.js";
import { legend, shadeOf } from "../../../lib/shading.js";
import { jumpTo, on, view } from "../view.js";

const BELOW_PX = 24;
const PARTS = { thinking: "Thinking", answer: "Answer", tool_call: "Tool call" };
// A long text is cut into blocks, at a line's or a sentence's end if one comes, so that a step repaints only one.
const [AT_LINE, AT_SENTENCE, ANYWHERE] = [50, 200, 400];
const longestBefore = (text) => (text.endsWith("\n") ? AT_LINE : /[.!?。]$/.test(text) ? AT_SENTENCE : ANYWHERE);

class Strip {
  spans = [];

  constructor(node, pick) {
    this.node = node;
    node.addEventListener("click", ({ target }) => this.spans.includes(target) && pick(this.spans.indexOf(target)));
  }

  draw(run, side) {
    const tokens = run?.tokens ?? [];
    const hasRounds = tokens.at(-1)?.round > 0;
    const blocks = [];
    let [heading, size] = [null, 0];
    this.current = null;
    this.spans = tokens.map(({ text, prob, part, round }, index) => {
      const title = PARTS[part] && `${hasRounds ? `Round ${round + 1} · ` : ""}${PARTS[part]}`;
      if (!blocks.length || (title && title !== heading)) {
        blocks.push(el("div", { class: "eyebrow" }, title), el("div", { class: "verbatim" }));
        [heading, size] = [title, 0];
      } else if (size >= longestBefore(tokens[index - 1].text)) {
        blocks.push(el("div", { class: "verbatim later" }));
        size = 0;
      }
      size++;
      const span = blocks.at(-1).appendChild(document.createElement("span"));
      span.className = `token ${shadeOf(prob)}${/^\n|^$/.test(text) ? " blank" : ""}`;
      span.textContent = text;
      return span;
    });
    for (const { index } of run?.analysis.decoder_alerts ?? []) this.spans[index]?.classList.add("alert");
    this.spans[run?.fork]?.classList.add("forked");
    for (const block of view.diff?.blocks ?? [])
      if (block.op !== "equal") this.spans.slice(...block[side]).forEach((span) => span.classList.add("differs"));
    fill(this.node, blocks.length ? blocks : el("p", { class: "quiet" }, "This run has no output.")).hidden = !run;
  }

  point(index) {
    this.current?.classList.remove("current");
    const span = (this.current = this.spans[index]);
    if (!span) return;
    span.classList.add("current");
    // Blocks take their true height only once they are in view, so a leap is corrected after it.
    if (this.reveal()) requestAnimationFrame(() => requestAnimationFrame(() => this.reveal()));
  }

  reveal() {
    if (!this.current) return false;
    const [box, pane] = [this.current.getBoundingClientRect(), this.node.getBoundingClientRect()];
    const isOutside = box.top < pane.top || box.top + BELOW_PX > pane.bottom;
    if (isOutside) this.node.scrollTop += box.top - pane.top - pane.height / 4;
    return isOutside;
  }
}

function pickInOther(index) {
  const pair = view.diff.pairs.findLast(([, other]) => other <= index);
  if (pair) jumpTo(pair[0]);
}

const [first, second] = [new Strip(byId("strip"), jumpTo), new Strip(byId("strip-b"), pickInOther)];

on("run", () => {
  first.draw(view.a, "a");
  second.draw(view.b, "b");
  byId("reading").classList.toggle("comparing", Boolean(view.b));
  const key = legend();
  key.append(el("span", { class: "alert" }, "alert"), el("span", { class: "bookmarked" }, "bookmark"));
  fill(byId("legend"), !view.b && key);
});
on("at", () => {
  first.point(view.at);
  second.point(view.diff?.partner.get(view.at));
});
on("marks", () => {
  first.node.querySelectorAll(".bookmarked").forEach((span) => span.classList.remove("bookmarked"));
  for (const { index } of view.a.bookmarks) first.spans[index]?.classList.add("bookmarked");
});
