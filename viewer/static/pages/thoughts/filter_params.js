// The part of the address that filters the turns.

import { go, query } from "../../lib/address.js";

const NOT_FILTERS = ["turn", "thread", "order", "pages"];

export function filterParams() {
  const params = query();
  NOT_FILTERS.forEach((name) => params.delete(name));
  return params;
}

export const filterBy = (changes, options) => go({ ...changes, pages: "" }, options);

export const clearFilters = () => filterBy(Object.fromEntries([...filterParams().keys()].map((name) => [name, ""])));
