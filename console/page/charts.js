// A chart for each metric, with a curve for each run.

import { html, useMemo } from "./libraries.js";
import { saveAnswer } from "./saving.js";
import { inTurn, request } from "./server.js";
import { draftTexts, known, status } from "./state.js";
import { clock, short } from "./words.js";

const COLOURS = 6;

/** @param {number} run */
const classOf = (run) => (run === known.runs.number ? "shown" : `run-${run % COLOURS} ${run === known.runs.twin?.number ? "" : "earlier"}`);

/** @param {{metric: Metric}} properties */
function Chart({ metric: { name, help, unit, is_main: isMain } }) {
  const { curves, runs, model } = known;
  const revisions = [...curves].map(([run, it]) => `${run} ${it.revision}`).join();
  const { end, low, high, paths } = useMemo(() => {
    const all = [...curves].map(([run, it]) => ({ run, points: it.metrics.find((other) => other[0] === name)?.[1] ?? [] })).reverse();
    const values = all.flatMap(({ points }) => points.flatMap(([, value]) => value ?? []));
    const [low, high, end] = [Math.min(0, ...values), Math.max(0, ...values), Math.max(...all.map((it) => it.points.at(-1)?.[0] ?? 0))];
    /** A metric without a value leaves a gap, and a system's values hold until the next. @param {Trajectory} points */
    const path = (points) =>
      points.map(([time, value], at) => {
        if (value === null) return "";
        const [x, y] = [(1000 * time) / (end || 1), 960 - (920 * (value - low)) / (high - low || 1)].map((it) => it.toFixed(1));
        return `${points[at - 1]?.[1] == null ? "M" : model.is_system ? `H${x}L` : "L"}${x},${y}`;
      });
    return { end, low, high, paths: all.map(({ run, points }) => ({ run, d: path(points).join("") })) };
  }, [revisions, name]);
  const pickTime = (/** @type {MouseEvent & {currentTarget: Element}} */ { clientX, currentTarget }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    draftTexts({ "run/at": String(Math.floor(Math.min(status().time, Math.max(0, (end * (clientX - left)) / width)))) });
  };
  const mark = (/** @type {[number, string]} */ [time, text]) => html`<path class="mark" d="M${(1000 * time) / (end || 1)},0v1000"><title>${clock(time)}: ${text}</title></path>`;
  return html`
    <figure data-metric=${name} class=${isMain ? "main" : ""}>
      <div class="line">
        <span>${name.split(/(?<=_)/).map((part) => html`${part}<wbr />`)}</span>
        <span><strong>${short(status().metrics[name])}</strong> <small>${unit}</small></span>
      </div>
      <figcaption>${help.replaceAll("`", "")}${runs.twin && html`. <b>Beside it: ${short(runs.twin.glance.status.metrics[name])}</b>`}</figcaption>
      <svg viewBox="0 0 1000 1000" preserveAspectRatio="none" role="img" aria-label="${name} over time" onClick=${pickTime}>
        ${curves.get(runs.number)?.marks.map(mark)} ${paths.map(({ run, d }) => html`<path key=${run} class="curve ${classOf(run)}" d=${d} />`)}
      </svg>
      <small class="line">
        <span class="range">${short(low)} to ${short(high)}</span>
        <span>until ${clock(end)} · <button class="link" aria-label="Save the chart of ${name}"
          onClick=${() => saveAnswer(`${name}.svg`, `page/chart?${new URLSearchParams({ metric: name })}`)}>Save</button></span>
      </small>
    </figure>
  `;
}

/** @param {boolean} areMain */
const charts = (areMain) => known.model.metrics.filter((it) => it.is_main === areMain).map((it) => html`<${Chart} key=${it.name} metric=${it} />`);

export function MainCharts() {
  const { labels, number, glance } = known.runs;
  const key = (/** @type {[number, string]} */ [run, label]) => html`
    <span key=${run} class=${classOf(run)}>
      <i />${label} ${run === 1 && number > 1 && html`<button class="link" onClick=${() => inTurn(() => request("page/first", null))}>Return to it</button>`}
    </span>
  `;
  return html`
    <div class="charts main">${charts(true)}</div>
    <div id="runs" class="legend">
      ${labels.length > 1 && labels.toSorted((a, b) => a[0] - b[0]).map(key)}
      ${Boolean(known.curves.get(number)?.marks.length) && html`<span class="mark"><i />an intervention</span>`}
      ${glance.has_skipped_samples && html`<span class="hint">At full speed some samples were skipped, so a peak may be missing.</span>`}
    </div>
  `;
}

export const OtherCharts = () => html`<div class="charts others">${charts(false)}</div>`;
