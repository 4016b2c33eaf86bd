// A button that unfolds a small panel. A choice in it, a click elsewhere or Esc folds it again.

import { el } from "../../lib/dom.js";

export function menu(label, panel) {
  const node = el("details", { class: "drop" }, label, panel);
  panel.classList.add("panel");
  addEventListener("click", ({ target }) => {
    if (target instanceof Element && !node.contains(target)) node.open = false;
  });
  const close = () => {
    node.open = false;
    label.focus({ preventScroll: true });
  };
  // Before the choice's own handler, so that a dialog which it opens gives the focus back to the button.
  panel.addEventListener("click", ({ target }) => target.closest("a, button[type=button]") && close(), { capture: true });
  node.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || !node.open) return;
    event.stopPropagation();
    close();
  });
  return node;
}
