// Playing and stepping.

import { byId, find } from "../../lib/dom.js";
import { jumpTo, moveTo, on, tell, view } from "./view.js";

const [button, position, speed] = [byId("play"), find("input", "#position"), find("select", "#speed")];
let frame;

export function pause() {
  if (!view.isPlaying) return;
  cancelAnimationFrame(frame);
  view.isPlaying = false;
  button.textContent = "Play";
  tell("paused");
}

export function togglePlay() {
  if (view.isPlaying) return pause();
  const last = view.a.tokens.length - 1;
  if (view.at >= last) moveTo(0);
  let [before, due] = [null, 0];
  const tick = (now) => {
    // Frames stop in a hidden tab, and that time is not made up for.
    due += (Math.min(now - (before ?? now), 250) * Number(speed.value)) / 1000;
    before = now;
    const steps = Math.round(due);
    due -= steps;
    if (steps) moveTo(view.at + steps);
    if (view.at >= last) pause();
    else frame = requestAnimationFrame(tick);
  };
  frame = requestAnimationFrame(tick);
  view.isPlaying = true;
  button.textContent = "Pause";
}

export function step(by) {
  pause();
  jumpTo(view.at + by);
}

export function stepToAlert(direction) {
  const indices = view.a.analysis.decoder_alerts.map(({ index }) => index);
  const next = direction > 0 ? indices.find((index) => index > view.at) : indices.findLast((index) => index < view.at);
  step((next ?? view.at) - view.at);
}

button.addEventListener("click", togglePlay);
for (const [id, by] of Object.entries({ back: -1, forward: 1 }))
  byId(id).addEventListener("click", () => {
    pause();
    moveTo(view.at + by);
  });
position.addEventListener("input", () => moveTo(position.valueAsNumber));
byId("token").addEventListener("pointerdown", pause);
byId("strip").addEventListener("click", pause);
on("run", () => {
  pause();
  position.max = String(Math.max(0, view.a.tokens.length - 1));
});
on("at", () => (position.valueAsNumber = view.at));
