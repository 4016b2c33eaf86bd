// The earlier replays, and the form for a new one. The address holds its filter.

import { amend, filters, param } from "../../lib/address.js";
import { byId, el, fieldsOf, fill, filledIn, find } from "../../lib/dom.js";
import { namedFilters } from "../../lib/filter_words.js";
import { plural } from "../../lib/format.js";
import { listJobs, startJob } from "../../lib/lab/jobs.js";
import { suggestModels } from "../../lib/lab/lab.js";
import { Newest } from "../../lib/newest.js";
import { api } from "../../lib/requests.js";
import { leftOutLines } from "./result.js";

const form = find("form", "#new");
const [fields, start, plan] = [fieldsOf(form), find("button", ".primary", form), byId("plan")];
const newest = new Newest();
let typing, isStarting;

const filter = () => [...filters()];

function params() {
  const valueOf = (name, text) => (fields[name].type === "number" ? Number(text) : name === "thinking" ? text === "true" : text.trim());
  const given = filledIn(form).filter(([name]) => !["system", "replaces"].includes(name));
  const { limit, score_tokens: scored, ...change } = Object.fromEntries(given.map(([name, text]) => [name, valueOf(name, text)]));
  if (fields.replaces.checked) change.system = fields.system.value;
  return { filter: Object.fromEntries(filter()), limit, score_tokens: scored, change };
}

function drawFilter() {
  const chip = ({ text, removal }) => {
    const onclick = () => {
      amend(removal);
      drawFilter();
      loadPlan();
    };
    return el("button", { type: "button", class: "tag notable", "aria-label": `Remove the filter ${text}`, onclick }, `${text} ✕`);
  };
  const list = el("a", { href: `/thoughts/?${new URLSearchParams(filter())}` }, "Choose them in the list");
  fill(byId("filter"), el("span", {}, filter().length ? "Turns with" : "All turns."), namedFilters().map(chip), list);
}

function drawPlan({ turns, rounds, left_out: leftOut, seconds: time, change, scored }) {
  const steps = rounds > turns ? `, in ${plural(rounds, "request")},` : "";
  const estimate = time < 90 ? `${Math.ceil(time)} s` : time < 7200 ? `${Math.round(time / 60)} min` : `${Math.round(time / 3600)} hours`;
  fill(
    plan,
    turns
      ? el("p", {}, el("b", {}, plural(turns, "turn")), `${steps} will be replayed with ${change}.`, time > 0 && ` At the recorded speed that takes about ${estimate}.`)
      : el("p", { class: "amber" }, "No turn that matches can be replayed."),
    turns > 0 && change === "no change" && el("p", { class: "quiet" }, "That measures how much the model differs from itself, which later comparisons show beside their figures."),
    turns > 0 && scored > 0 && el("p", { class: "quiet" }, `On llama-server, another file of the same model also scores up to ${plural(scored, "token")} of each recorded reply. That takes about as long as writing them, on top of the replay.`),
    leftOutLines(leftOut),
  );
  start.disabled = !turns || isStarting;
}

const refused = ({ message }) => fill(plan, el("p", { class: "amber" }, message));

function loadPlan() {
  start.disabled = true;
  return newest.show(api("/api/replays/plan", "POST", { params: params() }), drawPlan, refused);
}

async function submit(event) {
  event.preventDefault();
  if (isStarting) return;
  start.disabled = isStarting = true;
  try {
    location.assign(`?job=${(await startJob("replay", params())).id}`);
  } catch (error) {
    refused(error);
    start.disabled = isStarting = false;
  }
}

export async function showStart() {
  byId("start").hidden = false;
  drawFilter();
  suggestModels();
  listJobs(byId("earlier"), "kind=replay", (job) => plural(job.calls, "request"));
  form.addEventListener("submit", submit);
  const { servers, system } = await api(`/api/replays/choices?${new URLSearchParams({ system_of: param("system_of") })}`);
  fields.upstream.append(...servers.map(({ name, url }) => el("option", { value: name }, url ? `${name}: ${url}` : name)));
  fields.model.value ||= param("with_model");
  if (system != null) {
    fields.system.value = system;
    fields.replaces.checked = find("details", "#prompt").open = true;
  }
  form.addEventListener("input", ({ target }) => {
    if (target === fields.system) fields.replaces.checked = true;
    clearTimeout(typing);
    typing = setTimeout(loadPlan, 250);
  });
  // Back may bring the page out of the browser's cache, with its button still held.
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
  await loadPlan();
}
