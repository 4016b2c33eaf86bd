// Which shade a token gets. shading.css says how each looks.

import { el } from "./dom.js";
import limits from "./shade_limits.js";

/** Below this a token or a fact counts as unsure. */
export const UNSURE = limits.shades[1].floor;

export const shadeOf = (p) => (p != null && limits.shades.find(({ floor }) => p + limits.rounding >= floor)?.name) || "unmeasured";

export const legend = () =>
  el(
    "div",
    { class: "legend" },
    limits.shades.map(({ name, label }) => el("span", { class: name }, label)),
    el("span", { class: "unmeasured" }, "not measured"),
  );
