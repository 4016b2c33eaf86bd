// Keeps the monitor connected, and its turns in order.

import { byId } from "../../lib/dom.js";
import { legend } from "../../lib/shading.js";
import { mountShell } from "../../lib/shell.js";
import { Card } from "./card.js";

const RETRY_MS = 2000;
const [list, empty, connection] = ["turns", "empty", "connection"].map(byId);
const cards = new Map();
let source, retry;
let hasProxy = true;
let recording = true;

function showEmpty() {
  empty.hidden = cards.size > 0 && recording;
  if (!hasProxy) empty.textContent = "The proxy is not running here, so there is nothing to watch. Start it with “thinktap serve”.";
  else if (!recording) empty.textContent = "Recording is off, so new turns do not appear here.";
  else empty.textContent = "Nothing is happening. The next request through the proxy appears here as it is answered.";
}

function showConnection(text, offline) {
  if (connection.textContent !== text) connection.textContent = text;
  list.classList.toggle("offline", offline);
}

const handlers = {
  // Everything is sent again after this.
  hello({ proxy }) {
    hasProxy = proxy;
    cards.clear();
    list.replaceChildren();
    showConnection(proxy ? "Live" : "No proxy", false);
  },
  turn(update) {
    const known = cards.get(update.id);
    if (known) return known.update(update);
    const card = new Card(update.id, update.facts);
    const older = [...cards.values()].filter(({ started }) => started <= card.started);
    list.insertBefore(card.node, [...list.children].find((node) => older.some((each) => each.node === node)) ?? null);
    cards.set(update.id, card);
    card.update(update);
  },
  gone({ id }) {
    cards.get(id)?.node.remove();
    cards.delete(id);
  },
};

// A hidden tab costs the proxy nothing, and leaves the browser's few connections to other tabs.
function connect() {
  clearTimeout(retry);
  source?.close();
  if (document.hidden) return;
  source = new EventSource("/api/live");
  for (const [name, handle] of Object.entries(handlers)) {
    source.addEventListener(name, (event) => {
      handle(JSON.parse(event.data));
      showEmpty();
    });
  }
  // The browser's own retrying gives up at the first HTTP error.
  source.addEventListener("error", () => {
    source.close();
    if (hasProxy) showConnection("Not connected. Trying again…", true);
    retry = setTimeout(connect, RETRY_MS);
  });
}

byId("heading").append(legend());
document.addEventListener("visibilitychange", connect);
document.addEventListener("settings", ({ detail }) => {
  recording = detail.switches.find(({ key }) => key === "thoughts.enabled").value;
  showEmpty();
});
connect();
mountShell();
