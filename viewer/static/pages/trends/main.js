// Flag rate, guesses and confidence over time, for each model or system prompt.

import { filters, onAddressChange } from "../../lib/address.js";
import { byId, el, fill, refill, svg } from "../../lib/dom.js";
import { percent, plural } from "../../lib/format.js";
import { Newest } from "../../lib/newest.js";
import { api } from "../../lib/requests.js";
import { mountShell } from "../../lib/shell.js";
import { baselineMenu, by, nameOf, SHAPES, table } from "./table.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [44, 16, 10, 196];

const time = (point) => Date.parse(`${point.start}T12:00`);

function chart(allSeries, measure, title, width) {
  const points = allSeries.flatMap((series) => series.points).filter((point) => point[measure] != null);
  if (!points.length) return el("p", { class: "quiet" }, "Nothing has been measured yet.");
  const [first, last] = [Math.min(...points.map(time)), Math.max(...points.map(time))];
  const top =
    measure === "confidence" ? 1 : Math.min(1, Math.ceil(Math.max(...points.map((p) => p[measure])) * 5 + 0.3) / 5);
  const across = (share) => LEFT + 12 + share * (width - LEFT - RIGHT - 24);
  const x = (point) => across(last > first ? (time(point) - first) / (last - first) : 0.5);
  const y = (share) => BOTTOM - (Math.min(share, top) / top) * (BOTTOM - TOP);
  const grid = [0, 0.25, 0.5, 0.75, 1].map((step) => [
    svg("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(step * top), y2: y(step * top) }),
    svg("text", { x: LEFT - 8, y: y(step * top) + 4, "text-anchor": "end" }, percent(step * top)),
  ]);
  let labelled = -Infinity;
  const dates = points
    .toSorted((a, b) => time(a) - time(b))
    .map((point) => {
      if (x(point) - labelled < 90) return null;
      labelled = x(point);
      const date = new Date(time(point)).toLocaleDateString([], { day: "numeric", month: "short" });
      return svg("text", { x: x(point), y: BOTTOM + 18, "text-anchor": "middle" }, date);
    });
  const lines = allSeries.map((series, index) => {
    const own = series.points.filter((point) => point[measure] != null);
    // Side by side, so that the intervals of one day can be told apart.
    const at = (p) => x(p) + (index - (allSeries.length - 1) / 2) * 5;
    const interval = (p) =>
      svg("line", { class: "interval", x1: at(p), x2: at(p), y1: y(p.interval[0]), y2: y(p.interval[1]) });
    const tip = (p) => `${nameOf(series)}\n${p.start}: ${percent(p[measure])}, ${plural(p.turns, "turn")}`;
    return svg(
      "g",
      { class: `series${index}` },
      measure === "flag_rate" && own.map(interval),
      svg("polyline", { points: own.map((p) => `${at(p)},${y(p[measure])}`).join(" ") }),
      own.map((p) =>
        svg("text", { class: "point", x: at(p), y: y(p[measure]) }, SHAPES[index], svg("title", {}, tip(p))),
      ),
    );
  });
  return svg(
    "svg",
    { class: "chart", role: "img", "aria-label": `${title} over time; the table has the totals` },
    grid,
    dates,
    lines,
  );
}

const card = (title, note, ...body) =>
  el("section", { class: "card" }, el("h2", {}, title), el("p", { class: "quiet" }, note), body);

function drawCharts({ bucket, series }) {
  const root = byId("charts");
  const plot = (measure, title, note) => card(title, note, chart(series, measure, title, root.clientWidth - 42));
  fill(
    root,
    series.length > 0 && [
      plot("flag_rate", "Flag rate", `The share of each ${bucket}'s turns with a warning. The pale bar is its 95% interval.`),
      series.some((each) => each.with_risk) && plot("guess_rate", "Likely guesses", "Their share of the answers that state facts."),
      plot("confidence", "Confidence", "The mean probability of the answers' tokens."),
    ],
  );
}

function draw(trends) {
  const { series, left_out: leftOut } = trends;
  const totals = () =>
    card(
      "Totals",
      "A difference may also come from what was asked. A replay asks both the same.",
      series.length > 1 && baselineMenu(series),
      table(series),
      leftOut > 0 && el("p", { class: "quiet" }, `Not shown: ${plural(leftOut, `older, smaller ${by}`)}.`),
    );
  refill(byId("trends"), series.length ? totals() : el("p", { class: "card" }, "Trends appear once some turns have been recorded."));
  drawCharts(trends);
  onresize = () => drawCharts(trends);
}

const newest = new Newest();
const load = () => newest.show(api(`/api/trends?${new URLSearchParams({ ...Object.fromEntries(filters("baseline")), by })}`), draw);

mountShell();
byId(`by-${by}`).setAttribute("aria-current", "true");
onAddressChange(load);
load();
