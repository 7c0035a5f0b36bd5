// Painting a frame on a canvas.

const INKS = [[37, 99, 201], [226, 110, 20], [140, 60, 190], [20, 150, 150], [214, 60, 140], [60, 70, 85], [170, 140, 0], [110, 170, 240]];
const WASHES = [[150, 205, 130], [196, 140, 60], [170, 140, 220], [120, 190, 220]];
const MEANINGS = new Map([["failed", [198, 47, 47]], ["spare", [160, 168, 178]]]);
const GROUND = [250, 249, 244];

/** @param {Style} style */
const nameOf = (style) => (style.label ? `${style.type}: ${style.label}` : style.type);

/** @param {Style} style */
const colourOf = ({ label, ink, shade }) => (MEANINGS.get(label) ?? INKS[ink % INKS.length]).map((part, at) => GROUND[at] + (part - GROUND[at]) * (shade ?? 1));

/** @param {number[]} colour */
const css = (colour) => `rgb(${colour.join(" ")})`;

/** @param {string} base64 */
function decode(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

/** @param {ArrayLike<number>} ends Four numbers for each line. */
function pathOf(ends) {
  const path = new Path2D();
  for (let at = 0; at < ends.length; at += 4) {
    path.moveTo(ends[at], ends[at + 1]);
    path.lineTo(ends[at + 2], ends[at + 3]);
  }
  return path;
}

/** @typedef {{path: Path2D, count: number}} Lines */

/** @param {string} base64 @returns {Lines} */
export function decodeLines(base64) {
  const ends = new Float32Array(decode(base64).buffer);
  return { path: pathOf(ends), count: ends.length / 4 };
}

/** Each name in a frame, with its colour. @param {Frame} frame */
export function legendOf({ styles, layers, blocks, barriers }) {
  const sorted = styles.toSorted((a, b) => nameOf(a).localeCompare(nameOf(b)) || (a.shade ?? 0) - (b.shade ?? 0));
  const keys = new Map(sorted.map((style) => [nameOf(style), css(colourOf(style))]));
  layers.forEach(({ name }, at) => keys.set(name, css(WASHES[at % WASHES.length])));
  blocks.filter((it) => it.name).forEach(({ name, colour }) => keys.set(name, css(colour)));
  return barriers.length ? keys.set("closed", "red") : keys;
}

/** With the room for the rows that are shifted. @param {Frame} frame */
export const sizeOf = ({ extent, ground }) => [extent[0] + (ground === "hexagons" ? 0.5 : 0), extent[1]];

/** @param {CanvasRenderingContext2D} pen @param {Frame} frame @param {Pixels} image @param {number[][]} palette With opacities. */
function paintImage(pen, { extent, ground }, { width, height, pixels }, palette) {
  const [image, bytes] = [new ImageData(width, height), decode(pixels)];
  const words = new Uint32Array(image.data.buffer);
  const table = new Uint32Array(Uint8ClampedArray.from(palette.flat()).buffer);
  for (let at = 0; at < bytes.length; at++) words[at] = table[bytes[at]];
  const sheet = new OffscreenCanvas(width, height);
  sheet.getContext("2d")?.putImageData(image, 0, 0);
  pen.imageSmoothingEnabled = width > extent[0] * pen.getTransform().a;
  if (ground !== "hexagons" || height !== extent[1]) return pen.drawImage(sheet, 0, 0, ...extent);
  for (let row = 0; row < height; row++) pen.drawImage(sheet, 0, row, width, 1, (row % 2) / 2, row, width, 1);
}

/** @param {CanvasRenderingContext2D} pen @param {Frame} frame @param {(x: number, y: number) => number[]} place @param {number} scale Pixels to a unit. */
function paintFigures(pen, { figures, styles, ground, extent }, place, scale) {
  const data = new DataView(decode(figures).buffer);
  const count = data.byteLength / 6;
  const radius = Math.max(0.42 * scale, count < 2000 ? (count < 100 && scale < 2 ? 5 : 3.5) * devicePixelRatio : 1.2);
  const inks = styles.map((style) => css(colourOf(style)));
  for (let at = 0; at < data.byteLength; at += 6) {
    const [x, y] = place((data.getUint16(at, true) / 65535) * extent[0], (data.getUint16(at + 2, true) / 65535) * extent[1]);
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

/** @param {HTMLCanvasElement} canvas @param {{frame: Frame, lines: Lines, marked?: [number, number]}} scene @param {Viewport} viewport */
export function paint(canvas, { frame, lines, marked }, { x, y, zoom }) {
  const [pen, pixel] = [/** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d")), devicePixelRatio];
  const scale = (zoom * canvas.height) / frame.extent[1];
  const [left, top] = [canvas.width * (0.5 - zoom * x), canvas.height * (0.5 - zoom * y)];
  const place = (/** @type {number} */ x, /** @type {number} */ y) => [left + x * scale, top + y * scale];
  pen.fillStyle = css(GROUND);
  pen.fillRect(0, 0, canvas.width, canvas.height);

  pen.setTransform(scale, 0, 0, scale, left, top);
  frame.layers.forEach(({ image }, at) => {
    paintImage(pen, frame, image, Array.from({ length: 256 }, (_, value) => [...WASHES[at % WASHES.length], 255 * Math.sqrt(value / 255)]));
  });
  const width = pixel * (lines.count > 100 ? Math.min(Math.sqrt(zoom) * (lines.count < 4000 ? 1.4 : 1), 4) : 3);
  Object.assign(pen, { strokeStyle: "#b9c1cb", lineWidth: width / scale, lineCap: "round" }).stroke(lines.path);
  Object.assign(pen, { strokeStyle: "red", lineWidth: (4 * pixel) / scale }).stroke(pathOf(frame.barriers.flat()));
  for (const { colour, area } of frame.blocks) Object.assign(pen, { fillStyle: css(colour) }).fillRect(...area);
  if (frame.crowd) paintImage(pen, frame, frame.crowd, [[0, 0, 0, 0], ...frame.styles.map((it) => [...colourOf(it), 255])]);

  pen.resetTransform();
  paintFigures(pen, frame, place, scale);
  Object.assign(pen, { fillStyle: "#414c5a", textAlign: "left", font: `${Math.max(10 * pixel, Math.min(13 * pixel, scale))}px system-ui` });
  for (const [at, text] of frame.labels) pen.fillText(text, .../** @type {[number, number]} */ (place(...at)));
  Object.assign(pen, { textAlign: "right", font: `${11 * pixel}px system-ui` }).fillText(frame.credit, canvas.width - 4 * pixel, canvas.height - 5 * pixel);
  if (marked) {
    Object.assign(pen, { strokeStyle: "#111", lineWidth: 2 * pixel }).beginPath();
    pen.arc(place(...marked)[0], place(...marked)[1], Math.max(0.7 * scale, 9 * pixel), 0, 2 * Math.PI);
    pen.stroke();
  }
}
