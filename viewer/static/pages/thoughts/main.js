// Keeps the page in step with its URL and with the database.

import { filters, go, onAddressChange, param } from "../../lib/address.js";
import { byId } from "../../lib/dom.js";
import { api, sleep } from "../../lib/requests.js";
import { mountShell } from "../../lib/shell.js";
import { saveNotes } from "./actions.js";
import { clearAll } from "./deleting.js";
import { loadFilters } from "./filters/chips.js";
import { showHelp } from "./keys.js";
import { entryTurn, listed, loadList, refreshList, searchTerms, showSelection, twoPanes } from "./list/list.js";
import { loadNumbers } from "./numbers.js";
import { loadThread, refreshThread } from "./thread.js";
import { catchUp, leaveTurn, loadTurn, openTurn, refreshTurn } from "./turn/turn.js";
import { drawWelcome } from "./welcome.js";

const RETRY_MS = 3000;
const app = byId("app");
/** @type {Record<string, string | null>} */
const drawn = { list: null, pane: null, terms: "" };
const offline = byId("offline");
let listLoaded;

async function loadCounts(live) {
  try {
    await Promise.all([loadFilters(live), loadNumbers()]);
  } catch (error) {
    if (error.status !== 400) throw error; // the list says what is wrong with the filter
  }
}

function selectFirst() {
  const turn = twoPanes.matches && !param("turn") && !param("thread") && entryTurn();
  if (turn) go({ turn: turn.id }, { replace: true });
}

async function drawList(isReturn) {
  const wanted = `${filters()} ${param("order")} ${param("pages")}`;
  if (wanted === drawn.list) return;
  const [isLink, selected] = [isReturn || drawn.list === null, param("turn")];
  drawn.list = wanted;
  loadCounts(false);
  await (listLoaded = loadList());
  // A new filter moves on to a turn that it matches, but a link to a turn, or Back, is always followed.
  if (isLink || wanted !== drawn.list || !selected || selected !== param("turn") || !twoPanes.matches) return;
  if (!listed().some((turn) => turn.id === selected)) go({ turn: listed()[0]?.id }, { replace: true });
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

async function follow({ isReturn }) {
  await drawList(isReturn);
  selectFirst();
  await drawPane();
}

async function refresh() {
  await listLoaded;
  await Promise.all([refreshList(), loadCounts(true)]);
  selectFirst();
  await (param("thread") ? refreshThread() : catchUp(listed()));
}

/** Whatever failed while the server was away is done again. */
async function recover() {
  if (!openTurn()) drawn.pane = null;
  await Promise.all([saveNotes(), drawPane()]);
}

async function watch(first) {
  for (let seen = first; ;) {
    try {
      // A hidden tab holds no connection: a browser allows only six to a server.
      if (document.hidden)
        await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
      const { changes } = await api(seen == null ? "/api/changes" : `/api/changes?after=${seen}`);
      const started = performance.now();
      if (seen == null) await recover();
      if (changes !== seen) await refresh();
      [seen, offline.hidden] = [changes, true];
      // On a large log, refreshing takes at most a fifth of the time.
      await sleep((performance.now() - started) * 4);
    } catch (error) {
      [seen, offline.textContent, offline.hidden] = [null, `${error.message} Trying again…`, false];
      await sleep(RETRY_MS);
    }
  }
}

document.addEventListener("settings", ({ detail }) => drawWelcome(detail));
byId("clear").addEventListener("click", clearAll);
byId("help").addEventListener("click", showHelp);
onAddressChange(follow);
mountShell();
const start = await api("/api/changes").catch(() => null);
follow({ isReturn: false });
watch(start?.changes);
