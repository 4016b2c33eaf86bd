// Blind voting. The page is never told which side is which, nor who leads.

import { el, fill, refill } from "../../lib/dom.js";
import { plural } from "../../lib/format.js";
import { api } from "../../lib/requests.js";
import { question, quiet, reply } from "./pair.js";

const CHOICES = [
  { choice: "first", text: "1 is better", keys: ["1", "ArrowLeft"] },
  { choice: "tie", text: "Equal", keys: ["0", "=", "t"] },
  { choice: "second", text: "2 is better", keys: ["2", "ArrowRight"] },
];
const UNDO_KEYS = ["u", "Backspace"];

const side = (title, said) => el("section", { class: "card side" }, el("h2", {}, title), reply(said));

export async function showVoting(root, job) {
  const path = `/api/replays/${encodeURIComponent(job)}/votes`;
  const [pair, choices, progress] = [el("div"), el("div", { class: "row" }), el("p", { role: "status" })];
  const cast = [];
  let ballot, isBusy;

  function draw({ next, votes, words }) {
    ballot = next;
    const button = (text, key, onclick, disabled) => el("button", { "data-key": key, onclick, disabled }, `${text} `, el("kbd", { "aria-hidden": true }, key));
    // The second click of a double click would land on a pair that has not been read.
    const buttons = CHOICES.map(({ choice, text, keys }) => button(text, keys[0], ({ detail }) => detail > 1 || vote(choice), !next));
    refill(choices, buttons, button("Undo", "u", undo, !cast.length));
    const sides = next && el("div", { class: "sides" }, side("Reply 1", next.first), side("Reply 2", next.second));
    fill(pair, next ? [question(next), sides] : quiet("No pair is left to vote on."));
    fill(progress, votes > 0 && `${plural(votes, "vote")}. ${words} `, el("a", { href: `?job=${encodeURIComponent(job)}` }, "See the tally"));
    scrollTo(0, 0);
  }

  async function send(position, choice, onStored) {
    if (isBusy) return;
    isBusy = true;
    try {
      const answer = await api(path, "POST", { position, choice });
      onStored();
      draw(answer);
    } finally {
      isBusy = false;
    }
  }

  const vote = (choice) => ballot && send(ballot.position, choice, () => cast.push(ballot.position));
  const undo = () => cast.length > 0 && send(cast.at(-1), null, () => cast.pop());

  draw(await api(path));
  const about = quiet("Which reply is better? The sides are shuffled for each pair, and pairs that are word for word the same are skipped.");
  fill(root, el("h1", {}, "Blind vote"), about, pair, el("div", { class: "row choices" }, choices, progress));
  addEventListener("keydown", (event) => {
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    const chosen = CHOICES.find(({ keys }) => keys.includes(event.key));
    if (chosen) vote(chosen.choice);
    else if (UNDO_KEYS.includes(event.key)) undo();
  });
}
