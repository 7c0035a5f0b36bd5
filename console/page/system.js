// A system of systems: its components, its hierarchy, and the news of a loss on its way up.

import { Closed } from "./controls.js";
import { html } from "./libraries.js";
import { inTurn, request } from "./server.js";
import { known, learn, status } from "./state.js";
import { clock, short } from "./words.js";

const MAX_COMPONENTS = 2000;
const MAX_CHILDREN = 40;
/** For how many seconds of a paced run a composite stays lit after it has had news. */
const GLOW = 4;

export async function refreshSystem() {
  learn({ system: await request("page/system") });
}

const components = () => known.system?.system.components ?? [];

/** @param {TraceLine} news */
const receiver = (news) => news.to_role?.split("/")[0];

/** @param {TraceLine} news */
function tell(news) {
  const { health } = /** @type {{health?: {component: number, health: number}}} */ (news.body);
  if (!health) return `${receiver(news)} hears of a capacity loss in ${news.from_role?.split("/")[0]}`;
  const what = health.health === 0 ? "has failed" : `is at ${short(100 * health.health)}%`;
  return `${receiver(news)} hears that ${components()[health.component]?.kind ?? "component"} ${health.component} ${what}`;
}

/** @param {Composite} it @returns {Composite[]} */
const withChildren = (it) => [it, ...it.children.flatMap(withChildren)];

/** It looks at the component when its turn comes, so that two quick clicks undo each other. @param {number} number */
const toggle = (number) =>
  inTurn(async () => {
    await refreshSystem();
    await request("change", components()[number].health === 0 ? { recover: number } : { fail: number });
    await refreshSystem();
  });

/** Each has its place under its home, wherever it works. @param {{top: Composite | null}} properties */
function Components({ top }) {
  const working = new Set((top ? withChildren(top) : []).flatMap((it) => it.members.flatMap((some) => some.components)));
  const all = components().slice(0, MAX_COMPONENTS).map((it, number) => ({ ...it, number }));
  const chip = (/** @type {typeof all[0]} */ { number, kind, health, joins }) => {
    const look = health === 0 ? "failed" : health < 1 ? "weak" : joins.length ? "joining" : working.has(number) ? "working" : "spare";
    return html`
      <button key=${number} data-component=${number} class="component ${look}" disabled=${status().state === "finished"}
        title="It is ${look === "failed" ? "out of order" : look}. Click to make it ${health === 0 ? "recover" : "fail"}." onClick=${() => toggle(number)}>${kind} ${number}</button>
    `;
  };
  const home = (/** @type {string} */ name) => html`<div key=${name} class="members"><strong>${name}</strong>${all.filter((it) => it.home === name).map(chip)}</div>`;
  return html`
    <p class="hint">Click a component to make it fail, and again to make it recover. Grey ones are spare.</p>
    <div id="components">
      ${[...new Set(all.map((it) => it.home))].map(home)} ${components().length > MAX_COMPONENTS && `and ${components().length - MAX_COMPONENTS} more`}
    </div>
  `;
}

/** @param {Composite["capacities"][number]} capacity */
const gauge = ({ name, unit, has, needs }) => html`
  <div class="capacity">
    <span>${name}</span>
    ${needs ? html`<meter max=${Math.max(has, needs)} low=${needs * 0.999} optimum=${Math.max(has, needs)} value=${has} />` : html`<span />`}
    <span>${short(has)}${needs ? ` of ${short(needs)}` : ""} ${unit}</span>
  </div>
`;

/** @param {string} label @param {Member} some */
const members = (label, { kind, components: numbers }) =>
  numbers.length > 0 && html`<div class="members">${label}: ${kind} ${numbers.slice(0, 30).join(", ")}${numbers.length > 30 && ` and ${numbers.length - 30} more`}</div>`;

/** @param {{it: Composite, fresh: TraceLine[]}} properties @returns {unknown} */
function CompositeBox({ it, fresh }) {
  const verdict = it.is_met ? "met" : it.ready > status().time ? `forming until ${clock(it.ready)}` : "not met";
  const news = fresh.findLast((line) => receiver(line) === it.name);
  // Those in trouble come first, in case there is no room for all.
  const children = it.children.length > MAX_CHILDREN ? it.children.toSorted((a, b) => Number(a.is_met) - Number(b.is_met)) : it.children;
  return html`
    <div class="composite ${it.is_met ? "" : "unmet"} ${news ? "alerted" : ""}">
      <div class="line"><strong>${it.name}</strong><span class=${it.is_met ? "hint" : "bad"}>${it.level}, ${verdict}</span></div>
      ${news && html`<div class="news">▲ ${tell(news)}</div>`}
      ${it.capacities.map(gauge)}
      ${it.members.map((some) => members(some.roles.join(" + ") || "held", some))}
      ${it.spares.map((some) => members("spare", some))}
      <div class="children">${children.slice(0, MAX_CHILDREN).map((child) => html`<${CompositeBox} key=${child.name} it=${child} fresh=${fresh} />`)}</div>
      ${children.length > MAX_CHILDREN && `and ${children.length - MAX_CHILDREN} more`}
    </div>
  `;
}

export function SystemTab() {
  if (!known.system) return null;
  const [{ news, system: { top } }, { messages = [], time, state, pace }] = [known.system, status()];
  const fresh = news.filter((line) => time - line.time <= (state === "running" ? GLOW * (pace ?? 0) : 0));
  const events = [...news.map((it) => ({ time: it.time, text: tell(it) })), ...messages].sort((a, b) => a.time - b.time).reverse();
  return html`
    <${Components} top=${top} /><${Closed} />
    <div id="hierarchy">${top && html`<${CompositeBox} it=${top} fresh=${fresh} />`}</div>
    <h2>What has happened</h2>
    <ol id="journal" class="log">
      ${events.length ? events.map((it) => html`<li><time>${clock(it.time)}</time>${it.text}</li>`) : html`<li class="hint">Nothing yet</li>`}
    </ol>
  `;
}
