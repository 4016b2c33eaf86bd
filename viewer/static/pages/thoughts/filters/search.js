// The search box. Each search is one step of the history, however many letters it took.

import { onAddressChange, param } from "../../../lib/address.js";
import { find } from "../../../lib/dom.js";
import { filterBy } from "./params.js";

const PAUSE_MS = 180;
/** Results that have stood this long were looked at, so Back should find them again. */
const SETTLED_MS = 2000;
const box = find("input", "#search");
let typing;
let typedAt = -Infinity;

function search() {
  const [typed, before] = [box.value.trim(), param("q")];
  clearTimeout(typing);
  typing = null;
  if (typed === before) return;
  const goesOn = performance.now() - typedAt < SETTLED_MS && (typed.startsWith(before) || before.startsWith(typed));
  typedAt = performance.now();
  filterBy({ q: typed }, { replace: goesOn });
}

function showSearch({ isReturn }) {
  if (isReturn) {
    clearTimeout(typing);
    [typing, typedAt] = [null, -Infinity];
  }
  if (!typing && box.value.trim() !== param("q")) box.value = param("q");
}

export function focusSearch() {
  box.focus();
  box.select();
}

box.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(search, PAUSE_MS);
});
box.addEventListener("blur", () => {
  if (typing) search();
  typedAt = -Infinity;
});
onAddressChange(showSearch);
showSearch({ isReturn: true });
