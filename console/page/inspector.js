// The roles, their players, and one agent.

import { html } from "./libraries.js";
import { change, request } from "./server.js";
import { bound, draft, draftTexts, drafts, dropTexts, known, learn, status } from "./state.js";
import { reason, sentence } from "./words.js";

const MAX_ROLES = 300;

/** @param {number | string} inspected An agent, or a role. */
export function inspect(inspected) {
  draft({ inspected, tab: "Inspect" });
}

/** @param {Record<string, string | number | null>} values */
export function showMail(values) {
  dropTexts("mail");
  draftTexts(Object.fromEntries(Object.entries(values).map(([name, value]) => [`mail/${name}`, String(value ?? "")])));
  draft({ tab: "Mail" });
}

export async function refreshInspector() {
  const { inspected } = drafts;
  if (inspected === null) return;
  const query = new URLSearchParams({ [typeof inspected === "string" ? "role" : "agent"]: String(inspected) });
  learn({ inspection: await request(`inspect?${query}`).catch((error) => ({ error: reason(error) })) });
}

export function Roles() {
  const all = Object.entries(status().roles);
  const shown = all.slice(0, MAX_ROLES).map(([name, count]) => ({ name, count, group: name.split("/")[0] }));
  const row = (/** @type {typeof shown[0]} */ { name, count, group }) => html`
    <div key=${name} class="line">
      <button class="link" title="List its players" onClick=${() => inspect(name)}>${name.slice(group.length + 1)}</button><span>${count.toLocaleString("en")}</span>
    </div>
  `;
  const groups = [...new Set(shown.map((it) => it.group))];
  return html`
    <section>
      <h2>Groups and roles</h2>
      <div id="roles">
        ${groups.map((group) => html`<div key=${group}><strong>${group}</strong>${shown.filter((it) => it.group === group).map(row)}</div>`)}
        ${all.length > MAX_ROLES && `and ${all.length - MAX_ROLES} more`}
      </div>
      <datalist id="role-names">${shown.map(({ name }) => html`<option key=${name} value=${name} />`)}</datalist>
    </section>
  `;
}

function Subject() {
  if (!known.inspection) return html`<p class="hint">Click an agent in the world, or a role.</p>`;
  const { error, players, role, id = 0, type, roles, position, mark, state } = known.inspection;
  if (error) return html`<p class="hint">${sentence(error)}</p>`;
  if (players) {
    const player = (/** @type {number} */ id) => html`<button key=${id} class="link" onClick=${() => inspect(id)}>${id}</button>`;
    return html`<h2>Players of ${role}</h2><div class="row">${players.map(player)}</div>`;
  }
  const seen = Object.entries({ position, mark }).filter(([, value]) => value !== null);
  return html`
    <div class="line">
      <strong>${type} ${id}</strong>
      <span class="row">
        <button onClick=${() => showMail({ agent: id })}>Its mail</button>
        <button disabled=${status().state === "finished"} onClick=${() => change({ kill: id })}>Kill</button>
      </span>
    </div>
    <div class="line"><span>roles</span><span>${roles?.join(", ")}</span></div>
    ${seen.map(([name, value]) => html`<div class="line"><span>${name}</span><span>${JSON.stringify(value)}</span></div>`)}
    <pre>${JSON.stringify(state, null, 2).slice(0, 20000)}</pre>
  `;
}

export function Inspector() {
  const field = bound("find/agent");
  const find = (/** @type {Event} */ event) => {
    event.preventDefault();
    inspect(Number(field.value));
  };
  return html`
    <form class="row" onSubmit=${find}>
      <input inputmode="numeric" pattern="[0-9]+" placeholder="An agent's id" aria-label="An agent's id" required ...${field} /><button>Inspect</button>
    </form>
    <div id="agent"><${Subject} /></div>
  `;
}
