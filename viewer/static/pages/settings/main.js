// The settings page. Each control writes the settings file as soon as it changes.

import { byId, el, refill } from "../../lib/dom.js";
import { changeSetting, loadSettings, mountShell, say } from "../../lib/shell.js";

let saving = 0;

async function save(key, value) {
  saving++;
  try {
    await changeSetting(key, value);
    say("Saved. It applies from the next request.");
  } finally {
    // Drawing any earlier would undo, on the page, a change that is still on its way.
    if (--saving === 0) await loadSettings();
  }
}

function checks({ key, value, locked }, labels) {
  const off = new Set(value);
  const box = ([code, label]) => {
    const onchange = ({ target }) => {
      off[target.checked ? "delete" : "add"](code);
      return save(key, [...off]);
    };
    const input = el("input", {
      type: "checkbox",
      "data-key": code,
      checked: !off.has(code),
      disabled: locked,
      onchange,
    });
    return el("label", { class: "row" }, input, label);
  };
  return el("div", { class: "checks" }, Object.entries(labels).map(box));
}

function control({ key, value, choices, locked }) {
  const shared = { id: key, "data-key": key, disabled: locked, onchange: ({ target }) => save(key, target.value) };
  if (choices)
    return el(
      "select",
      shared,
      choices.map((choice) => el("option", { selected: choice === value }, choice)),
    );
  if (typeof value !== "boolean") return el("input", { ...shared, type: "number", step: "any", value });
  return el("input", {
    ...shared,
    type: "checkbox",
    checked: value,
    onchange: ({ target }) => save(key, target.checked),
  });
}

function otherwise({ key, value, other_for: agents }) {
  const names = agents.join(", ");
  if (key === "thoughts.enabled" && !value) return `Still recording ${names}: an agent's own setting wins.`;
  return `Set otherwise for ${names}.`;
}

function row(setting, settings) {
  const isList = Array.isArray(setting.value);
  return el(
    "div",
    { class: "switch" },
    isList
      ? el("span", { class: "name" }, setting.name)
      : el("label", { class: "name", for: setting.key }, setting.name),
    el("span", { class: "quiet" }, setting.help, " ", el("code", {}, setting.key)),
    setting.locked &&
      el("span", { class: "amber" }, "Set by a flag or an environment variable, which wins over the file."),
    setting.other_for.length > 0 &&
      el("span", { class: "amber" }, otherwise(setting)),
    isList ? checks(setting, settings.checks) : control(setting),
  );
}

document.addEventListener("settings", ({ detail: settings }) => {
  if (saving) return;
  const groups = Map.groupBy(settings.switches, ({ group }) => group);
  refill(
    byId("settings"),
    el(
      "p",
      { class: "quiet" },
      "Changes go to ",
      el("code", {}, settings.file),
      ". Addresses, paths and limits are set only there.",
    ),
    [...groups].map(([name, members]) =>
      el(
        "section",
        { class: "card" },
        el("h2", {}, name),
        members.map((each) => row(each, settings)),
      ),
    ),
  );
});
mountShell();
