// Rows of lines over one axis of tokens. The cursor lies on top, so that a step never redraws them.

import { el } from "../../../lib/dom.js";
import { visible } from "../../../lib/lab/fork.js";
import { asLabel, colour, loadPlotly } from "../../../lib/lab/lab.js";
import { aboutRun, jumpTo, on, view } from "../view.js";

const MARGIN = { l: 34, r: 10, t: 2, b: 22 };
const TITLE_PX = 22;
const DOTTED_UP_TO = 120;

/** A null is a gap. A value between two gaps makes no line, so it gets a dot. */
export function line(x, y, name, tint) {
  // Where two runs agree, the first shows through the second. Dashes are slow to draw on a long line.
  const dash = tint === "other" && x.length <= 1000 ? "3px,3px" : "solid";
  const isLone = (value, at) => value != null && y[at - 1] == null && y[at + 1] == null;
  const trace = { x, y, name, mode: "lines", line: { color: colour(tint), width: x.length > 1000 ? 0.8 : 1.4, dash }, hovertemplate: "%{y:.2f}" };
  if (x.length <= DOTTED_UP_TO && dash === "solid") return [{ ...trace, mode: "lines+markers", marker: { size: 4 } }];
  return [trace, dots(x.filter((_, at) => isLone(y[at], at)), y.filter(isLone), "circle", tint, 3)];
}

export const dots = (x, y, symbol, tint, size = 9) => ({ x, y, mode: "markers", marker: { symbol, size, color: colour(tint) }, hoverinfo: "skip" });

export class Chart {
  /** @type {Plot} */
  plot = el("div");
  cursor = el("div", { class: "cursor", hidden: true });

  constructor(node) {
    node.append(this.plot, this.cursor);
    this.node = node;
    new ResizeObserver(() => this.plot.data && node.clientWidth && this.resize()).observe(node);
    on("at", () => this.point());
  }

  async resize() {
    if (this.width !== this.node.clientWidth) (await loadPlotly()).relayout(this.plot, { width: (this.width = this.node.clientWidth) });
  }

  /** Each row is {title, height, traces, range, threshold}. */
  async draw(rows) {
    const [run, isOpenStill] = [view.a, aboutRun.watch()];
    const Plotly = await loadPlotly();
    if (!isOpenStill()) return;
    const total = rows.reduce((sum, row) => sum + row.height + TITLE_PX, 0);
    const [quiet, grid] = [colour("quiet"), colour("sunken")];
    const last = Math.max(1, run.tokens.length - 1);
    /** @type {Record<string, any>} */
    const layout = {
      width: (this.width = this.node.clientWidth),
      height: total + MARGIN.t + MARGIN.b,
      margin: { ...MARGIN, autoexpand: false },
      font: { family: getComputedStyle(this.node).fontFamily, size: 11, color: quiet },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      showlegend: false,
      hovermode: "x unified",
      hoverlabel: { bgcolor: colour("paper"), bordercolor: colour("line"), font: { color: colour("ink") } },
      // On a touch screen a drag scrolls the page.
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
      uirevision: run.run_id,
      xaxis: { range: [-last / 100, last * 1.01], anchor: "free", position: 0, showgrid: false, zeroline: false, tickformat: ",d", dtick: last < 10 ? 1 : null, spikethickness: 1, spikecolor: quiet },
      annotations: [],
      shapes: [],
    };
    let top = total;
    const traces = rows.flatMap((row, index) => {
      const [number, ceiling] = [index ? index + 1 : "", (top - TITLE_PX) / total];
      top -= row.height + TITLE_PX;
      const scale = row.unit ? { range: [-0.06, 1.1], tickvals: [0, 1] } : { rangemode: "tozero", nticks: 3 };
      layout[`yaxis${number}`] = { domain: [top / total, ceiling], fixedrange: true, gridcolor: grid, zerolinecolor: grid, ...scale };
      layout.annotations.push({ text: row.title, xref: "paper", yref: "paper", x: 0, y: ceiling, xanchor: "left", yanchor: "bottom", showarrow: false });
      if (row.threshold)
        layout.shapes.push({ type: "line", xref: "paper", yref: `y${number}`, x0: 0, x1: 1, y0: row.threshold, y1: row.threshold, line: { color: colour("bad"), width: 1, dash: "dot" } });
      const [own, ...others] = row.traces.map((trace) => ({ ...trace, yaxis: `y${number}` }));
      const text = own.x.map((at) => asLabel(visible(run.tokens[at]?.text ?? "")));
      return [{ ...own, text, hovertemplate: "%{y:.2f}  %{text}" }, ...others];
    });
    const isFirst = !this.plot.data;
    await Plotly.react(this.plot, traces, layout, { displayModeBar: false, showTips: false, doubleClick: "reset" });
    if (isFirst) {
      this.plot.on?.("plotly_click", ({ points }) => jumpTo(points[0].x));
      this.plot.on?.("plotly_relayout", () => this.point());
    }
    this.point();
  }

  point() {
    if (!this.plot.layout) return;
    const [from, to] = this.plot.layout.xaxis.range;
    const share = (view.at - from) / (to - from);
    this.cursor.hidden = share < 0 || share > 1;
    this.cursor.style.transform = `translateX(${MARGIN.l + share * (this.width - MARGIN.l - MARGIN.r)}px)`;
  }
}
