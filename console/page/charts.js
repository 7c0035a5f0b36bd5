// A small chart for each metric.

import { byId, clock, fill, line, make, shape, short } from "./basics.js";

/** @param {Status} status @param {Series} series @param {Model} model @param {boolean} jumps Whether values hold until the next. */
export function showCharts(status, series, model, jumps) {
  const end = series.at(-1)?.[0] || 1;
  /** @param {Model["metrics"][number]} metric @param {number} column */
  const chart = ({ name, help }, column) => {
    const values = series.flatMap(([, row]) => row[column] ?? []);
    const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
    // A metric without a value leaves a gap.
    const moves = series.map(([time, row], at) => {
      const [value, pen] = [row[column], series[at - 1]?.[1][column] == null ? "M" : jumps ? `H${time / end}L` : "L"];
      return value == null ? "" : `${pen}${time / end},${0.95 - (0.9 * (value - low)) / (high - low || 1)}`;
    });
    const plot = shape("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, shape("path", { d: moves.join("") }));
    const scale = [`${short(low)} to ${short(high)}`, `until ${clock(series.at(-1)?.[0] ?? 0, model)}`];
    const footer = make("small", {}, ...scale.map((text) => make("span", {}, text)));
    return make("figure", { title: help }, line(make("span", {}, ...name.split(/(?<=_)/).flatMap((part) => [part, make("wbr", {})])), make("strong", {}, short(status.metrics[name]))), plot, footer);
  };
  fill(byId("charts"), [status.metrics, series.length, end], () => model.metrics.map(chart));
}
