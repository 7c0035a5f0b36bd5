// Saving the picture, a chart, the data, and what repeats the run.

import { html } from "./libraries.js";
import { act, respond } from "./server.js";
import { known } from "./state.js";

/** @param {string} name @param {() => Promise<Blob | null>} make */
const save = (name, make) =>
  act(async () => {
    const href = URL.createObjectURL((await make()) ?? new Blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });

/** @param {string} name @param {string} route */
export const saveAnswer = (name, route) => save(name, () => respond(route).then((it) => it.blob()));

/** Those of all runs in view, side by side. @returns {Promise<Blob>} */
function pictures() {
  const all = [...document.querySelectorAll("canvas")];
  const [{ width, height }, gap] = [all[0], 12];
  const sheet = new OffscreenCanvas(all.length * (width + gap) - gap, height);
  all.forEach((canvas, at) => sheet.getContext("2d")?.drawImage(canvas, at * (width + gap), 0));
  return sheet.convertToBlob();
}

/** @param {{hasPicture: boolean}} properties */
export function Saving({ hasPicture }) {
  const { command } = known.runs.glance;
  return html`
    <section id="saving">
      <h2>Save</h2>
      <div class="row">
        ${hasPicture && html`<button onClick=${() => save("picture.png", pictures)}>Picture</button>`}
        <button onClick=${() => saveAnswer("metrics.csv", "page/samples")}>Data</button>
        <button onClick=${() => saveAnswer("run.json", "page/record")}>Record</button>
      </div>
      <p class="hint">${command ? "This repeats the run:" : "Save the record, and this repeats the run:"}</p>
      <pre id="command" tabindex="0">${command ?? "rolecall replay run.json"}</pre>
    </section>
  `;
}
