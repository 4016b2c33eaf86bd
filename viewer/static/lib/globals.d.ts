// For the type checker only: what the pages add to the browser's own objects.

interface Window {
  Plotly: any;
}

/** shell.js sends these whenever it has loaded them. */
interface DocumentEventMap {
  settings: CustomEvent;
  approvals: CustomEvent;
}

/** Plotly adds these to an element that it has drawn in. */
interface Plot extends HTMLElement {
  data?: unknown[];
  layout?: any;
  on?(name: string, listener: (event: any) => void): unknown;
}
