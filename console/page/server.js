// Requests to the run's server.

import { known, learn } from "./state.js";
import { reason } from "./words.js";

/** In milliseconds. */
const SILENCE = 3000;

/** @param {string} route @param {unknown} [body] Makes it a POST. */
export async function respond(route, body) {
  const post = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(route, body === undefined ? {} : post).catch(() => Promise.reject(new Error("the run cannot be reached")));
  if (response.ok) return response;
  const isJson = response.headers.get("content-type") === "application/json";
  throw new Error(isJson ? (await response.json()).error : await response.text());
}

/** @param {string} route @param {unknown} [body] @returns {Promise<any>} Null if there is nothing new. */
export const request = (route, body) => respond(route, body).then((it) => (it.status === 204 ? null : it.json()));

/** The server answers this at once, however long a step takes. */
export async function refreshPulse() {
  const isLost = await fetch("alive", { signal: AbortSignal.timeout(SILENCE) }).then((it) => !it.ok, () => true);
  if (isLost !== known.isLost) learn({ isLost });
}

let [asked, answered] = [0, 0];
let timed = { wall: 0, time: 0, run: 0 };

/** @param {Runs} runs */
function measureSpeed({ number, glance: { status } }) {
  const [before, now] = [timed, { wall: performance.now(), time: status.time, run: status.state === "running" ? number : 0 }];
  const isSameStretch = now.run > 0 && now.run === before.run;
  if (isSameStretch && (now.wall - before.wall < 2000 || now.time === before.time)) return known.speed;
  timed = now;
  return isSameStretch ? (1000 * (now.time - before.time)) / (now.wall - before.wall) : null;
}

export async function refreshRuns() {
  const turn = ++asked;
  /** @type {Runs} */
  const runs = await request("page/glance");
  const model = runs.number === known.runs.number ? known.model : await request("page/model");
  const curves = new Map();
  for (const [number] of runs.labels) {
    const revision = [runs, runs.twin].find((it) => it?.number === number)?.glance.revision ?? -1;
    const old = known.curves.get(number);
    curves.set(number, old?.revision === revision ? old : { ...(await request(`page/curves?run=${number}`)), revision });
  }
  // An answer that was overtaken would bring back what is no longer so.
  if (turn < answered) return;
  answered = turn;
  learn({ runs, model, curves, speed: measureSpeed(runs) });
}

/**
 * Does what the user has asked for, and says why if that is refused.
 * @param {() => Promise<Partial<Changed> | null | void>} work @param {string} [awaited] What to show meanwhile.
 * @returns {Promise<boolean>} Whether it was done.
 */
export async function act(work, awaited) {
  learn({ notice: null, ...(awaited && { awaited }) });
  try {
    const text = (await work())?.notes?.join("; ");
    await refreshRuns();
    if (text) learn({ notice: { text, isError: false } });
    return true;
  } catch (error) {
    learn({ notice: { text: reason(error), isError: true } });
    return false;
  } finally {
    if (awaited) learn({ awaited: "" });
  }
}

/** @param {unknown} order @param {string} [awaited] */
export const control = (order, awaited) => act(() => request("control", order), awaited);

let queue = Promise.resolve(true);

/** Like `act`, after the changes that came before it. @type {typeof act} */
export const inTurn = (work, awaited) => (queue = queue.then(() => act(work, awaited)));

/** @param {unknown} what */
export const change = (what) => inTurn(() => request("change", what));

/**
 * Asks again only when it has drawn the last answer, so a slow page sees fewer frames and holds nothing up.
 * @param {() => Promise<void>} refresh @param {number} pause In milliseconds. @returns {() => void} What ends that.
 */
export function keep(refresh, pause) {
  let isOver = false;
  const round = async () => {
    // Whether the run is lost is the pulse's to say.
    const wait = await refresh().then(() => pause, () => 1000);
    setTimeout(() => requestAnimationFrame(() => isOver || round()), wait);
  };
  round();
  return () => (isOver = true);
}
