// Changes to the part of the address that filters the turns.

import { filters, go } from "../../../lib/address.js";

export const filterBy = (changes, options) => go({ ...changes, pages: "" }, options);

export const clearFilters = () => filterBy(Object.fromEntries([...filters().keys()].map((name) => [name, ""])));
