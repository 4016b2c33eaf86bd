// Which shade a token gets. shading.css says how each looks.

import { el } from "./dom.js";

const SHADES = [
  [0.9, "p90", "90% or more"],
  [0.6, "p60", "60–90%"],
  [0.3, "p30", "30–60%"],
  [0, "p0", "under 30%"],
];

export const shadeOf = (p) => (p == null ? "unmeasured" : SHADES.find(([floor]) => p >= floor)[1]);

export const legend = () =>
  el(
    "div",
    { class: "legend" },
    SHADES.map(([, shade, name]) => el("span", { class: shade }, name)),
    el("span", { class: "unmeasured" }, "not measured"),
  );
