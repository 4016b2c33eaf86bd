// What the run is and where its figures come from, and the tree of its branches.

import { byId, el, fill } from "../../../lib/dom.js";
import { originWords, unfinishedTag } from "../../../lib/lab/words.js";
import { api } from "../../../lib/requests.js";
import { branch, offerJob } from "../jobs.js";
import { aboutRun, linkToRun, on, scopePath, view } from "../view.js";
import { approximateTag, branchWords, sizeOf } from "../words.js";

const SETTINGS = { max_tokens: "most tokens", top_n: "top tokens", n_probs: "top tokens", chunk_size: "chunk size", temperature: "temperature", top_p: "top p", seed: "seed" };
const ENDINGS = { error: "failed", cancelled: "was stopped", interrupted: "was interrupted" };

function unfinished({ status, branch: fork }) {
  const rest = fork ? "The text up to the fork is its parent's, and the rest is only what had arrived." : "This is only what had arrived.";
  return ENDINGS[status] && el("p", { id: "unfinished", class: "amber" }, el("strong", {}, `This ${fork ? "branch" : "run"} ${ENDINGS[status]}. `), rest);
}

function lineage(fork) {
  const rerun = () => branch(fork.parent_run_id, fork.fork_index, {});
  return el(
    "div",
    { class: "row lineage" },
    el("span", {}, !fork.unchanged && "Branched with ", branchWords(fork), " of ", el("a", linkToRun({ turn: fork.parent_run_id, at: fork.fork_index }), "its parent")),
    approximateTag(fork),
    (fork.why ?? []).map((sentence) => el("span", { class: "quiet" }, sentence)),
    !fork.unchanged && el("button", { class: "link", onclick: rerun }, "Rerun the parent unchanged, to see how far it drifts anyway"),
  );
}

function drawAbout(run) {
  const { run_id: id, meta } = run;
  const settings = Object.entries(meta.generation_settings ?? {}).filter(([name, value]) => value != null && name in SETTINGS);
  const facts = [meta.model, sizeOf(run), meta.status === "awaiting_tools" && "waiting for tools", ...new Set(settings.map(([name, value]) => `${SETTINGS[name]} ${value}`))];
  const link = (href, text, more) => el("a", { class: "button", href, ...more }, text);
  const turn = encodeURIComponent(id);
  fill(
    byId("about"),
    el(
      "div",
      { class: "row" },
      el("p", { class: "prompt grow", dir: "auto" }, meta.prompt?.trim().slice(0, 1000) || meta.label || "(no prompt)"),
      link(`/thoughts/?turn=${turn}`, "In Thoughts"),
      link(`/lab/claims/?turn=${turn}&start=1`, "Check claims"),
      link(`${scopePath(id)}?download=1`, "Export", { download: true }),
    ),
    unfinished(meta),
    el("p", { class: "quiet" }, facts.filter(Boolean).join(" · ")),
    el("p", { id: "provenance", class: "quiet" }, meta.provenance.join(" ")),
    meta.branch && lineage(meta.branch),
  );
}

async function drawTree(open) {
  const isOpenStill = aboutRun.watch();
  const { root, runs, job } = await api(`${scopePath(open.run_id)}/tree`);
  if (!isOpenStill()) return;
  offerJob(job);
  const node = (run) => {
    const isOpen = run.id === open.run_id;
    const children = runs.filter(({ parent_id: parent }) => parent === run.id);
    const name = run.branch ? branchWords(run.branch) : run.id === root ? "The original" : run.label || originWords(run.origin);
    const at = run.parent_id === open.run_id ? run.branch?.fork_index : null;
    const compare = el("a", { class: "compare", ...linkToRun({ turn: open.run_id, at, b: run.id }) }, run.id === view.b?.run_id ? "is B" : "diff");
    return el(
      "li",
      {},
      el("div", { class: "row" }, el("a", { "aria-current": isOpen || null, ...linkToRun({ turn: run.id }) }, name), unfinishedTag(run.status), approximateTag(run.branch), !isOpen && compare),
      children.length > 0 && el("ul", {}, children.map(node)),
    );
  };
  fill(byId("tree"), el("h2", { class: "eyebrow" }, "Branches"), el("ul", {}, runs.filter(({ id }) => id === root).map(node))).hidden = runs.length < 2;
}

on("embedded", () => drawAbout(view.a));
on("run", () => {
  drawAbout(view.a);
  return drawTree(view.a);
});
