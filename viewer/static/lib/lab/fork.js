// The form that branches from a token, in the scope and on the thoughts page.

import { el } from "../dom.js";
import { percent } from "../format.js";

const NUMBERED = 5;

export const visible = (text) =>
  text.replaceAll("\n", "↵").replace(/^ +| +$/g, (spaces) => "␣".repeat(spaces.length)) || "(end)";

function chance([text, p]) {
  const bar = el("span", { class: "bar" });
  bar.style.width = `${p * 100}%`;
  return [el("code", {}, visible(text)), el("span", { class: "track" }, bar), p == null ? "–" : percent(p)];
}

/** The same chances with nothing to press. */
export const chanceList = (chosen, others) =>
  [chosen, ...others].map((token) => el("div", { class: token === chosen ? "option chosen" : "option" }, chance(token)));

/** `chosen` and each of `others` are [text, probability]. `start` is given the choice, as the branch job takes it. */
export function forkForm(chosen, others, start) {
  const own = el("input", { name: "own", placeholder: "Or your own text", "aria-label": "Your own text", dir: "auto", autocomplete: "off" });
  const submit = el("button", { class: "primary", disabled: true, title: "Enter" }, "Branch");
  const option = (other, index) =>
    el(
      "label",
      { class: "option" },
      el("input", { type: "radio", name: "alternative", value: index, class: "unseen" }),
      index < NUMBERED ? el("kbd", {}, index + 1) : el("span"),
      chance(other),
    );
  const picked = () => [...form.querySelectorAll("input")].find((input) => input.checked);
  const oninput = ({ target }) => {
    if (target !== own) own.value = "";
    else form.querySelectorAll("input").forEach((input) => (input.checked = false));
    submit.disabled = !own.value && !picked();
  };
  const send = async (choice) => {
    // A second Enter must not start a second branch.
    if (form.ariaBusy === "true") return;
    form.ariaBusy = "true";
    await start(choice).finally(() => (form.ariaBusy = "false"));
  };
  const onsubmit = (event) => {
    event.preventDefault();
    if (!submit.disabled) send(own.value ? { text: own.value } : { alternative: Number(picked()?.value) });
  };
  const form = el(
    "form",
    { class: "fork", "aria-label": "Branch from this token", oninput, onsubmit },
    el("div", { class: "option chosen" }, el("span", { title: "The model's choice" }, "✓"), chance(chosen)),
    others.map(option),
    own,
    el(
      "div",
      { class: "row" },
      submit,
      el("button", { type: "button", title: "Even the same tokens can lead elsewhere", onclick: () => send({}) }, "Rerun unchanged"),
    ),
  );
  return form;
}

/** Picks the runner-up that a key from 1 to 5 names. Enter then branches. */
export function pickByKey(root, key) {
  const radio = root.querySelector(`.fork [type="radio"][value="${key - 1}"]`);
  radio?.focus({ preventScroll: true });
  radio?.click();
}
