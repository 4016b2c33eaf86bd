// Which shade a token gets. shading.css says how each looks.

import { el } from "./dom.js";

// Log-probabilities are stored to four decimals, which must not push a 90% into the next shade.
const ROUNDING = 1e-4;
const SHADES = [
  [0.9, "p90", "90% or more"],
  [0.6, "p60", "60–90%"],
  [0.3, "p30", "30–60%"],
  [0, "p0", "under 30%"],
];

export const shadeOf = (p) => (p == null ? "unmeasured" : SHADES.find(([floor]) => p + ROUNDING >= floor)[1]);

export const legend = () =>
  el(
    "div",
    { class: "legend" },
    SHADES.map(([, shade, name]) => el("span", { class: shade }, name)),
    el("span", { class: "unmeasured" }, "not measured"),
  );
