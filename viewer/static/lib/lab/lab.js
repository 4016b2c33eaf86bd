// What the lab's pages share: their tabs, the models' names and their charts.

import { byId, el, fill } from "../dom.js";
import { api, Refusal, request } from "../requests.js";
import { mountShell } from "../shell.js";

/** @type {[string, string][]} */
const TABS = [
  ["/lab/", "Scope"],
  ["/lab/claims/", "Claims"],
  ["/lab/reflect/", "Reflection"],
  ["/lab/inject/", "Injection"],
];
let plotly;

export function mountLab() {
  const link = ([href, name]) => el("a", { href, "aria-current": location.pathname === href ? "page" : null }, name);
  const caution = el("span", { class: "tag warning", title: "Its results are leads, and its pages may change." }, "The lab is experimental");
  document.body.prepend(el("nav", { class: "tabs", "aria-label": "Lab" }, TABS.map(link), caution));
  mountShell();
}

/** The names are only suggestions, and a server that is down is reported when a job starts. */
export const suggestModels = () =>
  api("/api/models").then(({ models }) => fill(byId("models"), models.map((value) => el("option", { value }))), () => {});

export function loadPlotly() {
  plotly ??= new Promise((resolve, reject) => {
    const onerror = () => request("/lab/plotly.js").then(() => reject(new Refusal("The charts did not load.")), reject);
    document.head.append(el("script", { src: "/lab/plotly.js", onload: () => resolve(window.Plotly), onerror }));
  });
  return plotly;
}

/** A colour of base.css, such as "accent", as it is in the current scheme. */
export function colour(name) {
  const probe = document.body.appendChild(el("span", { hidden: true }));
  probe.style.color = `var(--${name})`;
  const value = getComputedStyle(probe).color;
  probe.remove();
  return value;
}

/** Plotly reads markup in labels, and a model's text must stay text. */
export const asLabel = (text) => text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;").replace(/%\{/g, "%&#123;");
