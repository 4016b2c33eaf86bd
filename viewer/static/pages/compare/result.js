// A replay: its progress, then the verdict, the measures and the pairs that differ most.

import { el, fill, refill } from "../../lib/dom.js";
import { count, dayAndTime, plural } from "../../lib/format.js";
import { followJob } from "../../lib/lab/jobs.js";
import { Newest } from "../../lib/newest.js";
import { api, Refusal } from "../../lib/requests.js";
import { tag } from "../../lib/tags.js";
import { loadPair, quiet } from "./pair.js";
import { partingSection } from "./parting.js";

const FINDINGS = { better: ["B is better", "notable"], worse: ["B is worse", "bad"], more: ["B has more", ""], fewer: ["B has fewer", ""] };
const TIME_MARKS = { other_day: "Times from different days", other_cache: "Times with a different state of the cache" };
const PAIRS_AT_ONCE = 5;
const newest = new Newest();

export const leftOutLines = (leftOut) =>
  leftOut.map(({ rounds, why, setting }) =>
    quiet(`Left out: ${plural(rounds, "request")}, because ${why}.`, setting && [" ", el("code", {}, setting), " keeps that from now on."]),
  );

function verdict(result) {
  const { a, b, tie, words } = result.tally;
  const vote = el("a", { class: "button", href: `?job=${result.job}&vote=1` }, "Vote blind");
  const noNoise = result.is_changed && quiet("How much the model differs from itself is not known. ", el("a", { href: `?${new URLSearchParams(result.filter)}` }, "Replay with no change"), " to see it.");
  return el(
    "section",
    { class: "card verdict" },
    el("p", {}, result.verdict),
    el("p", {}, el("b", {}, "A"), ` is the record: ${result.a_name}. `, el("b", {}, "B"), ` is the replay: ${result.b_name}.`),
    result.noise ? el("p", {}, `${result.noise.words} `, el("a", { href: `?job=${result.noise.job}` }, "See that replay")) : noNoise,
    result.notes.map((note) => quiet(note)),
    leftOutLines(result.left_out),
    result.turns > 0 && el("div", { class: "row" }, vote, el("span", {}, a + b + tie ? words : "Vote before you read the pairs below, which show the names.")),
  );
}

function measures({ differences }) {
  const hasNoise = differences.some((each) => each.noise_text);
  const heads = ["A", "B", "Change", "95% interval", ...(hasNoise ? ["Against itself"] : []), "Turns"];
  const row = (each) => {
    const cells = [each.a_text, each.b_text, each.change_text, each.interval_text, ...(hasNoise ? [each.noise_text] : []), count(each.turns)];
    return el(
      "tr",
      { class: `${each.name.startsWith("warning:") ? "kind" : ""} ${each.is_fair ? "" : "quiet"}` },
      el("th", { scope: "row" }, `${each.label} `, each.finding && tag(...FINDINGS[each.finding]), each.caveat && el("small", {}, each.caveat)),
      cells.map((text, index) => el("td", { "data-name": heads[index] }, text)),
    );
  };
  const head = el("tr", {}, ["Measure", ...heads].map((text) => el("th", { scope: "col" }, text)));
  return el(
    "section",
    { class: "card measures" },
    el("h2", {}, "Measures"),
    el("table", {}, el("thead", {}, head), el("tbody", {}, differences.map(row))),
    quiet("Each interval is for its measure alone. A label is given only to a change that stands once all the measures are allowed for."),
  );
}

/** A few at a time, since each is read and rendered only when it is asked for. */
function differing({ most_different: pairs }) {
  const list = el("div");
  const draw = ({ a, b, round, is_reference: isReference, time_marks: marks }) => {
    const tags = [isReference && tag("You rated A good", "notable"), marks.map((name) => tag(TIME_MARKS[name]))];
    const place = list.appendChild(el("article"));
    loadPair({ a, b, round }, tags).then((nodes) => fill(place, nodes));
  };
  const more = el("button", { onclick: showMore }, "Show more pairs");
  function showMore() {
    pairs.slice(list.children.length, list.children.length + PAIRS_AT_ONCE).forEach(draw);
    more.hidden = list.children.length === pairs.length;
  }
  showMore();
  return el("section", { class: "differing" }, el("h2", {}, "The pairs that differ most"), list, more);
}

const drawResult = (result) => [
  verdict(result),
  result.differences.length > 0 && measures(result),
  partingSection(result.parting),
  result.most_different.length > 0 && differing(result),
];

export async function showReplay(root, typed) {
  const job = await api(`/api/jobs/${encodeURIComponent(typed)}`);
  if (job.kind !== "replay") throw new Refusal(`the job ${job.id} is not a replay`);
  const [bar, body] = [el("div", { class: "job" }), el("div")];
  const back = el("a", { class: "button", href: "/compare/" }, "All replays");
  fill(root, el("div", { class: "row heading" }, el("h1", {}, `Replay with ${job.title}`), back), el("span", { class: "quiet" }, dayAndTime(job.started_at)), bar, body);
  const load = () => {
    fill(body, quiet("Working out the result…"));
    const failure = ({ message }) => fill(body, el("p", { role: "alert" }, message));
    return newest.show(api(`/api/replays/${job.id}`), (result) => fill(body, drawResult(result)), failure);
  };
  let shown;
  await followJob(job.id, bar, ({ status }) => {
    if (status === shown) return null;
    shown = status;
    if (status !== "running") return load();
    newest.cancel();
    const peek = el("button", { class: "link", onclick: load }, "Show the result so far");
    return refill(body, quiet("The replay goes on if you close this page, and gives way to your clients. ", peek));
  });
}
