// The controls at the top, and the loops that keep the page up to date. Each loop asks again only
// when it has drawn the last answer, so a slow page sees fewer frames and holds nothing up.

import { byId, clock, notify, reason, request, send, short, showTab } from "./basics.js";
import { showCharts } from "./charts.js";
import { setUpForms, showForms } from "./forms.js";
import { refreshMail } from "./mail.js";
import { refreshInspector, setUpParams, showPanels } from "./panels.js";
import { refreshSystem, stepToChange } from "./system.js";
import { refreshWorld } from "./world.js";

const PACES = [0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600, 10000, 100000, null];

/** @type {{model: Model, policies: string[], is_system: boolean}} */
const { model, policies, is_system: isSystem } = await request("page/model");
const [run, step, next, pace, until] = ["run", "step", "next", "pace", "until"].map((id) => /** @type {HTMLInputElement} */ (byId(id)));
/** @type {Status | undefined} */
let status;

function showPace() {
  const chosen = PACES[pace.valueAsNumber];
  byId("pace-text").textContent = chosen ? (model.unit === "second" ? `${short(chosen)}×` : `${chosen} ${model.unit}s/s`) : "full speed";
}

/** @param {Status} now */
function showControls(now) {
  // At full speed most models would be over at once, so one that waits starts at a pace to watch.
  const wanted = now.pace ?? (status || now.state === "running" ? Infinity : model.unit === "second" ? 120 : 10);
  if (now.pace !== status?.pace) pace.valueAsNumber = PACES.findIndex((it) => (it ?? Infinity) >= wanted);
  showPace();
  run.textContent = { running: "Pause", paused: "Run", finished: "Run on" }[now.state];
  run.disabled = Boolean(now.error);
  step.disabled = now.state === "finished";
  Object.assign(byId("state"), { textContent: now.error ? "failed" : now.state, className: `badge ${now.state}` });
  byId("time").textContent = clock(now.time, model);
  const inHours = model.unit === "second" && now.until % 3600 === 0;
  if (document.activeElement !== until) until.value = inHours ? `${now.until / 3600}h` : String(now.until);
  if (now.error) notify(now.error);
}

async function refreshStatus() {
  /** @type {{status: Status, series: Series}} */
  const glance = await request("page/glance");
  showControls(glance.status);
  status = glance.status;
  showPanels(status, policies);
  showForms(status, model);
  showCharts(status, glance.series, model, isSystem);
}

async function refreshTab() {
  if (!byId("inspector").hidden) await refreshInspector();
  if (!byId("mail").hidden) await refreshMail(model);
  if (!byId("system").hidden && status) await refreshSystem(status, model);
}

/** @param {() => Promise<void>} refresh @param {number} pause In milliseconds. */
async function keep(refresh, pause) {
  for (let isLost = false; ; ) {
    await new Promise(requestAnimationFrame);
    try {
      await refresh();
      if (isLost) notify("");
      isLost = false;
    } catch (error) {
      isLost = true;
      notify(error instanceof TypeError ? "The run has stopped, or cannot be reached." : reason(error));
    }
    await new Promise((resolve) => setTimeout(resolve, isLost ? 2000 : pause));
  }
}

run.onclick = async () => {
  if (status?.state === "running") return send("control", "pause");
  if (status?.state === "finished") await send("control", { until: String(2 * status.until || 100) });
  await send("control", { pace: PACES[pace.valueAsNumber] });
  return send("control", "resume");
};
step.onclick = () => send("control", { step: 1 });
next.hidden = !isSystem;
// A system with no other agents has little to draw, so its hierarchy gets the room.
const isBare = isSystem && model.agent_types.every((name) => ["component", "head", "modeller"].includes(name));
document.body.classList.toggle("bare-system", isBare);
next.onclick = async () => {
  next.disabled = true;
  await stepToChange().catch((error) => notify(reason(error)));
  next.disabled = false;
};
pace.oninput = showPace;
pace.onchange = () => send("control", { pace: PACES[pace.valueAsNumber] }).then(() => pace.blur());
until.onchange = () => send("control", { until: until.value }).then(() => until.blur());
byId("notice").onclick = () => notify("");
for (const button of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-tab]"))) {
  button.onclick = () => showTab(button.dataset.tab ?? "");
  button.hidden &&= !isSystem;
}

document.title = `${model.name} · Rolecall`;
byId("name").textContent = model.name;
byId("about").textContent = model.about;
showTab(isSystem ? "system" : "inspector");
setUpParams(model.params);
setUpForms();
keep(refreshStatus, 200);
keep(refreshWorld, 25);
keep(refreshTab, 250);
