// The findings of `thinktap doctor`. Those that run the model wait for the button.

import { byId, el, fill } from "../../lib/dom.js";
import { api } from "../../lib/requests.js";

const HINT = "Sends a loaded model about 15 short requests, and checks the whole database. Nothing is recorded.";
const findings = el("div");
const progress = el("span", { class: "quiet", role: "status" }, "Checking…");
const button = el("button", { disabled: true, onclick: () => examine("POST") }, "Test the server");

const row = ({ check, status, detail, fix }) =>
  el(
    "div",
    { class: "finding" },
    el("span", { class: `tag ${status}` }, status),
    el("span", { class: "name" }, check),
    el("div", {}, detail, fix && el("div", { class: "quiet" }, "Fix: ", withCode(fix))),
  );

const withCode = (text) => text.split("`").map((piece, at) => (at % 2 ? el("code", {}, piece) : piece));

async function examine(method) {
  button.disabled = true;
  if (method === "POST") progress.textContent = "Testing. On a slow model this takes a few minutes.";
  try {
    const { sections } = await api("/api/doctor", method);
    fill(
      findings,
      sections.map((section) => [el("h3", { class: "quiet" }, section.title), section.findings.map(row)]),
    );
  } finally {
    button.disabled = false;
    progress.textContent = HINT;
  }
}

fill(byId("doctor"), el("h2", {}, "Doctor"), el("div", { class: "row" }, button, progress), findings);
examine("GET");
