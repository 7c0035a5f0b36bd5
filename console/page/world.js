// The world, on a canvas.

import { byId, fill, make, request } from "./basics.js";
import { inspect, inspected } from "./panels.js";

/** @typedef {[number, number, number]} Colour */

/** @type {Colour[]} */
const INKS = [[37, 99, 201], [226, 110, 20], [140, 60, 190], [20, 150, 150], [214, 60, 140], [60, 70, 85], [170, 140, 0], [110, 170, 240]];
/** @type {Colour[]} */
const WASHES = [[150, 205, 130], [196, 140, 60], [170, 140, 220], [120, 190, 220]];
/** @type {Record<string, Colour>} */
const MEANINGS = { failed: [198, 47, 47], spare: [160, 168, 178] };
const GROUND = [250, 249, 244];

const canvas = /** @type {HTMLCanvasElement} */ (byId("world"));
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
/** Each kind of figure keeps the colour that it first got. @type {Map<string, Colour>} */
const colours = new Map();
/** @type {Frame | null} */
let frame = null;
let drawn = "";

/** @param {Style} style */
const nameOf = (style) => (style.label ? `${style.type}: ${style.label}` : style.type);

/** @param {Style} style */
function colourOf(style) {
  const key = style.shade === null ? nameOf(style) : style.type;
  const meant = Object.hasOwn(MEANINGS, style.label) && MEANINGS[style.label];
  const ink = meant || (colours.get(key) ?? INKS[colours.size % INKS.length]);
  if (!meant) colours.set(key, ink);
  return ink.map((part, at) => GROUND[at] + (part - GROUND[at]) * (style.shade ?? 1));
}

/** @param {number[]} colour */
const css = (colour) => `rgb(${colour.join(" ")})`;

/** @param {string} base64 */
function decode(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

/** @param {Pixels} image @param {number[][]} palette With opacities. @param {boolean} isStaggered */
function drawImage({ width, height, pixels }, palette, isStaggered) {
  const [image, bytes] = [new ImageData(width, height), decode(pixels)];
  const words = new Uint32Array(image.data.buffer);
  const table = new Uint32Array(Uint8ClampedArray.from(palette.flat()).buffer);
  for (let at = 0; at < bytes.length; at++) words[at] = table[bytes[at]];
  const sheet = new OffscreenCanvas(width, height);
  sheet.getContext("2d")?.putImageData(image, 0, 0);
  pen.imageSmoothingEnabled = width > canvas.width;
  if (!isStaggered) return pen.drawImage(sheet, 0, 0, canvas.width, canvas.height);
  const [across, down] = [canvas.width / (width + 0.5), canvas.height / height];
  for (let row = 0; row < height; row++) {
    pen.drawImage(sheet, 0, row, width, 1, ((row % 2) * across) / 2, row * down, across * width, down);
  }
}

/** @param {Frame} frame @param {number} scale Pixels to a unit. */
function drawFigures({ figures, styles, ground, extent }, scale) {
  const data = new DataView(decode(figures).buffer);
  const radius = Math.max(0.42 * scale, data.byteLength < 6 * 2000 ? 3.5 * devicePixelRatio : 1.2);
  const inks = styles.map((style) => css(colourOf(style)));
  for (let at = 0; at < data.byteLength; at += 6) {
    const [x, y] = [0, 1].map((axis) => (data.getUint16(at + 2 * axis, true) / 65535) * extent[axis] * scale);
    const style = data.getUint8(at + 4);
    pen.fillStyle = inks[style];
    pen.beginPath();
    if (styles[style].points) {
      const heading = (data.getUint8(at + 5) / 128) * Math.PI;
      for (const [turn, reach] of [[0, 1.9], [2.4, 1.3], [-2.4, 1.3]]) {
        pen.lineTo(x + reach * radius * Math.cos(heading + turn), y + reach * radius * Math.sin(heading + turn));
      }
    } else if (ground === "cells") {
      const side = Math.ceil(scale) - (scale > 9 ? 1 : 0);
      pen.rect(Math.round(x - scale / 2), Math.round(y - scale / 2), side, side);
    } else {
      // Kinds that share a cell stay in sight, each inside the one before.
      pen.arc(x, y, styles[style].label ? radius : radius * Math.max(0.6, 1 - 0.18 * style), 0, 2 * Math.PI);
    }
    pen.fill();
  }
}

/** @param {Frame} frame @param {[number, number] | undefined} marked */
function draw(frame, marked) {
  const isStaggered = frame.ground === "hexagons";
  const [width, height] = frame.extent;
  const room = (canvas.parentElement?.clientWidth ?? 0) - 24;
  const scale = devicePixelRatio * Math.min(room / width, Math.max(innerHeight - 290, 320) / height);
  [canvas.width, canvas.height] = [width + (isStaggered ? 0.5 : 0), height].map((side) => Math.max(1, side * scale));
  canvas.style.width = `${canvas.width / devicePixelRatio}px`;
  pen.fillStyle = css(GROUND);
  pen.fillRect(0, 0, canvas.width, canvas.height);
  frame.layers.forEach(({ image }, at) => {
    const palette = Array.from({ length: 256 }, (_, value) => [...WASHES[at % WASHES.length], 255 * Math.sqrt(value / 255)]);
    drawImage(image, palette, isStaggered);
  });
  Object.assign(pen, { strokeStyle: "#ccd2da", lineWidth: frame.lines.length > 100 ? 1 : 3 * devicePixelRatio });
  pen.stroke(new Path2D(frame.lines.map((ends) => ends.map((it) => it * scale)).map(([a, b, c, d]) => `M${a} ${b}L${c} ${d}`).join("")));
  if (frame.crowd) drawImage(frame.crowd, [[0, 0, 0, 0], ...frame.styles.map((it) => [...colourOf(it), 255])], false);
  drawFigures(frame, scale);
  Object.assign(pen, { fillStyle: "#5f6b7a", font: `${Math.min(13 * devicePixelRatio, 1.3 * scale)}px system-ui` });
  for (const [[x, y], text] of frame.labels) pen.fillText(text, x * scale, y * scale);
  if (marked) {
    Object.assign(pen, { strokeStyle: "#111", lineWidth: 2 * devicePixelRatio });
    pen.beginPath();
    pen.arc(marked[0] * scale, marked[1] * scale, Math.max(0.7 * scale, 9 * devicePixelRatio), 0, 2 * Math.PI);
    pen.stroke();
  }
}

/** @param {Frame} frame */
function showLegend({ styles, layers }) {
  const sorted = styles.toSorted((a, b) => nameOf(a).localeCompare(nameOf(b)) || (a.shade ?? 0) - (b.shade ?? 0));
  const keys = new Map(sorted.map((style) => [nameOf(style), colourOf(style)]));
  layers.forEach(({ name }, at) => keys.set(name, WASHES[at % WASHES.length]));
  fill(byId("legend"), [...keys], () =>
    [...keys].map(([name, colour]) => {
      const dot = make("i", {});
      dot.style.background = css(colour);
      return make("span", {}, dot, name);
    }),
  );
}

export async function refreshWorld() {
  frame = (await request(`page/frame?seen=${frame?.number ?? 0}`)) ?? frame;
  const key = [frame?.number, inspected, innerWidth, innerHeight].join();
  if (!frame || key === drawn) return;
  const found = inspected === null ? null : await request(`page/pick?agent=${inspected}`);
  showLegend(frame);
  draw(frame, found?.at);
  drawn = key;
}

canvas.addEventListener("click", async (event) => {
  const unit = (frame?.extent[1] ?? 0) / canvas.clientHeight;
  const found = await request(`page/pick?x=${event.offsetX * unit}&y=${event.offsetY * unit}`);
  if (found) inspect(found.agent);
});
