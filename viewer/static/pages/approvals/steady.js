// A click must decide what the person was looking at, though the page changes by itself.

import { find } from "../../lib/dom.js";

// Longer than a double click, and than it takes to notice a change and hold back.
const SETTLE_MS = 900;
const main = find("main");
const settling = new Map();

const buttons = () => [...main.querySelectorAll("button")];
const spot = (button) => {
  const { x, y } = button.getBoundingClientRect();
  return `${Math.round(x)} ${Math.round(y)}`;
};

/** Makes a change. Each button that it adds or moves takes no click for a moment. */
export function steadily(change) {
  const before = new Map(buttons().map((button) => [button, spot(button)]));
  change();
  for (const button of buttons().filter((each) => before.get(each) !== spot(each))) {
    clearTimeout(settling.get(button));
    button.ariaDisabled = "true";
    const settle = () => {
      settling.delete(button);
      button.ariaDisabled = null;
    };
    settling.set(button, setTimeout(settle, SETTLE_MS));
  }
}

/** Whether the pointer rests on a button. A change that can wait must not put another there. */
export const isAiming = () => matchMedia("(hover: hover)").matches && main.querySelector("button:hover") !== null;

/** A click handler that leaves out the second click of a double click, and any on a button that has just moved. */
export const deliberate = (act) => (event) => event.detail > 1 || settling.has(event.currentTarget) || act();
