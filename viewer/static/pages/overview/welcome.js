// What the first page shows while nothing is recorded: where to point a frontend.

import { el } from "../../lib/dom.js";

const recipes = (root) => [
  ["llama.cpp's chat page", "Open", root],
  ["Open WebUI", "Admin settings → Connections → OpenAI API", `${root}/agent/open-webui/v1`],
  ["SillyTavern", "Chat Completion → Custom (OpenAI-compatible)", `${root}/agent/sillytavern/v1`],
  ["aider", "Run", `aider --openai-api-base ${root}/agent/aider/v1 --openai-api-key none --model openai/MODEL`],
  ["OpenAI SDKs", "Set", `OPENAI_BASE_URL=${root}/v1`],
  ["Anthropic SDKs, Claude Code", "Set", `ANTHROPIC_BASE_URL=${root}`],
];

export function welcome({ proxy_url: proxy, server }, isRecording) {
  const root = proxy ?? "http://127.0.0.1:8790";
  const command = (text) => el("code", {}, `thinktap ${text}`);
  const state = proxy
    ? server
      ? `thinktap is relaying to ${server}.`
      : ["No model server is answering yet. thinktap will notice when one does. If you have none, try ", command("demo"), "."]
    : ["The proxy is not running here. Start it with ", command("serve"), "."];
  return el(
    "div",
    { class: "welcome" },
    el("h1", {}, "Record your first turn"),
    el("p", {}, "Give your chat frontend or coding agent this base URL, and send a message. This page will notice."),
    el("pre", { class: "base-url" }, `${root}/v1`),
    el("p", { class: "quiet" }, state),
    !isRecording && el("p", { class: "amber" }, "Recording is off. Switch it on in the top bar first."),
    el(
      "dl",
      { class: "card" },
      recipes(root).map(([name, how, what]) => [
        el("dt", {}, name),
        el("dd", {}, el("span", { class: "quiet" }, how), " ", el("code", {}, what)),
      ]),
    ),
    el("p", { class: "quiet" }, "Sessions that an agent has saved can be read too, with ", command("import FILE"), "."),
  );
}
