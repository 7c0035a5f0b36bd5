// The controls at the top, and the notices that stay in view at the bottom.

import { html } from "./libraries.js";
import { act, control, request } from "./server.js";
import { bound, draftTexts, drafts, known, learn, status } from "./state.js";
import { clock, paceText, sentence } from "./words.js";

const PACES = [0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600, 10000, 100000, null];
const PACES_TO_WATCH = { step: 10, second: 120, minute: 30, hour: 5, day: 5 };

/** At full speed most models would be over at once. So until a pace is chosen, the button offers one to watch. */
function offeredPace() {
  const { pace, state } = status();
  return pace === null && state === "paused" && !drafts.texts["pace/chosen"] ? PACES_TO_WATCH[known.model.unit] : null;
}

function runOrPause() {
  const [{ state, until }, pace] = [status(), offeredPace()];
  const orders = state === "running" ? ["pause"] : [state === "finished" && { until: String(2 * until || 100) }, pace && { pace }, "resume"];
  return act(async () => {
    for (const order of orders.filter(Boolean)) await request("control", order);
  });
}

async function runToChange() {
  if ((await control("next_change", "looking for a change")) && status().state === "finished") {
    learn({ notice: { text: "The run has reached its end.", isError: false } });
  }
}

/** @param {string} key @param {unknown} order */
const settle = (key, order) => control(order).then((isDone) => isDone && draftTexts({ [key]: undefined }));

function Pace() {
  const { pace, state } = status();
  const slider = bound("pace/slider", String(PACES.findIndex((it) => (it ?? Infinity) >= (pace ?? Infinity))));
  const shown = drafts.texts["pace/slider"] === undefined ? pace : PACES[Number(slider.value)];
  const choose = () => {
    draftTexts({ "pace/chosen": "yes" });
    return settle("pace/slider", { pace: PACES[Number(drafts.texts["pace/slider"] ?? slider.value)] });
  };
  const { speed } = known;
  const isBehind = state === "running" && speed !== null && speed < 0.6 * (pace ?? Infinity);
  return html`
    <label class="pace">
      Pace <input type="range" min="0" max=${PACES.length - 1} ...${slider} onChange=${choose} />
      <output id="pace">${paceText(shown)}${isBehind && html`<small>now ${paceText(Number(speed.toPrecision(2)))}</small>`}</output>
    </label>
  `;
}

export function Controls() {
  const [{ model, isLost, awaited }, { state, error, time, until }, offer] = [known, status(), offeredPace()];
  const badge = isLost ? "lost" : error ? "failed" : state;
  const end = model.unit === "second" && until % 3600 === 0 ? `${until / 3600}h` : String(until);
  return html`
    <header>
      <div class="title"><h1>${model.name}</h1><p class="hint">${model.about}</p></div>
      <button id="run" class="primary" disabled=${Boolean(error)} onClick=${runOrPause}>
        ${{ running: "Pause", paused: offer ? `Run at ${paceText(offer)}` : "Run", finished: "Run on" }[state]}
      </button>
      <button id="step" disabled=${state === "finished"} onClick=${() => control({ step: 1 })}>Step</button>
      ${model.is_system && html`<button id="next" disabled=${state === "finished"} onClick=${runToChange}>Next change</button>`}
      <${Pace} />
      <div class="clock">
        <span id="state" class="badge ${badge}">${(!isLost && awaited) || badge}</span>
        <strong id="time">${clock(time)}</strong>
        <label>
          of <input size="7" aria-label="The time at which the run ends" ...${bound("clock/until", end)}
            onChange=${(/** @type {Edit} */ event) => settle("clock/until", { until: event.currentTarget.value })} />
        </label>
      </div>
    </header>
  `;
}

export function Notices() {
  const [{ isLost, notice }, { error }] = [known, status()];
  const lasting = isLost ? "The page has lost the run: its program has ended or is suspended. This is how it last stood." : error && `The run has failed: ${error}`;
  return html`
    <div id="notices" role="alert">
      ${lasting && html`<p class="error">${lasting}</p>`}
      ${notice && !isLost && html`
        <p class=${notice.isError ? "error" : ""}>${sentence(notice.text)} <button class="link" onClick=${() => learn({ notice: null })}>Dismiss</button></p>
      `}
    </div>
  `;
}

/** Says why a form cannot change the run, if it cannot. */
export const Closed = () => status().state === "finished" && html`<p class="hint closed">This run is over. To change it, press ${status().error ? "" : "Run on, or "}Restart.</p>`;
