// A system of systems: its hierarchy, and the news of a loss on its way up.

import { byId, clock, fill, line, make, request, send, short } from "./basics.js";

const MAX_COMPONENTS = 200;
const MAX_CHILDREN = 40;
/** For how many milliseconds a composite stays lit after it has had news. */
const GLOW = 4000;

/** When the page first saw each piece of news. @type {Map<number, number>} */
let noticed = new Map();

/** @param {TraceLine} news */
const receiver = (news) => news.to_role?.split("/")[0];

/** @param {TraceLine} news @param {Component[]} components */
function tell(news, components) {
  const { health } = /** @type {{health?: {component: number, health: number}}} */ (news.body);
  if (!health) return `${receiver(news)} hears of a capacity loss in ${news.from_role?.split("/")[0]}`;
  const what = health.health === 0 ? "has failed" : `is at ${short(100 * health.health)}%`;
  return `${receiver(news)} hears that ${components[health.component]?.kind ?? "component"} ${health.component} ${what}`;
}

/** @param {string} label @param {number[]} numbers @param {string} kind @param {Component[]} components */
function members(label, numbers, kind, components) {
  const buttons = numbers.slice(0, MAX_COMPONENTS).map((number) => {
    const { kind: name, health } = components[number] ?? { kind: "", health: 1 };
    const className = `component ${health === 0 ? "failed" : health < 1 ? "weak" : kind}`;
    const onclick = () => send("change", health === 0 ? { recover: number } : { fail: number });
    return make("button", { className, onclick, title: `Make ${name} ${number} ${health === 0 ? "recover" : "fail"}` }, `#${number}`);
  });
  const more = numbers.length > MAX_COMPONENTS ? `and ${numbers.length - MAX_COMPONENTS} more` : "";
  return numbers.length ? make("div", { className: "members" }, label, ...buttons, more) : "";
}

/** @param {Composite["capacities"][number]} capacity */
function gauge({ name, unit, has, needs }) {
  const meter = make("meter", { max: Math.max(has, needs), low: needs * 0.999, optimum: Math.max(has, needs), value: has });
  const amount = `${short(has)}${needs ? ` of ${short(needs)}` : ""} ${unit}`;
  return make("div", { className: "capacity" }, name, needs ? meter : make("span", {}), amount);
}

/** @param {Composite} it @param {Component[]} components @param {TraceLine[]} fresh @param {number} time @param {Model} model @returns {Node} */
function composite(it, components, fresh, time, model) {
  const verdict = it.is_met ? "met" : it.ready > time ? `forming until ${clock(it.ready, model)}` : "not met";
  const news = fresh.findLast((line) => receiver(line) === it.name);
  const failed = components.flatMap(({ health, home }, number) => (health === 0 && home === it.name ? [number] : []));
  const joining = components.flatMap(({ health, joins }, number) => (health > 0 && joins.includes(it.name) ? [number] : []));
  // Those in trouble come first, in case there is no room for all.
  const children = it.children.length > MAX_CHILDREN ? it.children.toSorted((a, b) => Number(a.is_met) - Number(b.is_met)) : it.children;
  return make(
    "div",
    { className: `composite ${it.is_met ? "" : "unmet"} ${news ? "alerted" : ""}` },
    line(make("strong", {}, it.name), make("span", { className: it.is_met ? "hint" : "bad" }, `${it.level}, ${verdict}`)),
    news ? make("div", { className: "news" }, `▲ ${tell(news, components)}`) : "",
    ...it.capacities.map(gauge),
    ...it.members.map((some) => members(some.roles.join(" + ") || "held", some.components, "", components)),
    members("joining", joining, "joining", components),
    ...it.spares.map((some) => members(`spare ${some.kind}`, some.components, "spare", components)),
    members("failed", failed, "", components),
    make("div", { className: "children" }, ...children.slice(0, MAX_CHILDREN).map((child) => composite(child, components, fresh, time, model))),
    children.length > MAX_CHILDREN ? `and ${children.length - MAX_CHILDREN} more` : "",
  );
}

/** @param {Status} status @param {Model} model */
export async function refreshSystem({ messages = [], time }, model) {
  /** @type {{news: TraceLine[], system: {top: Composite | null, components: Component[]}}} */
  const { news, system: { top, components } } = await request("page/system");
  noticed = new Map(news.map(({ id }) => [id, noticed.get(id) ?? Date.now()]));
  const fresh = news.filter((line) => line.time === time || Date.now() - (noticed.get(line.id) ?? 0) < GLOW);
  fill(byId("hierarchy"), [top, components, fresh], () => (top ? [composite(top, components, fresh, time, model)] : []));

  const heard = news.map((line) => /** @type {[number, string]} */ ([line.time, tell(line, components)]));
  const events = [...heard, ...messages.map((it) => /** @type {[number, string]} */ ([it.time, it.text]))].sort((a, b) => a[0] - b[0]).reverse();
  fill(byId("journal"), events, () =>
    events.length ? events.map(([at, text]) => make("li", {}, make("time", {}, clock(at, model)), text)) : [make("li", { className: "hint" }, "Nothing yet")],
  );
}

/** Steps until the hierarchy or the log has changed, or gives up after five seconds. */
export async function stepToChange() {
  const look = async () => JSON.stringify(await request("page/system"));
  const before = await look();
  for (const began = Date.now(); Date.now() - began < 5000; ) {
    const { state } = await request("control", { step: 1 });
    if (state !== "paused" || (await look()) !== before) return;
  }
}
