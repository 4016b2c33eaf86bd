// The address bar and the history. A page's address holds its whole view.

/** The API's filters, as in proxy/store/fields.py. */
const FILTERS = `q model agent conversation label status parent_id prompt_hash starred flag warning flagged tools measured unread
  introspected rating receipt second_look kind origin since until day`.split(/\s+/);
const listeners = [];

export const query = () => new URLSearchParams(location.search);

export const param = (name) => query().get(name) ?? "";

/** The filters in the address, and any `others`. The API would refuse what else a link has picked up, such as utm_source. */
export const filters = (...others) =>
  new URLSearchParams([...query()].filter(([name, value]) => value && [...FILTERS, ...others].includes(name)));

/** The address with some parameters changed, or with only those if `afresh`. An empty value removes one. */
function addressWith(changes, afresh = false) {
  const params = afresh ? new URLSearchParams() : query();
  for (const [name, value] of Object.entries(changes)) {
    if (value || value === 0) params.set(name, value);
    else params.delete(name);
  }
  return params.size ? `?${params}` : location.pathname;
}

/** Notes in the address what the page already shows. */
export const amend = (changes) => history.replaceState(null, "", addressWith(changes));

export function go(changes, { replace = false, afresh = false } = {}) {
  const url = new URL(addressWith(changes, afresh), location.href);
  history[replace || url.href === location.href ? "replaceState" : "pushState"](null, "", url);
  listeners.forEach((listener) => listener({ isReturn: false }));
}

/** The attributes of a link to another view, which can also be opened in a new tab. */
export const linkTo = (changes, { afresh = false } = {}) => ({
  href: addressWith(changes, afresh),
  onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes, { afresh });
  },
});

/** `listener` is called after `go`, and with `isReturn` after Back or Forward. */
export function onAddressChange(listener) {
  listeners.push(listener);
  addEventListener("popstate", () => listener({ isReturn: true }));
}
