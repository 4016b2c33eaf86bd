// The tools page: what each of an agent's tools costs, its switch, and how the MCP servers are.

import { amend, param } from "../../lib/address.js";
import { byId, el, fill, refill } from "../../lib/dom.js";
import { count, percent, plural } from "../../lib/format.js";
import { Newest } from "../../lib/newest.js";
import { api, poll, write } from "../../lib/requests.js";
import { mountShell, say } from "../../lib/shell.js";

const POLL_EVERY_MS = 10_000;
const POLL_SOON_MS = 1500;
const [budget, tools, servers] = ["budget", "tools", "servers"].map(byId);
const newest = new Newest();
let report;
let chosen = param("agent");
let saving = 0;

const agentName = (agent) => (agent === "*" ? "Any other agent" : agent || "(no name)");
// The address cannot hold an empty name.
const keyOf = ({ agent }) => agent || agentName(agent);
const tokens = (number, { estimated }) => (number === null ? "–" : `${estimated ? "~" : ""}${count(number)}`);

const load = () =>
  newest.show(api("/api/tools"), (fresh) => {
    if (saving || JSON.stringify(fresh) === JSON.stringify(report)) return;
    report = fresh;
    draw();
  });

async function save({ agent }, tool, enabled) {
  saving++;
  try {
    const [changed] = (await write("/api/tools", { agent, tool, enabled })).agents;
    report.agents = report.agents.map((each) => (each.agent === agent ? changed : each)).filter(Boolean);
    say("Saved. It applies from the next request.");
  } finally {
    // A report that was asked for before the switch would undo it on the page.
    newest.cancel();
    if (--saving === 0) draw();
  }
}

function choose({ target }) {
  chosen = target.value;
  amend({ agent: chosen });
  draw();
}

function total(agent) {
  const size = agent.context_size;
  const options = report.agents.map((each) =>
    el("option", { value: keyOf(each), selected: each === agent }, agentName(each.agent)),
  );
  const share = size ? `, ${percent(agent.tokens / size)} of a context of ${count(size)}` : "; context size not known";
  return [
    el(
      "div",
      { class: "row" },
      el(
        "span",
        {},
        el("strong", {}, tokens(agent.tokens, agent)),
        ` tokens in every prompt${share} `,
        agent.estimated && el("span", { class: "tag warning" }, "estimate"),
      ),
      el("select", { "aria-label": "Agent", "data-key": "agent", onchange: choose }, options),
    ),
    size && el("meter", { "aria-label": "Share of the context", max: size, value: agent.tokens, high: size / 4, optimum: 0 }),
  ];
}

const figures = (item, agent) => [
  el("td", { class: "tokens" }, tokens(item.tokens, agent)),
  el("td", {}, count(item.calls)),
  el("td", { class: item.failures > 0 && "amber" }, count(item.failures)),
];

function toolRow(tool, agent) {
  const onchange = ({ target }) => save(agent, tool.name, target.checked);
  const box = el("input", { type: "checkbox", role: "switch", "data-key": tool.name, checked: tool.enabled, onchange });
  return el(
    "tr",
    { class: !tool.sent && "unsent" },
    el(
      "th",
      { scope: "row" },
      el("label", {}, box, el("code", {}, tool.name)),
      el(
        "div",
        { class: "about quiet" },
        el("span", { class: "description", title: tool.description }, tool.description),
        tool.note && el("span", { class: "tag" }, tool.note),
        tool.needs_approval && el("span", { class: "tag notable" }, "asks first"),
      ),
    ),
    figures(tool, agent),
  );
}

function table(agent) {
  const subtotal = (name, cells) => el("tr", { class: "subtotal" }, el("th", { scope: "rowgroup" }, name), cells);
  const headings = ["Tool", "Tokens", "Calls", "Failures"].map((name) => el("th", { class: "eyebrow" }, name));
  const groups = agent.groups.map((group) => [
    subtotal(group.name, figures(group, agent)),
    group.tools.map((tool) => toolRow(tool, agent)),
  ]);
  if (agent.template_tokens)
    groups.push(subtotal("The template's own words on tools", [el("td", {}, count(agent.template_tokens)), el("td"), el("td")]));
  return [
    el(
      "section",
      { class: "card" },
      el("table", {}, el("thead", {}, el("tr", {}, headings)), groups.map((rows) => el("tbody", {}, rows))),
    ),
    el("p", { class: "quiet" }, `${agent.method} ${report.scope}`),
  ];
}

function serverRow(server) {
  const offered = server.agents.map((name) => (name === "*" ? "every agent" : name)).join(", ");
  return el(
    "div",
    { class: "server" },
    el(
      "div",
      { class: "row" },
      el("strong", {}, server.name),
      el("span", { class: `tag ${server.state === "up" ? "notable" : "warning"}` }, server.state),
      server.reason || (server.state === "up" && plural(server.tools.length, "tool")),
    ),
    offered
      ? el("div", { class: "quiet" }, `For ${offered}.`)
      : el("div", { class: "amber" }, "Offered to no agent. Name one in ", el("code", {}, `mcp.servers.${server.name}.agents`), "."),
    server.missing.length > 0 && el("div", { class: "amber" }, `It has no tool named ${server.missing.join(", ")}.`),
    el("div", { class: "quiet" }, "Log: ", el("code", {}, server.log)),
  );
}

function draw() {
  const agent = report.agents.find((each) => keyOf(each).toLowerCase() === chosen.toLowerCase()) ?? report.agents[0];
  chosen = agent ? keyOf(agent) : chosen;
  budget.hidden = !agent;
  refill(budget, agent && total(agent));
  refill(tools, agent ? table(agent) : el("p", { class: "card" }, "No tools have been recorded, and thinktap offers none."));
  fill(
    servers,
    report.servers.length > 0 && el("section", { class: "card" }, el("h2", {}, "MCP servers"), report.servers.map(serverRow)),
  );
}

const isStarting = () => report?.servers.some(({ state }) => state === "connecting" || state === "restarting");

mountShell();
load().finally(() => poll(load, () => (isStarting() ? POLL_SOON_MS : POLL_EVERY_MS)));
