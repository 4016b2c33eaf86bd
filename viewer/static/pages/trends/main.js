// Flag rate, guesses and confidence over time, for each model or system prompt.

import { param, query } from "../../lib/address.js";
import { byId, el, fill, svg } from "../../lib/dom.js";
import { count, dayName, dayOf, percent, plural } from "../../lib/format.js";
import { api } from "../../lib/requests.js";
import { mountShell } from "../../lib/shell.js";

const SHAPES = ["●", "■", "▲", "◆", "▼", "★", "✚", "○"];
const [LEFT, RIGHT, TOP, BOTTOM] = [44, 16, 10, 196];
const by = param("by") === "prompt" ? "prompt" : "model";

const nameOf = (series) => series.title || series.key || (by === "prompt" ? "No system prompt" : "Unknown model");
const range = ([low, high]) => `${percent(low)} to ${percent(high)}`;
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

/** Only intervals that do not overlap count as a difference, which errs on the side of "too early". */
function verdict(series, before) {
  if (!before?.interval || !series.interval) return "";
  if (series.interval[1] < before.interval[0]) return "Flagged less";
  return series.interval[0] > before.interval[1] ? "Flagged more" : "No clear difference";
}

function table(allSeries) {
  const row = (series, index) => {
    const turns =
      series.key && `/thoughts/?${new URLSearchParams({ [by === "prompt" ? "prompt_hash" : "model"]: series.key })}`;
    const name = turns ? el("a", { href: turns }, nameOf(series)) : nameOf(series);
    return el(
      "tr",
      {},
      el(
        "th",
        { scope: "row" },
        el("span", { class: `series${index}`, "aria-hidden": true }, `${SHAPES[index]} `),
        name,
      ),
      el("td", {}, dayName(dayOf(series.first_at))),
      el("td", {}, count(series.turns)),
      el(
        "td",
        {},
        series.interval
          ? [percent(series.flag_rate), el("span", { class: "quiet" }, ` (${range(series.interval)})`)]
          : "–",
      ),
      el("td", {}, series.with_risk ? `${count(series.guesses)} of ${count(series.with_risk)}` : "–"),
      el("td", {}, verdict(series, allSeries[index - 1])),
    );
  };
  const heads = [
    by === "prompt" ? "System prompt" : "Model",
    "Since",
    "Turns",
    "Flagged (95% interval)",
    "Likely guesses",
    "Against the row above",
  ];
  return el(
    "table",
    {},
    el(
      "thead",
      {},
      el(
        "tr",
        {},
        heads.map((head) => el("th", { scope: "col" }, head)),
      ),
    ),
    el("tbody", {}, allSeries.map(row)),
  );
}

function draw({ bucket, series }) {
  const root = byId("trends");
  if (!series.length)
    return fill(root, el("p", { class: "card" }, "Trends appear once some turns have been recorded."));
  const card = (title, note, body) =>
    el("section", { class: "card" }, el("h2", {}, title), el("p", { class: "quiet" }, note), body);
  const width = root.clientWidth - 42;
  return fill(
    root,
    card(
      "Totals",
      "A difference may also come from what was asked.",
      el("div", { class: "scrolls", tabindex: 0 }, table(series)),
    ),
    card(
      "Flag rate",
      `The share of each ${bucket}'s turns with a warning. The pale bar is its 95% interval.`,
      chart(series, "flag_rate", "Flag rate", width),
    ),
    series.some((each) => each.with_risk) &&
      card(
        "Likely guesses",
        "Their share of the answers that state facts.",
        chart(series, "guess_rate", "Likely guesses", width),
      ),
    card(
      "Confidence",
      "The mean probability of the answers' tokens.",
      chart(series, "confidence", "Confidence", width),
    ),
  );
}

mountShell();
byId(`by-${by}`).setAttribute("aria-current", "true");
api(`/api/trends?${new URLSearchParams({ ...Object.fromEntries(query()), by })}`).then((trends) => {
  draw(trends);
  addEventListener("resize", () => draw(trends));
});
