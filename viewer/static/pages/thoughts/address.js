// The URL holds the whole view: the filters, the order, the page and what is selected.

const NOT_FILTERS = ["turn", "thread", "order", "pages"];
const listeners = [];

export const param = (name) => new URLSearchParams(location.search).get(name) ?? "";

/** The current URL with some parameters changed. An empty value removes one. */
export function urlWith(changes) {
  const params = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    if (value) params.set(name, value);
    else params.delete(name);
  }
  return params.size ? `?${params}` : location.pathname;
}

export function filterParams() {
  const params = new URLSearchParams(location.search);
  NOT_FILTERS.forEach((name) => params.delete(name));
  return params;
}

export function go(changes, { replace = false } = {}) {
  const url = new URL(urlWith(changes), location.href);
  history[replace || url.href === location.href ? "replaceState" : "pushState"](null, "", url);
  listeners.forEach((listener) => listener({ isReturn: false }));
}

export const filterBy = (changes, options) => go({ ...changes, pages: "" }, options);

export const clearFilters = () => filterBy(Object.fromEntries([...filterParams().keys()].map((name) => [name, ""])));

/** The attributes of a link to another view, which can also be opened in a new tab. */
export const linkTo = (changes) => ({
  href: urlWith(changes),
  onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  },
});

export function onAddressChange(listener) {
  listeners.push(listener);
  addEventListener("popstate", () => listener({ isReturn: true }));
}
