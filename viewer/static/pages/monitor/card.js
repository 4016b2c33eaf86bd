// One turn on the monitor. Streaming text is only ever appended to, so a selection and a scroll position survive.

import { el, fill } from "../../lib/dom.js";
import { flagParts } from "../../lib/flags.js";
import { clock, count, metaText, percent, plural, seconds } from "../../lib/format.js";
import { api } from "../../lib/requests.js";
import { shadeOf } from "../../lib/shading.js";
import { originName, riskWords } from "../../lib/tags.js";

const STAGES = {
  waiting: "Waiting for the first token",
  blocking: "Waiting for the whole reply (not streamed)",
  thinking: "Thinking",
  calling: "Calling a tool",
  answering: "Answering",
  awaiting_tools: "Waiting for tool results",
  complete: "Done",
  cancelled: "Cancelled",
  interrupted: "Interrupted",
  error: "Failed",
};
const ACTIONS = { answer: "Answer now", stop: "Stop" };
const AT_END_PX = 24;
const PIECES_PER_BLOCK = 500;
const MOST_BLOCKS = 8;

export class Card {
  #id;
  #stage = el("span");
  #tags = el("span", { class: "tags" });
  #progress = el("span", { class: "reading" });
  #buttons = el("span", { class: "buttons" });
  #offered = "";
  #refusal = el("p", { class: "failure", role: "alert", hidden: true });
  #rounds = new Map();
  #question = el("h2", { dir: "auto" });
  #earlier = el("p", { class: "quiet" });
  #body = el("div");
  #flags = el("div", { class: "flags" });
  #foot = el("footer", { class: "row" });

  constructor(id, facts) {
    this.#id = id;
    this.started = Date.parse(facts.started_at);
    this.#question.textContent = facts.question.trim() || "No question";
    const head = el("div", { class: "row" }, this.#stage, this.#progress, originTag(facts), this.#tags, el("time", { datetime: facts.started_at }, clock(facts.started_at)), this.#buttons);
    this.node =
      facts.kind === "background"
        ? el("p", { class: "background" })
        : el("article", {}, head, this.#refusal, this.#question, this.#flags, this.#earlier, this.#body, this.#foot);
  }

  update({ facts, rounds = [] }) {
    if (facts?.kind === "background") {
      fill(this.node, ["Background request", STAGES[facts.stage], facts.agent, facts.question].filter(Boolean).join(" · "));
      return;
    }
    const following = [...this.#rounds.values()].flatMap((round) => round.streams).filter((stream) => stream.isAtEnd);
    for (const change of rounds) {
      if (!this.#rounds.has(change.number)) {
        const round = new RoundView(change.number);
        this.#rounds.set(change.number, round);
        this.#body.append(round.node);
        following.push(...round.streams.filter((stream) => !facts?.stored || stream.part === "thinking"));
      }
      this.#rounds.get(change.number).update(change);
    }
    if (facts) this.#show(facts);
    for (const stream of following) stream.scrollToEnd();
  }

  #show(facts) {
    const finished = facts.stored && facts.stage !== "awaiting_tools";
    this.node.className = `card turn ${finished ? "finished" : facts.stored ? "paused" : "active"}`;
    for (const [number, round] of this.#rounds) {
      round.showNumber(facts.round_count > 1);
      if (number >= facts.first_round && number < facts.round_count) continue;
      round.node.remove();
      this.#rounds.delete(number);
    }
    this.#earlier.hidden = !facts.first_round;
    fill(this.#earlier, `${plural(facts.first_round, "earlier round")} not shown`);
    const tags = [facts.model, facts.agent, facts.label, ...Object.entries(facts.meta).map(metaText)];
    fill(this.#tags, tags.filter(Boolean).map((text) => el("span", { class: "tag" }, text)));
    fill(this.#stage, facts.progress ? "Reading the prompt" : STAGES[facts.stage]).className = `stage ${facts.stage}`;
    fill(this.#progress, facts.progress && promptProgress(facts.progress)).hidden = !facts.progress;
    this.#offer(facts.actions ?? [], facts.round_count - 1);
    fill(this.#flags, flagLines(facts));
    fill(
      this.#foot,
      figures(facts).map((figure) => el("span", {}, figure)),
      facts.stored && el("a", { href: recordOf(this.#id) }, "Open the record"),
    );
  }

  // Each round gets buttons of its own, so a press that began in one round never ends the next.
  #offer(actions, round) {
    const offered = [round, ...actions].join();
    if (offered === this.#offered) return;
    this.#offered = offered;
    this.#buttons.hidden = !actions.length;
    const press = async (action) => {
      this.#refusal.hidden = true;
      try {
        await api(`/api/live/${encodeURIComponent(this.#id)}`, "POST", { action, round });
      } catch (error) {
        fill(this.#refusal, error.message).hidden = false;
      }
    };
    fill(this.#buttons, actions.map((action) => el("button", { type: "button", onclick: () => press(action) }, ACTIONS[action])));
  }
}

class RoundView {
  #calls = el("div");
  #error = el("p", { class: "failure", hidden: true });
  #number;

  constructor(number) {
    this.#number = el("h3", { class: "number", hidden: true }, `Round ${number + 1}`);
    this.streams = [new Stream("thinking", "Thinking"), new Stream("answer", "Answer")];
    this.node = el("div", { class: "round" }, this.#number, this.streams.map(({ node }) => node), this.#calls, this.#error);
  }

  showNumber(shown) {
    this.#number.hidden = !shown;
  }

  update(change) {
    for (const stream of this.streams) if (change[stream.part]) stream.update(change[stream.part]);
    if (change.calls) fill(this.#calls, change.calls.map(callLine));
    if (change.error) fill(this.#error, change.error).hidden = false;
  }
}

class Stream {
  #text;
  #shortened = el("span", { hidden: true }, " · only its end is shown");

  constructor(part, title) {
    this.part = part;
    this.#text = el("div", { class: `stream verbatim ${part}`, dir: "auto", tabindex: 0, role: "group", "aria-label": title });
    this.node = el("div", { hidden: true }, el("h3", { class: "eyebrow" }, title, this.#shortened), this.#text);
  }

  get isAtEnd() {
    return this.#text.scrollHeight - this.#text.scrollTop - this.#text.clientHeight < AT_END_PX;
  }

  scrollToEnd() {
    this.#text.scrollTop = this.#text.scrollHeight;
  }

  update({ afresh, pieces }) {
    const kept = pieces.slice(-PIECES_PER_BLOCK * MOST_BLOCKS);
    if (afresh || kept.length < pieces.length) {
      this.#text.replaceChildren();
      this.#shortened.hidden = kept.length === pieces.length;
    }
    for (const [piece, p] of kept) {
      const text = this.#text.firstChild ? piece : piece.trimStart();
      if (text) this.#add(text, p);
    }
    while (this.#text.childElementCount > MOST_BLOCKS) {
      this.#text.firstChild?.remove();
      this.#shortened.hidden = false;
    }
    this.node.hidden = !this.#text.firstChild;
  }

  // In blocks that end with a line, so that a new token does not lay out a long text all over again.
  #add(text, p) {
    const block = this.#text.lastElementChild ?? this.#text.appendChild(el("div"));
    // Shaded white space would leave stubs at the ends of lines.
    const words = text.trimStart();
    if (words !== text) block.append(text.slice(0, text.length - words.length));
    if (words) block.append(el("span", { class: shadeOf(p), title: p == null ? "not measured" : percent(p) }, words));
    if (text.endsWith("\n") && block.childElementCount >= PIECES_PER_BLOCK) this.#text.append(el("div"));
  }
}

const recordOf = (id) => `/thoughts/?turn=${encodeURIComponent(id)}`;

function promptProgress([read, total]) {
  return [el("progress", { value: read, max: total, "aria-label": "Prompt read" }), `${count(read)} of ${plural(total, "token")}`];
}

function originTag({ origin, parent_id }) {
  if (parent_id) return el("span", { class: "tag" }, `${originName(origin)} of `, el("a", { href: recordOf(parent_id) }, "another turn"));
  return origin !== "client" && el("span", { class: "tag" }, originName(origin));
}

function callLine(call) {
  const outcome = call.error ?? call.result;
  return el("pre", { class: "call" }, el("b", {}, call.name), ` ${call.arguments}`, outcome && el("span", { class: call.error ? "failure" : "quiet" }, `\n→ ${outcome}`));
}

const flagLines = ({ flags = [], explanations, round_count: rounds }) =>
  flags.map((flag, index) => el("p", {}, flagParts(flag, explanations[index], rounds > 1 && `round ${flag.round + 1}`)));

function figures(facts) {
  return [
    facts.speed == null ? "Speed unknown" : `${facts.speed.toFixed(facts.speed < 10 ? 1 : 0)} tokens/s`,
    context(facts),
    facts.duration_s != null && seconds(facts.duration_s),
    riskWords(facts),
    facts.why_no_probs && `No probabilities: ${facts.why_no_probs}`,
    facts.reviewed && !facts.flags.length && "No flags",
  ].filter(Boolean);
}

function context({ context_used: used, context_size: size, stored }) {
  if (used == null) return `Context use not reported${stored ? "" : " yet"}${size ? ` (size ${count(size)})` : ""}`;
  if (!size) return `Context ${plural(used, "token")}, size unknown`;
  const meter = el("meter", { value: used, max: size, high: size * 0.85, optimum: 0, "aria-label": "Context used" });
  return [meter, `Context ${percent(used / size)} full (${count(used)} of ${count(size)})`];
}
