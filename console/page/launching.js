// The forms that inject a type and launch agents.

import { Closed } from "./controls.js";
import { Editor, selectLine } from "./editor.js";
import { html } from "./libraries.js";
import { inTurn, request } from "./server.js";
import { options } from "./settings.js";
import { bound, draftTexts, drafts, known, learn, status } from "./state.js";
import { clock, counted } from "./words.js";

const EXAMPLE = `return {
  start = function(self, cx)
    self.age = 0
  end,

  step = function(self, cx)
    self.age += 1
    if self.age == 100 then cx:stop() end
  end,
}
`;

export async function refreshPrograms() {
  learn({ programs: await request("page/programs") });
}

/** @param {string} file */
const stem = (file) => file.replace(/\.\w+$/, "");

/** @param {string} form @param {() => unknown} change @param {(changed: Changed) => {text: string, offersLaunch?: boolean}} tell */
const submit = (form, change, tell) =>
  inTurn(async () => {
    learn({ outcome: null });
    /** @type {Changed} */
    const changed = await request("change", change());
    const { text, offersLaunch } = tell(changed);
    learn({ outcome: { form, text: `At ${clock(changed.time)}, ${text}.`, offersLaunch } });
    return changed;
  });

/** @param {string} form @param {string} role @param {number} count */
const cohort = (form, role, count) => ({ role: role || null, count, activator: drafts.texts[`${form}/policy`] || null });

/** @param {string} form @param {string} type @param {() => unknown} newcomers */
const launch = (form, type, newcomers) => submit(form, () => ({ launch: [type, newcomers()] }), ({ agents }) => ({ text: `launched ${counted(agents.length, "agent")}` }));

/** @param {{form: string}} properties */
const Policy = ({ form }) => html`<label>Policy <select ...${bound(`${form}/policy`)}><option value="">as it is</option>${options(known.model.policies)}</select></label>`;

/** @param {File} file @returns {Promise<string>} */
const base64Of = (file) =>
  new Promise((resolve) => Object.assign(new FileReader(), { onload: (/** @type {any} */ event) => resolve(event.target.result.split(",")[1] ?? "") }).readAsDataURL(file));

export function InjectForm() {
  const [{ programs, outcome, model, runs: { glance } }, { guests, roles, removed, state }] = [known, status()];
  const type = bound("inject/type", stem(programs[0]?.file ?? "newcomer"));
  const [running, isKnown] = [programs.find((it) => stem(it.file) === type.value), Object.hasOwn(guests, type.value)];
  const [key, count] = [`code/${type.value}`, bound("inject/count", isKnown ? "0" : "1")];
  // A name that the run does not know is a new name for what the editor holds.
  const text = drafts.texts[key] ?? running?.text ?? drafts.texts["inject/unnamed"] ?? EXAMPLE;
  const role = bound("inject/role", model.agent_types.includes(type.value) ? "" : Object.keys(roles)[0]);

  const inject = async (/** @type {Program} */ program) => {
    const tell = (/** @type {Changed} */ { swapped, agents }) => {
      const [name, launched] = [stem(program.file), agents.length ? `, and launched ${counted(agents.length, "agent")}` : ""];
      const done = swapped === undefined ? `injected ${name}` : `swapped the code of ${counted(swapped, "agent")} of the type ${name}`;
      return { text: done + launched, offersLaunch: !swapped && !agents.length };
    };
    const newcomers = Number(count.value) ? cohort("inject", role.value, Number(count.value)) : null;
    if (await submit("inject", () => ({ inject: [program, newcomers] }), tell)) draftTexts({ "inject/type": stem(program.file), "inject/count": undefined });
    else selectLine(Number(/\.luau:(\d+)/.exec(known.notice?.text ?? "")?.[1]));
  };
  const injectText = () => inject({ ...running, file: `${type.value}.luau`, text });
  const open = async (/** @type {Edit} */ { currentTarget: chooser }) => {
    for (const file of chooser.files ?? []) {
      if (/\.luau$/i.test(file.name)) draftTexts({ "inject/type": stem(file.name), [`code/${stem(file.name)}`]: await file.text() });
      else await inject({ file: file.name, base64: await base64Of(file) });
    }
    chooser.value = "";
  };
  const edit = (/** @type {string} */ text) => draftTexts({ [key]: text, ...(!running && { "inject/unnamed": text }) });
  const failures = removed.slice(Math.max(0, removed.length - glance.new_removals)).slice(-20).reverse();
  return html`
    <div class="grid">
      <label>Type <input list="guest-names" ...${type} /></label>
      <label>Role <input list="role-names" placeholder="its usual one" ...${role} /></label>
      <label>Launch <input type="number" min="0" ...${count} /></label>
      <${Policy} form="inject" />
    </div>
    <datalist id="guest-names">${options(Object.keys(guests))}</datalist>
    <${Editor} text=${text} onEdit=${edit} onSubmit=${injectText} />
    <div class="row">
      <button class="primary" disabled=${state === "finished"} onClick=${injectText}>Inject</button>
      <label>Open .luau or .wasm <input id="file" type="file" accept=".luau,.wasm" onChange=${open} /></label>
    </div>
    <${Closed} />
    ${outcome?.form === "inject" && html`
      <output class=${outcome.offersLaunch ? "warning" : ""}>
        ${outcome.text}${outcome.offersLaunch && html`${" "}None is alive. <button onClick=${() => launch("inject", type.value, () => cohort("inject", role.value, 1))}>Launch one</button>`}
      </output>
    `}
    <ol id="removed" class="log bad">${failures.map((it) => html`<li>Removed ${it}</li>`)}</ol>
    ${glance.printed.length > 0 && html`<h2>Printed, the latest first</h2><ol id="printed" class="log body">${glance.printed.toReversed().map((it) => html`<li>${it}</li>`)}</ol>`}
  `;
}

export function LaunchForm() {
  const [{ model, outcome }, { guests, state }] = [known, status()];
  const types = [...model.agent_types, ...Object.keys(guests)];
  const [type, role, count, fields] = [bound("launch/type", types[0]), bound("launch/role"), bound("launch/count", "10"), bound("launch/state")];
  const send = (/** @type {Event} */ event) => {
    event.preventDefault();
    launch("launch", type.value, () => ({ ...cohort("launch", role.value, Number(count.value)), state: JSON.parse(fields.value || "null") }));
  };
  return html`
    <form class="tab" onSubmit=${send}>
      <div class="grid">
        <label>Type <select ...${type}>${options(types)}</select></label>
        <label>Role <input list="role-names" placeholder="its usual one" ...${role} /></label>
        <label>Count <input type="number" min="1" required ...${count} /></label>
        <${Policy} form="launch" />
      </div>
      <label>State, as JSON <input placeholder='{"energy": 20}' ...${fields} /></label>
      <div class="row"><button class="primary" disabled=${state === "finished"}>Launch</button></div>
      <${Closed} />
      ${outcome?.form === "launch" && html`<output>${outcome.text}</output>`}
    </form>
  `;
}
