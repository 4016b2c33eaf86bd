// The keyboard. Nothing fires while a box is being typed in.

import { byId } from "../../lib/dom.js";
import { pickByKey } from "../../lib/lab/fork.js";
import { toggleDiff } from "./panels/diff.js";
import { toggleBookmark } from "./panels/marks.js";
import { pause, step, stepToAlert, togglePlay } from "./replay.js";
import { view } from "./view.js";

const TYPING = 'textarea, select, dialog, input:not([type="radio"], [type="range"])';
const ACTIONS = {
  " ": togglePlay,
  arrowleft: ({ shiftKey }) => (shiftKey ? stepToAlert(-1) : step(-1)),
  arrowright: ({ shiftKey }) => (shiftKey ? stepToAlert(1) : step(1)),
  home: () => step(-view.at),
  end: () => step(view.a.tokens.length),
  b: () => toggleBookmark(),
  d: toggleDiff,
};

addEventListener("keydown", (event) => {
  const { target } = event;
  const key = event.key?.toLowerCase();
  if (!view.a || !(target instanceof HTMLElement)) return;
  if (event.defaultPrevented || event.metaKey || event.ctrlKey || event.altKey || event.isComposing) return;
  if (key === "escape" && !target.closest("dialog")) byId("strip").focus({ preventScroll: true });
  if (target.closest(TYPING) || (key === " " && target.matches("button"))) return;
  if (key === "enter" && !target.matches("a, button")) byId("token").querySelector("form")?.requestSubmit();
  else if (Object.hasOwn(ACTIONS, key)) {
    if (!event.repeat || key.startsWith("arrow")) ACTIONS[key](event);
  } else if (/^[1-5]$/.test(key)) {
    pause();
    pickByKey(byId("token"), key);
  } else return;
  event.preventDefault();
});
