// The path on a canvas, flat or in an orbit. Plotly's 3D needs WebGL, which not every browser has.

import { byId, find } from "../../../lib/dom.js";
import { colour } from "../../../lib/lab/lab.js";
import { jumpTo, on, view } from "../view.js";

const [PADDING, TRAIL, TURN_PER_PX] = [18, 12, 0.01];
const TURNS = { ArrowLeft: [-15, 0], ArrowRight: [15, 0], ArrowUp: [0, -15], ArrowDown: [0, 15] };
const canvas = find("canvas", "#space");
// The whole path is kept as a picture, and a step adds only the trail.
const backdrop = document.createElement("canvas");
const camera = { isOrbit: false, yaw: 0.6, pitch: 0.4 };
let tracks = [];
let drag = null;

/** @type {(canvas: HTMLCanvasElement) => CanvasRenderingContext2D} */
const penOf = (surface) => /** @type {CanvasRenderingContext2D} */ (surface.getContext("2d"));

function turned([x, y, z = 0]) {
  if (!camera.isOrbit) return [x, y];
  const { yaw, pitch } = camera;
  const depth = z * Math.cos(yaw) - x * Math.sin(yaw);
  return [x * Math.cos(yaw) + z * Math.sin(yaw), y * Math.cos(pitch) - depth * Math.sin(pitch)];
}

function stroke(pen, points, tint, width, alpha = 1) {
  Object.assign(pen, { strokeStyle: tint, lineWidth: width, globalAlpha: alpha, lineJoin: "round" }).beginPath();
  points.forEach((point) => pen.lineTo(...point));
  pen.stroke();
}

function dot(pen, point, tint, radius) {
  Object.assign(pen, { fillStyle: tint, globalAlpha: 1 }).beginPath();
  pen.arc(...point, radius, 0, 2 * Math.PI);
  pen.fill();
}

export function drawSpace() {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  tracks = [];
  if (!view.path || !width) return;
  const all = view.path.runs.flatMap((run) => run.points);
  const radius = Math.max(1e-9, ...all.map((point) => Math.hypot(...point)));
  // An orbit keeps one scale as it turns.
  const extent = (axis) => (camera.isOrbit ? [-radius, radius] : [Math.min, Math.max].map((most) => most(0, ...all.map((point) => point[axis]))));
  const [[left, right], [low, high]] = [extent(0), extent(1)];
  const scale = Math.min((width - 2 * PADDING) / (right - left || 1), (height - 2 * PADDING) / (high - low || 1));
  /** @type {(point: any) => [number, number]} */
  const place = (point) => {
    const [x, y] = turned(point);
    return [width / 2 + (x - (left + right) / 2) * scale, height / 2 - (y - (low + high) / 2) * scale];
  };
  for (const each of [canvas, backdrop]) {
    [each.width, each.height] = [width * devicePixelRatio, height * devicePixelRatio];
    penOf(each).scale(devicePixelRatio, devicePixelRatio);
  }
  const pen = penOf(backdrop);
  const label = (text, [x, y], tint) => Object.assign(pen, { fillStyle: tint, globalAlpha: 1, font: "11px system-ui" }).fillText(text, Math.min(x + 6, width - 30), y - 5);
  for (const axis of camera.isOrbit ? [0, 1, 2] : [0, 1]) {
    const ends = extent(axis).map((value) => place([0, 0, 0].with(axis, value)));
    stroke(pen, ends, colour("line"), 1);
    label(`PC${axis + 1}`, ends[1], colour("quiet"));
  }
  tracks = view.path.runs.map((run, side) => ({ indices: run.indices, points: run.points.map(place), tint: colour(side ? "other" : "accent") }));
  for (const { points, tint } of tracks.toReversed()) {
    stroke(pen, points, tint, 1, 0.45);
    points.forEach((point) => dot(pen, point, tint, points.length > 300 ? 1 : 2));
  }
  if (tracks[0].points.length) label("start", tracks[0].points[0], colour("ink"));
  drawCursor();
}

function drawCursor() {
  if (!tracks.length || !view.path) return;
  const pen = penOf(canvas);
  /** @type {[number, number]} */
  const size = [canvas.width / devicePixelRatio, canvas.height / devicePixelRatio];
  pen.clearRect(0, 0, ...size);
  pen.drawImage(backdrop, 0, 0, ...size);
  tracks.forEach(({ indices, points, tint }, side) => {
    const at = side ? view.diff?.partner.get(view.at) : view.at;
    const here = indices.findLastIndex((index) => index <= at);
    if (here < 0) return;
    stroke(pen, points.slice(Math.max(0, here - TRAIL), here + 1), tint, 2.5);
    dot(pen, points[here], tint, side ? 4 : 7);
  });
}

function turn(right, down) {
  camera.yaw += right * TURN_PER_PX;
  camera.pitch += down * TURN_PER_PX;
  drawSpace();
}

for (const [id, isOrbit] of Object.entries({ flat: false, orbit: true }))
  byId(id).addEventListener("click", () => {
    camera.isOrbit = canvas.classList.toggle("orbit", isOrbit);
    byId("flat").ariaPressed = String(!isOrbit);
    byId("orbit").ariaPressed = String(isOrbit);
    drawSpace();
  });

canvas.addEventListener("pointerdown", (event) => {
  drag = { x: event.clientX, y: event.clientY, distance: 0 };
  canvas.setPointerCapture(event.pointerId);
});
canvas.addEventListener("pointermove", ({ clientX: x, clientY: y, buttons }) => {
  if (!drag || !buttons || !camera.isOrbit) return;
  turn(x - drag.x, y - drag.y);
  drag = { x, y, distance: drag.distance + Math.hypot(x - drag.x, y - drag.y) };
});
canvas.addEventListener("click", ({ offsetX, offsetY }) => {
  if (drag?.distance > 4 || !tracks[0]?.points.length) return;
  const distances = tracks[0].points.map(([x, y]) => Math.hypot(x - offsetX, y - offsetY));
  jumpTo(tracks[0].indices[distances.indexOf(Math.min(...distances))]);
});
canvas.addEventListener("keydown", (event) => {
  if (!camera.isOrbit || !(event.key in TURNS)) return;
  event.preventDefault();
  turn(...TURNS[event.key]);
});
new ResizeObserver(drawSpace).observe(canvas);
on("at", drawCursor);
