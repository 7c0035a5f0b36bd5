// The traffic between roles, and the list of messages.

import { byId, clock, field, fill, formById, link, make, notify, reason, request, shape, short } from "./basics.js";
import { inspect } from "./panels.js";

const MAX_NODES = 10;
const NO_ROLE = "no role";

/** @param {Record<string, string>} more */
function query(more) {
  const given = [...new FormData(formById("filter"))].filter(([, value]) => value !== "");
  return `mail?${new URLSearchParams({ ...Object.fromEntries(given.map(([key, value]) => [key, String(value)])), ...more })}`;
}

/** @param {Record<string, string | number | null>} values */
function filterBy(values) {
  formById("filter").reset();
  for (const [name, value] of Object.entries(values)) field("filter", name).value = String(value ?? "");
}

/** The busiest roles on an ellipse, with a bent arrow for each flow. @param {Traffic[]} traffic */
function graph(traffic) {
  const roles = [...new Set(traffic.flatMap(({ from, to }) => [from, to]))].slice(0, MAX_NODES).sort();
  const places = roles.map((_, at) => (2 * Math.PI * at) / roles.length).map((turn) => [200 + 140 * Math.sin(turn), 120 - 85 * Math.cos(turn)]);
  const edges = traffic.flatMap(({ from, to, messages, dead }) => {
    const [start, end] = [from, to].map((role) => places[roles.indexOf(role)]);
    if (!start || !end) return [];
    const [[x, y], [dx, dy]] = [start, [end[0] - start[0], end[1] - start[1]]];
    const bend = from === to ? `c-45,45 45,45 0,0` : `q${dx / 2 - dy / 5},${dy / 2 + dx / 5} ${dx},${dy}`;
    const [midX, midY] = from === to ? [x, y + 34] : [x + dx / 2 - dy / 10, y + dy / 2 + dx / 10];
    const width = 1 + 4 * Math.sqrt(messages / traffic[0].messages);
    const title = shape("title", {}, `${from ?? NO_ROLE} → ${to ?? NO_ROLE}: ${messages} messages, ${dead} dead`);
    const path = shape("path", { d: `M${x},${y}${bend}`, class: dead ? "edge dead" : "edge", "stroke-width": width }, title);
    path.addEventListener("click", () => filterBy({ from, to_role: to }));
    const turn = `translate(${midX} ${midY}) rotate(${(Math.atan2(dy, dx) * 180) / Math.PI})`;
    const tip = shape("path", { d: "M7,0L-5,6L-5,-6z", class: "tip", transform: turn });
    return [path, tip, shape("text", { x: midX, y: midY + 17, class: "count" }, short(messages))];
  });
  const nodes = places.flatMap(([x, y], at) => [
    shape("circle", { cx: x, cy: y, r: 7 }),
    shape("text", { x, y: y + (y > 125 ? 21 : -12) }, roles[at] ?? NO_ROLE),
  ]);
  return traffic.length ? [...edges, ...nodes] : [shape("text", { x: 200, y: 120 }, "No mail yet")];
}

/** @param {TraceLine} line @param {Model} model */
function message({ id, time, from, from_role, to, to_role, conversation, cause, reason, type, body }, model) {
  /** @param {number} agent @param {string | null} role */
  const party = (agent, role) => link(`${role ?? "agent"} ${agent}`, () => inspect(agent), "Inspect it");
  const head = [make("time", {}, clock(time, model)), party(from, from_role), " → ", to === null ? (to_role ?? "") : party(to, to_role)];
  const ways = [link("conversation", () => filterBy({ conversation })), " ", cause === null ? "" : link("causes", () => filterBy({ causes: id }))];
  const content = `${type ?? "mail"} ${JSON.stringify(body ?? undefined)?.slice(0, 200) ?? ""}`;
  return make(
    "li",
    {},
    make("div", { className: "line" }, make("span", {}, ...head), make("span", {}, ...ways)),
    make("div", { className: "body" }, content),
    reason ? make("div", { className: "bad" }, `Dead: ${reason}`) : "",
  );
}

/** @param {Model} model */
export async function refreshMail(model) {
  try {
    /** @type {{lines: TraceLine[], traffic: Traffic[]}} */
    const { lines, traffic } = await request(query({ last: "100" }));
    fill(byId("traffic"), traffic, () => graph(traffic));
    fill(byId("messages"), lines, () => lines.map((line) => message(line, model)));
  } catch (error) {
    fill(byId("messages"), reason(error), () => [make("p", { className: "bad" }, reason(error))]);
  }
}

formById("filter").onsubmit = (event) => event.preventDefault();
formById("filter").onreset = () => void (byId("mermaid").hidden = true);
byId("export").onclick = () =>
  request(query({ last: "100", mermaid: "true" })).then(
    ({ mermaid }) => Object.assign(byId("mermaid"), { value: mermaid, hidden: false }),
    (error) => notify(reason(error)),
  );
