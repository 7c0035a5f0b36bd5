// Requests, elements and numbers. Text from the run enters the page only as text nodes.

/**
 * @param {string} route
 * @param {unknown} [body] Makes it a POST.
 * @returns {Promise<any>} Null if there is nothing new.
 */
export async function request(route, body) {
  const post = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(route, body === undefined ? {} : post);
  if (response.status === 204) return null;
  if (response.ok) return response.json();
  const isJson = response.headers.get("content-type") === "application/json";
  throw new Error(isJson ? (await response.json()).error : await response.text());
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const formById = (id) => /** @type {HTMLFormElement} */ (byId(id));

/** @param {string} form @param {string} name */
export const field = (form, name) => /** @type {HTMLInputElement} */ (formById(form).elements.namedItem(name));

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Record<string, unknown>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[T]}
 */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
export function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {string} text @param {() => unknown} onclick @param {string} [title] */
export const link = (text, onclick, title = "") => make("button", { className: "link", type: "button", title, onclick }, text);

/** @param {Node | string} left @param {Node | string} right */
export const line = (left, right) => make("div", { className: "line" }, make("span", {}, left), make("span", {}, right));

/** @type {WeakMap<Element, string>} */
const shown = new WeakMap();
let isPressed = false;
for (const type of ["pointerdown", "pointerup", "pointercancel"]) {
  addEventListener(type, () => (isPressed = type === "pointerdown"), true);
}

/**
 * Fills an element anew if its data has changed. It waits while a button is down, or the click would be lost.
 * @param {Element} element @param {unknown} data @param {() => (Node | string)[]} children
 */
export function fill(element, data, children) {
  const key = JSON.stringify(data);
  if (shown.get(element) === key || isPressed) return;
  shown.set(element, key);
  element.replaceChildren(...children());
}

/** @param {unknown} error */
export const reason = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} text Empty to clear it. */
export function notify(text) {
  Object.assign(byId("notice"), { textContent: text, hidden: !text });
}

/** Sends an order or a change, and shows why if it is refused. @param {string} route @param {unknown} body */
export const send = (route, body) =>
  request(route, body).then(
    (answer) => notify((answer.notes ?? []).join(" ")),
    (error) => notify(reason(error)),
  );

/** @param {string} name */
export function showTab(name) {
  for (const button of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-tab]"))) {
    const tab = button.dataset.tab ?? "";
    button.classList.toggle("chosen", tab === name);
    byId(tab).hidden = tab !== name;
  }
}

/** @param {number | null | undefined} value */
export function short(value) {
  if (value == null) return "–";
  return Math.abs(value) >= 1000 ? Math.round(value).toLocaleString("en") : String(Number(value.toPrecision(4)));
}

/** @param {number} time @param {Model} model */
export function clock(time, model) {
  if (model.unit === "step") return String(Number(time.toFixed(3)));
  if (model.unit === "day") return `day ${Number(time.toFixed(3))}`;
  time *= { minute: 60, hour: 3600 }[model.unit] ?? 1;
  const two = (/** @type {number} */ part) => String(Math.floor(part % 60)).padStart(2, "0");
  return `${Math.floor(time / 3600)}:${two(time / 60)}:${two(time)}`;
}
