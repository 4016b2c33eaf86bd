// Keeps the page in step with its URL and with the database.

import { api } from "../dom.js";
import { mountShell } from "../shell.js";
import { clearAll } from "./actions.js";
import { filterParams, go, onAddressChange, param } from "./address.js";
import { loadFilters } from "./filters.js";
import { showHelp } from "./keys.js";
import { listed, loadList, refreshList, searchTerms, showSelection } from "./list.js";
import { loadNumbers } from "./numbers.js";
import { loadThread } from "./thread.js";
import { leaveTurn, loadTurn, openTurn, refreshTurn } from "./turn.js";
import { drawWelcome } from "./welcome.js";

const RETRY_MS = 3000;
const app = document.getElementById("app");
const twoPanes = matchMedia("(width > 860px)");
const drawn = { list: null, pane: null, terms: "" };
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function loadCounts(live) {
  const [{ stored }] = await Promise.all([loadFilters(live), loadNumbers()]);
  document.getElementById("empty").hidden = stored > 0;
  app.classList.toggle("is-empty", !stored);
}

function selectFirst() {
  if (twoPanes.matches && !param("turn") && !param("thread") && listed().length) go({ turn: listed()[0].id }, { replace: true });
}

async function drawList() {
  const wanted = `${filterParams()} ${param("order")} ${param("pages")}`;
  if (wanted === drawn.list) return;
  const isFirst = drawn.list === null;
  drawn.list = wanted;
  loadCounts(false);
  await loadList();
  // A new filter moves on to a turn that it matches, but a link to a turn is always followed.
  const isListed = listed().some((turn) => turn.id === param("turn"));
  if (!isFirst && twoPanes.matches && param("turn") && !isListed) go({ turn: listed()[0]?.id }, { replace: true });
}

async function drawPane() {
  const [thread, turn, terms] = [param("thread"), param("turn"), searchTerms().join(" ")];
  const [isNew, hasNewTerms] = [`${thread} ${turn}` !== drawn.pane, terms !== drawn.terms];
  Object.assign(drawn, { pane: `${thread} ${turn}`, terms });
  app.classList.toggle("is-reading", Boolean(thread || turn));
  showSelection(isNew);
  if (isNew && thread) await loadThread(thread);
  else if (isNew && turn) await loadTurn(turn);
  else if (isNew) leaveTurn();
  else if (hasNewTerms && openTurn()) await refreshTurn();
}

async function follow() {
  await drawList();
  selectFirst();
  await drawPane();
}

async function refresh() {
  await Promise.all([refreshList(), loadCounts(true)]);
  selectFirst();
  const [open, summary] = [openTurn(), listed().find((turn) => turn.id === openTurn()?.id)];
  if (summary && (summary.round_count !== open.rounds.length || summary.status !== open.status)) await refreshTurn();
}

async function watch(first) {
  for (let seen = first; ; ) {
    try {
      // A hidden tab holds no connection: a browser allows only six to a server.
      if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
      const { changes } = await api(`/api/changes?after=${seen}`);
      const started = performance.now();
      if (changes !== seen) await refresh();
      seen = changes;
      // On a large log, refreshing takes at most a fifth of the time.
      await pause((performance.now() - started) * 4);
    } catch {
      await pause(RETRY_MS);
    }
  }
}

document.addEventListener("settings", ({ detail }) => drawWelcome(detail));
document.addEventListener("deleted", refreshList);
document.getElementById("clear").addEventListener("click", clearAll);
document.getElementById("help").addEventListener("click", showHelp);
onAddressChange(follow);
mountShell();
api("/api/changes").then(({ changes }) => {
  watch(changes);
  return follow();
});
