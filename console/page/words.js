// Numbers and times as they are shown.

import { known } from "./state.js";

/** @param {unknown} error */
export const reason = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} text */
export const sentence = (text) => text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1)).replaceAll("`", "");

/** A share that is almost 1 keeps its nines. @param {number | null | undefined} value */
export function short(value) {
  if (value == null) return "–";
  const digits = value > 0.999 && value < 1 ? Math.min(2 - Math.floor(Math.log10(1 - value)), 15) : 4;
  return Math.abs(value) >= 1000 ? Math.round(value).toLocaleString("en") : String(Number(value.toPrecision(digits)));
}

/** @param {number} time */
export function clock(time) {
  const { unit } = known.model;
  if (unit === "step" || unit === "day") return `${unit === "day" ? "day " : ""}${Number(time.toFixed(3))}`;
  const seconds = time * { second: 1, minute: 60, hour: 3600 }[unit];
  const two = (/** @type {number} */ part) => String(Math.floor(part % 60)).padStart(2, "0");
  return `${Math.floor(seconds / 3600)}:${two(seconds / 60)}:${two(seconds)}`;
}

/** @param {number | null} pace */
export function paceText(pace) {
  const { unit } = known.model;
  return pace === null ? "full speed" : unit === "second" ? `${short(pace)}×` : `${short(pace)} ${unit}s/s`;
}

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
