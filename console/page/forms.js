// The editor that injects a type, and the form that launches agents.

import { byId, field, fill, formById, make, reason, request } from "./basics.js";

const code = field("inject", "code");

/**
 * Makes a change, and says in the form what came of it.
 * @param {string} form @param {() => unknown} change @param {string} done
 */
async function submit(form, change, done) {
  const output = /** @type {HTMLOutputElement} */ (formById(form).querySelector("output"));
  try {
    /** @type {{time: number, agents: number[], notes: string[]}} */
    const { time, agents, notes } = await request("change", change());
    const text = [`At time ${time}: ${done}${agents.length} launched.`, ...notes].join(" ");
    Object.assign(output, { className: "", textContent: text });
    return true;
  } catch (error) {
    Object.assign(output, { className: "bad", textContent: reason(error) });
    selectLine(Number(form === "inject" && /\.luau:(\d+)/.exec(reason(error))?.[1]));
    return false;
  }
}

/** @param {number} number From 1. */
function selectLine(number) {
  if (!number) return;
  const lines = code.value.split("\n");
  const end = lines.slice(0, number).join("\n").length;
  code.focus();
  code.setSelectionRange(end - (lines[number - 1]?.length ?? 0), end);
}

/** @param {string} form */
const newcomers = (form) => ({ role: field(form, "role").value || null, count: Number(field(form, "count").value) });

/** @param {{file: string, text?: string, base64?: string}} program */
async function inject(program) {
  const launch = newcomers("inject");
  const isDone = await submit("inject", () => ({ inject: [program, launch.count ? launch : null] }), `${program.file} injected, `);
  // The next injection is most likely a swap.
  if (isDone) field("inject", "count").value = "0";
}

/** @param {File} file */
async function open(file) {
  if (file.name.toLowerCase().endsWith(".luau")) {
    [field("inject", "type").value, code.value] = [file.name.slice(0, -5), await file.text()];
    return;
  }
  const reader = new FileReader();
  reader.onload = () => inject({ file: file.name, base64: String(reader.result).split(",")[1] ?? "" });
  reader.readAsDataURL(file);
}

/** Shows the code of the type that is named, if the run has it. @param {boolean} orAny */
async function recall(orAny) {
  /** @type {{file: string, text: string}[]} */
  const programs = await request("page/programs");
  const program = programs.find((it) => orAny || it.file === `${field("inject", "type").value}.luau`);
  if (!program) return;
  [field("inject", "type").value, field("inject", "count").value, code.value] = [program.file.slice(0, -5), "0", program.text];
}

export function setUpForms() {
  formById("inject").onsubmit = (event) => {
    event.preventDefault();
    inject({ file: `${field("inject", "type").value}.luau`, text: code.value });
  };
  code.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) formById("inject").requestSubmit();
  };
  field("inject", "type").onchange = () => recall(false);
  const chooser = field("inject", "file");
  chooser.onchange = () => Promise.all([...(chooser.files ?? [])].map(open)).then(() => (chooser.value = ""));
  formById("launch").onsubmit = (event) => {
    event.preventDefault();
    const state = () => JSON.parse(field("launch", "state").value || "null");
    submit("launch", () => ({ launch: [field("launch", "type").value, { ...newcomers("launch"), state: state() }] }), "");
  };
  recall(true);
}

/** @param {Status} status @param {Model} model */
export function showForms({ guests, removed, removals, roles }, model) {
  /** @param {string[]} names @param {string} [chosen] */
  const options = (names, chosen) => names.map((name) => make("option", { value: name, selected: name === chosen }, name));
  const [types, select] = [[...new Set([...model.agent_types, ...Object.keys(guests)])], field("launch", "type")];
  fill(select, types, () => options(types, select.value));
  fill(byId("guest-names"), Object.keys(guests), () => options(Object.keys(guests)));
  field("inject", "role").defaultValue ||= Object.keys(roles)[0] ?? "";
  fill(byId("removed"), removals, () => removed.slice(-20).reverse().map((text) => make("li", {}, `Removed ${text}`)));
}
