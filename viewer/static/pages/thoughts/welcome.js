// What an empty log shows: where to point a frontend.

import { byId, el, fill } from "../../lib/dom.js";

const recipes = (root) => [
  ["llama.cpp's chat page", "Open", root],
  ["Open WebUI", "Admin settings → Connections → OpenAI API", `${root}/agent/open-webui/v1`],
  ["SillyTavern", "Chat Completion → Custom (OpenAI-compatible)", `${root}/agent/sillytavern/v1`],
  ["aider", "Run", `aider --openai-api-base ${root}/agent/aider/v1 --openai-api-key none --model openai/MODEL`],
  ["OpenAI SDKs", "Set", `OPENAI_BASE_URL=${root}/v1`],
  ["Anthropic SDKs, Claude Code", "Set", `ANTHROPIC_BASE_URL=${root}`],
];

export function drawWelcome({ proxy_url: proxy, server }) {
  const root = proxy ?? "http://127.0.0.1:8790";
  const state = proxy
    ? server
      ? `thinktap is relaying to ${server}.`
      : "No model server is answering yet. thinktap will notice when one does."
    : "The proxy is not running here. Start it with thinktap serve.";
  fill(
    byId("empty"),
    el(
      "div",
      { class: "column" },
      el("h2", {}, "No turns yet"),
      el("p", {}, "Give your chat frontend this base URL and send a message. It appears here by itself."),
      el("pre", { class: "base-url" }, `${root}/v1`),
      el("p", { class: "quiet" }, state),
      el(
        "dl",
        { class: "card" },
        recipes(root).map(([name, how, what]) => [
          el("dt", {}, name),
          el("dd", {}, el("span", { class: "quiet" }, how), " ", el("code", {}, what)),
        ]),
      ),
    ),
  );
}
