// Parameters, the schedule, roles, and the inspector.

import { byId, field, fill, formById, line, link, make, reason, request, send, showTab } from "./basics.js";

const MAX_ROLES = 300;

/** The inputs of each live parameter. @type {Map<string, (HTMLInputElement | HTMLSelectElement)[]>} */
const inputs = new Map();
/** @type {Map<string, HTMLElement>} */
const fixed = new Map();
/** The agent in the inspector, or else the role. @type {number | null} */
export let inspected = null;
let listed = "";

/** @param {string[]} words */
const options = (words) => words.map((word) => make("option", { value: word }, word));

/** @param {Param} param */
function inputsFor({ default: usual, allowed }) {
  if (typeof usual === "boolean") return [make("input", { type: "checkbox" })];
  const words = allowed.split(", ");
  if (typeof usual === "string") return [words.includes(usual) ? make("select", {}, ...options(words)) : make("input", { className: "text" })];
  const [min, max] = allowed.split(" to ");
  const step = Number.isInteger(usual) && Number(max) > 1 ? "1" : String((Number(max) - Number(min)) / 100);
  return [make("input", {}), ...(Number(max) - Number(min) <= 200 ? [make("input", { type: "range", min, max, step })] : [])];
}

/** @param {Param[]} params */
export function setUpParams(params) {
  for (const param of params.toSorted((a, b) => Number(b.live) - Number(a.live))) {
    const own = param.live ? inputsFor(param) : [];
    for (const input of own) {
      input.ariaLabel = param.name;
      input.onchange = async () => {
        const value = input instanceof HTMLInputElement && input.type === "checkbox" ? String(input.checked) : input.value;
        await send("change", { set: [param.name, value] });
        input.blur();
      };
    }
    const value = own[0] ?? make("span", {});
    inputs.set(param.name, own);
    if (!param.live) fixed.set(param.name, value);
    const title = `${param.help} (${param.allowed} ${param.unit})${param.live ? "" : ". It is fixed for this run."}`;
    byId("params").append(make("div", { title, className: param.live ? "" : "fixed" }, line(param.name, value), ...own.slice(1)));
  }
  byId("params").parentElement?.toggleAttribute("hidden", params.length === 0);
}

/** @param {Entry} entry @param {string[]} policies @returns {Node[]} */
function showEntry({ roles, policy = "", rule, inner, steps, period }, policies) {
  const every = period === 1 ? "" : `every ${period}`;
  if (inner) return [line(`${steps} times`, every), ...inner.flatMap((it) => showEntry(it, policies))];
  if (!roles) return [make("div", { className: "fixed" }, line(rule ?? "the world evolves", every))];
  const select = make("select", { ariaLabel: `The policy of ${roles.join(" and ")}` }, ...options([...new Set([...policies, policy])]));
  select.value = policy;
  select.onchange = () => send("change", { activator: `${roles.join("+")}=${select.value}` }).then(() => (select.value = policy));
  return [line(roles.join(" + "), select)];
}

/** @param {Record<string, number>} roles */
function showRoles(roles) {
  const all = Object.entries(roles);
  /** @type {Map<string, Node[]>} */
  const groups = new Map();
  for (const [name, count] of all.slice(0, MAX_ROLES)) {
    const [group, role] = name.split("/");
    const row = line(link(role, () => inspect(name), "List its players"), count.toLocaleString("en"));
    groups.set(group, [...(groups.get(group) ?? [make("strong", {}, group)]), row]);
  }
  return [...[...groups.values()].flat(), all.length > MAX_ROLES ? `and ${all.length - MAX_ROLES} more` : ""];
}

/** @param {Status} status @param {string[]} policies */
export function showPanels({ params, schedule, roles }, policies) {
  for (const [name, value] of Object.entries(params)) {
    const text = fixed.get(name);
    if (text) fill(text, value, () => [String(value) || "–"]);
    const own = inputs.get(name) ?? [];
    if (own.some((input) => input === document.activeElement)) continue;
    for (const input of own) Object.assign(input, { value: Array.isArray(value) ? JSON.stringify(value) : String(value), checked: value === true });
  }
  fill(byId("schedule"), schedule, () => schedule.flatMap((entry) => showEntry(entry, policies)));
  fill(byId("roles"), roles, () => showRoles(roles));
  const names = Object.keys(roles).slice(0, MAX_ROLES);
  fill(byId("role-names"), names, () => options(names));
}

/** @param {number | string} subject An agent, or a role. */
export function inspect(subject) {
  [inspected, listed] = typeof subject === "number" ? [subject, ""] : [null, subject];
  showTab("inspector");
}

/** @param {unknown} value */
const dump = (value) => make("pre", {}, JSON.stringify(value, null, 2).slice(0, 20000));

/** @param {{id: number, type: string, roles: string[], position: unknown, mark: unknown, state: unknown}} agent */
function showAgent({ id, type, roles, position, mark, state }) {
  const trace = () => {
    formById("filter").reset();
    field("filter", "agent").value = String(id);
    showTab("mail");
  };
  const actions = [make("button", { onclick: trace }, "Its mail"), " ", make("button", { onclick: () => send("change", { kill: id }) }, "Kill")];
  const seen = Object.entries({ position, mark }).filter(([, value]) => value !== null);
  return [
    line(make("strong", {}, `${type} ${id}`), make("span", {}, ...actions)),
    line("roles", roles.join(", ")),
    ...seen.map(([name, value]) => line(name, JSON.stringify(value))),
    dump(state),
  ];
}

export async function refreshInspector() {
  if (inspected === null && !listed) return;
  const query = new URLSearchParams(listed ? { role: listed } : { agent: String(inspected) });
  const found = await request(`inspect?${query}`).catch((error) => ({ error: reason(error) }));
  fill(byId("agent"), found, () => {
    if (found.error) return [make("p", { className: "hint" }, found.error)];
    if (!found.players) return showAgent(found);
    const players = /** @type {number[]} */ (found.players).map((id) => link(String(id), () => inspect(id)));
    return [make("h2", {}, `Players of ${found.role}`), make("div", { className: "row" }, ...players)];
  });
}

formById("find").onsubmit = (event) => {
  event.preventDefault();
  inspect(Number(field("find", "agent").value));
};
