// Draws a Plotly figure that the server defined. Reports inline this file, so it imports nothing.

const VARIABLE = /^var\(--[\w-]+\)$/;
const CLEAR = "rgba(0,0,0,0)";
const CONFIG = { displaylogo: false, responsive: true, modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]] };

/** A figure names its colours as `var(--accent)`, and they are looked up in the current scheme. */
export function drawFigure(Plotly, node, figure) {
  const probe = document.body.appendChild(document.createElement("span"));
  const known = new Map();
  const resolve = (variable) => {
    probe.style.color = variable;
    return known.set(variable, getComputedStyle(probe).color).get(variable);
  };
  const axis = { gridcolor: "var(--sunken)", linecolor: "var(--line)", zeroline: false, ticks: "", ticklabelstandoff: 4, automargin: true, title: { standoff: 8 } };
  const theme = {
    font: { family: getComputedStyle(node).fontFamily, size: 12, color: "var(--quiet)" },
    paper_bgcolor: CLEAR,
    plot_bgcolor: CLEAR,
    margin: { l: 48, r: 12, t: 28, b: 40 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    hoverlabel: { bgcolor: "var(--paper)", bordercolor: "var(--line)", font: { color: "var(--ink)" } },
    modebar: { bgcolor: CLEAR, color: "var(--quiet)", activecolor: "var(--accent)" },
    // On a touch screen a drag scrolls the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    xaxis: { ...axis, showgrid: false },
    yaxis: axis,
  };
  const themed = JSON.stringify({ data: figure.data, layout: { ...figure.layout, template: { layout: theme } } });
  const { data, layout } = JSON.parse(themed, (_, value) =>
    typeof value === "string" && VARIABLE.test(value) ? (known.get(value) ?? resolve(value)) : value,
  );
  probe.remove();
  node.style.height = `${layout.height}px`;
  return Plotly.react(node, data, layout, CONFIG);
}

/** For a report: draws each element that has a `data-figure`, and again for another scheme or for print. */
export function drawReportFigures() {
  let drawnInk;
  const drawAll = (scheme) => {
    document.documentElement.style.colorScheme = scheme;
    const ink = getComputedStyle(document.body).color;
    if (ink === drawnInk) return;
    drawnInk = ink;
    for (const node of document.querySelectorAll("[data-figure]")) drawFigure(window.Plotly, node, JSON.parse(node.getAttribute("data-figure") ?? ""));
  };
  drawAll("");
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => matchMedia("print").matches || drawAll(""));
  addEventListener("beforeprint", () => drawAll("light"));
  addEventListener("afterprint", () => drawAll(""));
}
