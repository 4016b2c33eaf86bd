// What is open, and the address that says so.

import { amend, go, linkTo, onAddressChange, param } from "../../lib/address.js";
import { byId } from "../../lib/dom.js";
import { Newest } from "../../lib/newest.js";
import { api } from "../../lib/requests.js";

const ADDRESS_PAUSE_MS = 150;
/** `a` is the open run and `at` its current token. `b` and `diff` are set while the diff is on.
 * @type {{ a: any, b: any, diff: any, path: any, at: number, isPlaying: boolean }} */
export const view = { a: null, b: null, diff: null, at: 0, path: null, isPlaying: false };
/** Outdates what was asked about a run, once that run is closed. */
export const aboutRun = new Newest();
const events = new EventTarget();
let addressTimer;

export const scopePath = (id) => `/api/scope/${encodeURIComponent(id)}`;

/** The events are "run" (another is open), "at" (the cursor moved), "paused", "marks" and "embedded". */
export const on = (name, listener) => events.addEventListener(name, listener);
export const tell = (name) => events.dispatchEvent(new Event(name));

export const goToRun = (params) => go(params, { afresh: true });
export const linkToRun = (params) => linkTo(params, { afresh: true });

export function moveTo(index) {
  view.at = Math.max(0, Math.min(Math.round(index) || 0, view.a.tokens.length - 1));
  tell("at");
  // Browsers limit how often the address may change.
  clearTimeout(addressTimer);
  const { run_id: id } = view.a;
  addressTimer = setTimeout(() => param("turn") === id && amend({ at: view.at }), ADDRESS_PAUSE_MS);
}

/** For a click elsewhere on the page, after which Space and the arrows should drive the replay. */
export function jumpTo(index) {
  moveTo(index);
  byId("strip").focus({ preventScroll: true });
}

/** Where a branch's fork is among its own tokens. It holds only the round that was forked, so the parent must say. */
async function forkIn(run, other) {
  if (!run?.meta.branch) return null;
  const { parent_run_id: id, fork_index: index } = run.meta.branch;
  const parent = other?.run_id === id ? other : await api(scopePath(id)).catch(() => null);
  const forked = parent?.tokens[index];
  return forked ? index - parent.tokens.findIndex(({ round }) => round === forked.round) : index;
}

/** The two runs, each with its `fork`, and their diff, which gains `partner`: a token's index in A to its match in B. */
export async function fetchRuns(a, b) {
  const comparing = b && [api(scopePath(b)), api(`/api/scope/diff?${new URLSearchParams({ a, b })}`)];
  const [first, second = null, diff = null] = await Promise.all([api(scopePath(a)), ...(comparing || [])]);
  const forks = await Promise.all([forkIn(first, second), forkIn(second, first)]);
  return { a: { ...first, fork: forks[0] }, b: second && { ...second, fork: forks[1] }, diff: diff && { ...diff, partner: new Map(diff.pairs) } };
}

onAddressChange(() => clearTimeout(addressTimer));
