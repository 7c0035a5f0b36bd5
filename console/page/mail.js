// The traffic between roles, and the list of messages.

import { inspect, showMail } from "./inspector.js";
import { html } from "./libraries.js";
import { act, request } from "./server.js";
import { bound, draftTexts, drafts, dropTexts, known, learn, status, textsOf } from "./state.js";
import { clock, reason, sentence, short } from "./words.js";

const MAX_NODES = 10;
const NO_ROLE = "no role";
const FILTERS = [["from", "From"], ["to_role", "To"], ["group", "Group"], ["agent", "Agent"], ["conversation", "Conversation"], ["causes", "Causes of"]];

const filters = () => textsOf("mail").filter(([, text]) => text !== "");
const route = () => `mail?${new URLSearchParams([...filters(), ["last", "100"]])}`;

/** @param {Partial<typeof known.mail>} news */
const learnMail = (news) => learn({ mail: { ...known.mail, ...news } });

export async function refreshMail() {
  const query = `${route()}#${known.runs.number}`;
  /** @type {{lines: TraceLine[], traffic: Traffic[], error?: string}} */
  const { lines, traffic, error = "" } = await request(query).catch((error) => ({ lines: [], traffic: known.mail.traffic, error: reason(error) }));
  const old = known.mail;
  if (query !== old.query) return learnMail({ query, lines, traffic, error, mermaid: "" });
  // The run forgets old mail, and the page keeps the exchange that it is following.
  const isFollowing = filters().some(([name]) => name === "causes" || name === "conversation");
  const isWaiting = old.isHeld && status().state === "running" && old.lines.length > 0;
  const kept = isFollowing ? [...old.lines, ...lines.filter((it) => old.lines.every((other) => other.id !== it.id || other.to !== it.to))] : lines;
  learnMail({ lines: isWaiting ? old.lines : kept.slice(-1000), traffic, error });
}

/** The busiest roles on an ellipse, with a bent arrow for each flow. @param {{traffic: Traffic[]}} properties */
function Graph({ traffic }) {
  const roles = [...new Set(traffic.flatMap(({ from, to }) => [from, to]))].slice(0, MAX_NODES).sort();
  const places = roles.map((_, at) => (2 * Math.PI * at) / roles.length).map((turn) => [200 + 140 * Math.sin(turn), 120 - 85 * Math.cos(turn)]);
  const edge = (/** @type {Traffic} */ { from, to, messages, dead }) => {
    const [start, end] = [from, to].map((role) => places[roles.indexOf(role)]);
    if (!start || !end) return null;
    const [[x, y], [dx, dy]] = [start, [end[0] - start[0], end[1] - start[1]]];
    const bend = from === to ? `c-45,45 45,45 0,0` : `q${dx / 2 - dy / 5},${dy / 2 + dx / 5} ${dx},${dy}`;
    const [midX, midY] = from === to ? [x, y + 34] : [x + dx / 2 - dy / 10, y + dy / 2 + dx / 10];
    return html`
      <g key="${from} ${to}">
        <path d="M${x},${y}${bend}" class=${dead ? "edge dead" : "edge"} stroke-width=${1 + 4 * Math.sqrt(messages / traffic[0].messages)}
          onClick=${() => showMail({ from, to_role: to })}><title>${from ?? NO_ROLE} → ${to ?? NO_ROLE}: ${messages} messages, ${dead} dead</title></path>
        <path d="M7,0L-5,6L-5,-6z" class="tip" transform="translate(${midX} ${midY}) rotate(${(Math.atan2(dy, dx) * 180) / Math.PI})" />
        <text x=${midX} y=${midY + 17} class="count">${short(messages)}</text>
      </g>
    `;
  };
  return html`
    <svg id="traffic" viewBox="0 0 400 230" role="img" aria-label="Traffic between roles">
      ${traffic.map(edge)}
      ${places.map(([x, y], at) => html`<circle cx=${x} cy=${y} r="7" /><text x=${x} y=${y + (y > 125 ? 21 : -12)}>${roles[at] ?? NO_ROLE}</text>`)}
    </svg>
  `;
}

/** @param {TraceLine} line */
function message({ id, time, from, from_role, to, to_role, conversation, cause, reason, type, body }) {
  /** @param {number} agent @param {string | null} role */
  const party = (agent, role) => html`<button class="link" title="Inspect it" onClick=${() => inspect(agent)}>${role ?? "agent"} ${agent}</button>`;
  return html`
    <li key="${id} ${to}">
      <div class="line">
        <span><time>${clock(time)}</time>${party(from, from_role)} → ${to === null ? to_role : party(to, to_role)}</span>
        <span class="row">
          <button class="link" onClick=${() => showMail({ conversation })}>conversation</button>
          ${cause !== null && html`<button class="link" onClick=${() => showMail({ causes: id })}>causes</button>`}
        </span>
      </div>
      <div class="body">${type ?? "mail"} ${JSON.stringify(body ?? undefined)?.slice(0, 200)}</div>
      ${reason && html`<div class="bad">Dead: ${reason}</div>`}
    </li>
  `;
}

function whyEmpty() {
  if (known.mail.error) return sentence(known.mail.error);
  if (filters().length === 0) return "No mail yet.";
  return "None of the mail that the run still keeps is like that. It keeps about its latest 50,000 messages, so pause it to look further back.";
}

export function Mail() {
  const { lines, traffic, mermaid } = known.mail;
  const hold = (/** @type {boolean} */ isHeld) => () => learnMail({ isHeld });
  const filter = (/** @type {string[]} */ [name, label]) =>
    html`<label>${label} <input placeholder="any" list=${name === "from" || name === "to_role" ? "role-names" : null} ...${bound(`mail/${name}`)} /></label>`;
  const diagram = () => act(() => request(`${route()}&mermaid=true`).then(({ mermaid }) => learnMail({ mermaid })));
  const toggleDead = () => draftTexts({ "mail/dead": drafts.texts["mail/dead"] ? undefined : "true" });
  return html`
    ${traffic.length > 0 && html`<${Graph} traffic=${traffic} />`}
    <div class="grid">
      ${FILTERS.map(filter)}
      <label class="check"><input type="checkbox" checked=${Boolean(drafts.texts["mail/dead"])} onChange=${toggleDead} /> Dead letters</label>
      <button onClick=${() => dropTexts("mail")}>Clear</button>
      <button onClick=${diagram}>Mermaid</button>
    </div>
    ${mermaid && html`<textarea id="mermaid" readonly rows="8" aria-label="A Mermaid sequence diagram" value=${mermaid} />`}
    <ol id="messages" class="log" title="The list stands still while you point at it."
      onPointerEnter=${hold(true)} onPointerLeave=${hold(false)} onFocusIn=${hold(true)} onFocusOut=${hold(false)}>
      ${lines.length ? lines.map(message) : html`<li class="hint">${whyEmpty()}</li>`}
    </ol>
  `;
}
