// One loop as it runs: its summary, its iterations, the one that is arriving, and its exports.

import { param } from "../../lib/address.js";
import { byId, el, fill } from "../../lib/dom.js";
import { followJob, leaveJob } from "../../lib/lab/jobs.js";
import { api, request } from "../../lib/requests.js";
import { showCharts } from "./views.js";

const IDS = ["welcome", "loop", "title", "job", "summary", "iterations", "arriving", "exports"];
const [welcome, whole, title, bar, summary, iterations, arriving, exports] = IDS.map(byId);

export function hideLoop() {
  leaveJob(bar);
  [summary, iterations].forEach((node) => fill(node));
  showCharts([]);
  [whole.hidden, welcome.hidden] = [true, false];
}

/** `changed` is called whenever the loop gains an iteration, ends or resumes. */
export function showLoop(id, changed) {
  let drawn;
  return followJob(id, bar, async (job, isNewest) => {
    const progress = `${job.status} ${job.state.iterations?.length}`;
    if (progress !== drawn) {
      const loop = await api(`/api/reflect/loops/${job.id}`);
      if (!isNewest()) return;
      draw(loop);
      changed();
    }
    drawn = progress;
    drawArriving(job.arriving);
  });
}

function draw({ question, html, charts }) {
  [whole.hidden, welcome.hidden] = [false, true];
  title.textContent = question;
  exports.hidden = !html.iterations.length;
  // The server made this HTML, with every text escaped. Iterations on the page stay, with whatever is open in them.
  summary.innerHTML = html.summary;
  for (const markup of html.iterations.slice(iterations.children.length)) {
    iterations.appendChild(el("article", { class: "card iteration" })).innerHTML = markup;
  }
  showCharts(charts);
}

function drawArriving(step) {
  arriving.hidden = !step || Boolean(iterations.querySelector(`a[href$="${CSS.escape(step.turn_id)}"]`));
  if (arriving.hidden) return;
  fill(
    arriving,
    el("header", { class: "row" }, el("h3", {}, `Iteration ${iterations.children.length + 1}`), el("span", { class: "tag" }, "arriving")),
    step.reasoning && el("p", { class: "verbatim reasoning", dir: "auto" }, step.reasoning.trim()),
    el("p", { class: "verbatim", dir: "auto" }, step.text.trim()),
  );
}

/** Fetched rather than linked, so that a failure, such as a missing browser for the PDF, is said on the page. */
async function download(format) {
  const response = await request(`/lab/reflect/report/${encodeURIComponent(param("job"))}?format=${format}`);
  const name = decodeURIComponent(response.headers.get("Content-Disposition")?.split("''")[1] ?? "");
  const href = URL.createObjectURL(await response.blob());
  el("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

for (const button of exports.querySelectorAll("button")) {
  button.addEventListener("click", async () => {
    const text = button.textContent;
    Object.assign(button, { disabled: true, textContent: "Exporting…" });
    await download(button.value).finally(() => Object.assign(button, { disabled: false, textContent: text }));
  });
}
