// The parameters, the seed and the schedule, and the new runs that can be made of them.
//
// What can change in the run as it goes does so at once. Anything else waits, as a draft, for a restart.

import { html } from "./libraries.js";
import { change, inTurn, request } from "./server.js";
import { bound, draftTexts, drafts, dropTexts, known, status, textsOf } from "./state.js";

const isOpen = () => status().state !== "finished";

/** @param {string | null} at */
async function restart(at) {
  const send = () => {
    const activators = textsOf("policy").map(([roles, policy]) => `${roles}=${policy}`);
    return request("control", { restart: { at, seed: drafts.texts["run/seed"], set: textsOf("param"), activators } });
  };
  if (await inTurn(send, at === null ? "restarting" : "going back")) dropTexts("param", "policy", "run");
}

/** @param {string} key @param {string} actual @param {((text: string) => unknown) | null} live The change that takes effect at once. */
function setting(key, actual, live) {
  const commit = async (/** @type {string} */ text) => {
    draftTexts({ [key]: text === actual ? undefined : text });
    if (text !== actual && live && isOpen() && (await change(live(text))) && drafts.texts[key] === text) draftTexts({ [key]: undefined });
  };
  return {
    ...bound(key, actual),
    class: (drafts.texts[key] ?? actual) === actual ? "" : "drafted",
    onChange: (/** @type {Edit} */ { currentTarget: input }) => commit(input.type === "checkbox" ? String(input.checked) : input.value),
    onKeyDown: (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && event.target instanceof HTMLInputElement && !(live && isOpen()) && restart(null),
  };
}

/** @param {string[]} words */
export const options = (words) => [...new Set(words)].map((word) => html`<option key=${word} value=${word}>${word}</option>`);

/** @param {{param: Param}} properties */
function Parameter({ param: { name, default: usual, allowed, unit, help, live } }) {
  const value = status().params[name];
  const field = setting(`param/${name}`, Array.isArray(value) ? JSON.stringify(value) : String(value ?? ""), live ? (text) => ({ set: [name, text] }) : null);
  const [words, [min, max]] = [allowed.split(", "), allowed.split(" to ").map(Number)];
  const input =
    typeof usual === "boolean" ? html`<input type="checkbox" ...${field} onInput=${null} checked=${field.value === "true"} />`
    : words.includes(String(usual)) ? html`<select ...${field}>${options(words)}</select>`
    : html`<input ...${field} size=${field.value.length > 8 || typeof usual === "string" ? 14 : 6} />`;
  const step = Number.isInteger(usual) && max > 1 ? 1 : (max - min) / 100;
  return html`
    <div title="${help} (${`${allowed} ${unit}`.trim()})">
      <label class="line"><span>${name} <small>${unit}${live && html` <i>live</i>`}</small></span>${input}</label>
      ${live && max - min <= 200 && html`<input type="range" min=${min} max=${max} step=${step} ...${field} name=${null} aria-label="${name}, as a slider" />`}
    </div>
  `;
}

/** @param {{entry: Entry}} properties @returns {unknown} */
function ScheduleEntry({ entry: { roles, policy = "", rule, inner, steps, period } }) {
  const every = period === 1 ? "" : `every ${period}`;
  if (!roles) {
    return html`
      <div class="line hint"><span>${inner ? `${steps} times` : (rule ?? "the world evolves")}</span><span>${every}</span></div>
      ${inner?.map((entry) => html`<${ScheduleEntry} entry=${entry} />`)}
    `;
  }
  const field = setting(`policy/${roles.join("+")}`, policy, (text) => ({ activator: `${roles.join("+")}=${text}` }));
  return html`<label class="line"><span>${roles.join(" + ")}</span><select ...${field}>${options([...known.model.policies, policy])}</select></label>`;
}

function Comparison() {
  const { policies } = known.model;
  const usual = status().schedule.some((it) => it.policy?.startsWith("buffered")) ? "shuffled" : "buffered";
  const [field, { twin }] = [bound("compare/policy", usual), known.runs];
  const compare = () => inTurn(() => request("page/compare", twin ? null : field.value), "setting up");
  return html`
    <div class="row">
      <button id="compare" onClick=${compare} title="Runs the same seed beside this run, under another policy. A run that has had interventions starts again.">
        ${twin ? "Stop comparing" : "Compare with"}
      </button>
      ${!twin && html`<select ...${field} aria-label="The policy to compare with">${options(policies)}</select>`}
    </div>
  `;
}

export function Settings() {
  const [{ model, runs }, { schedule, repeatable }, time] = [known, status(), bound("run/at")];
  const waiting = [...textsOf("param"), ...textsOf("policy"), ...textsOf("run").filter(([name]) => name === "seed")];
  const goBack = (/** @type {Event} */ event) => {
    event.preventDefault();
    restart(time.value);
  };
  return html`
    <section id="settings">
      <h2>Experiment</h2>
      <div class="row">
        <button id="restart" class=${waiting.length ? "primary" : ""} onClick=${() => restart(null)}>Restart</button>
        <label class="line">seed <input size="6" ...${setting("run/seed", runs.glance.seed, null)} /></label>
      </div>
      <p class="hint" id="waiting">${waiting.length ? `Restart to use the new ${waiting.map(([name]) => name).join(", ")}.` : "Edit a setting, and restart."}</p>
      <form class="row" onSubmit=${goBack}>
        <button id="back" disabled=${!repeatable} title="Forks the run at an earlier time. A click on a chart picks the time.">Go back to</button>
        <input size="8" required placeholder="a time" aria-label="The time to go back to" ...${time} />
      </form>
      <${Comparison} />
      ${!repeatable && html`<p class="warning" id="unrepeatable">This run will not repeat: it has used the policy free, or an outside process.</p>`}
    </section>
    ${model.params.length > 0 && html`<section id="params"><h2>Parameters</h2>${model.params.map((it) => html`<${Parameter} key=${it.name} param=${it} />`)}</section>`}
    <section id="schedule"><h2>Schedule</h2>${schedule.map((entry) => html`<${ScheduleEntry} entry=${entry} />`)}</section>
  `;
}
