// The list of templates, and the dialog in which they are edited.

import { ask, byId, el, fieldsOf, fill, find } from "../../lib/dom.js";
import { api, Refusal } from "../../lib/requests.js";
import { say } from "../../lib/shell.js";

const TEXTS = ["title", "system_initial", "system_reflection", "reflection"];
const [hint, problem] = ["placeholders", "problem"].map(byId);
const [editor, picker] = [find("dialog", "#editor"), fieldsOf(find("form", "#start")).template];
const form = find("form", "", editor);
const fields = fieldsOf(form);
const pathOf = (name) => `/api/reflect/templates/${encodeURIComponent(name)}`;
let templates = [];
let unreadable = [];
// The template in the editor, and its fields before anything was typed.
let opened = null;

const typed = () => JSON.stringify(["saved_as", ...TEXTS].map((name) => fields[name].value));
const hasDraft = () => opened !== null && typed() !== opened.fields;

export async function loadTemplates(wanted = picker.value) {
  const listed = await api("/api/reflect/templates");
  ({ templates, problems: unreadable } = listed);
  for (const select of [picker, fields.source]) {
    fill(select, templates.map(({ name, title }) => el("option", { value: name }, title || name)));
    select.value = templates.some(({ name }) => name === wanted) ? wanted : "default";
  }
  const placeholders = listed.placeholders.map((name) => [el("code", {}, `{${name}}`), " "]);
  fill(hint, "Placeholders: ", placeholders, el("br"), "Your templates are files in ", el("code", {}, listed.folder));
}

function edit(name) {
  const template = templates.find((each) => each.name === name);
  for (const text of TEXTS) fields[text].value = template[text];
  fields.source.value = name;
  fields.saved_as.value = template.builtin ? `my-${name}` : name;
  if (template.builtin) fields.title.value += " (mine)";
  fields.remove.hidden = template.builtin;
  fill(problem, unreadable.join("\n"));
  opened = { name, fields: typed() };
}

/** A refusal is shown in the dialog, which stays open with what was typed. */
async function change(name, method, body) {
  try {
    await api(pathOf(name), method, body);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return fill(problem, error.message);
  }
  opened = null;
  await loadTemplates(name);
  editor.close();
  say(`${method === "PUT" ? "Saved" : "Deleted"} the template ${name}.`);
}

const confirmed = (title, choice) => ask(title, el("p", {}, "This cannot be undone."), { yes: choice });

const mayDiscard = async () => !hasDraft() || confirmed("Discard what you typed?", "Discard");

byId("edit").addEventListener("click", async () => {
  if (!hasDraft()) {
    await loadTemplates();
    edit(picker.value);
  }
  fields.source.value = opened.name;
  editor.showModal();
});
// A page cannot always keep Esc from closing a dialog, so the draft outlives it.
editor.addEventListener("close", () => hasDraft() && say("Your template is not saved yet. Edit templates brings it back."));
fields.source.addEventListener("change", async () => {
  if (await mayDiscard()) edit(fields.source.value);
  else fields.source.value = opened.name;
});
fields.close.addEventListener("click", async () => {
  if (!(await mayDiscard())) return;
  opened = null;
  editor.close();
});
fields.remove.addEventListener("click", async () => {
  if (await confirmed(`Delete the template ${fields.source.value}?`, "Delete")) await change(fields.source.value, "DELETE");
});
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const name = fields.saved_as.value.trim();
  const replacesAnother = name !== fields.source.value && templates.some((each) => each.name === name && !each.builtin);
  if (replacesAnother && !(await confirmed(`Replace the template ${name}?`, "Replace"))) return;
  await change(name, "PUT", Object.fromEntries(TEXTS.map((text) => [text, fields[text].value])));
});
