// The page. It is drawn anew from the state whenever that changes, and text from the run enters it only as text.

import { MainCharts, OtherCharts } from "./charts.js";
import { Controls, Notices } from "./controls.js";
import { Inspector, Roles, refreshInspector } from "./inspector.js";
import { InjectForm, LaunchForm, refreshPrograms } from "./launching.js";
import { html, render } from "./libraries.js";
import { Mail, refreshMail } from "./mail.js";
import { Saving } from "./saving.js";
import { keep, refreshPulse, refreshRuns } from "./server.js";
import { Settings } from "./settings.js";
import { draft, drafts, known, onChange } from "./state.js";
import { SystemTab, refreshSystem } from "./system.js";
import { Worlds } from "./world.js";

const TABS = [
  { name: "System", Content: SystemTab, refresh: refreshSystem },
  { name: "Inspect", Content: Inspector, refresh: refreshInspector },
  { name: "Mail", Content: Mail, refresh: refreshMail },
  { name: "Inject", Content: InjectForm, refresh: refreshPrograms },
  { name: "Launch", Content: LaunchForm, refresh: async () => {} },
];
const SYSTEM_TYPES = ["component", "head", "modeller", "monitor"];

const tabs = () => TABS.filter((it) => it.name !== "System" || known.model.is_system);
const chosenTab = () => tabs().find((it) => it.name === drafts.tab) ?? tabs()[0];

function App() {
  const [{ model, isLost }, chosen] = [known, chosenTab()];
  // A system with no other agents has little to draw, so its hierarchy gets the room.
  const isBare = model.is_system && model.agent_types.every((name) => SYSTEM_TYPES.includes(name));
  return html`
    <fieldset disabled=${isLost} class=${isBare ? "bare-system" : ""}>
      <${Controls} />
      <main>
        <div class="stage">${!isBare && html`<${Worlds} />`}<${MainCharts} /></div>
        <section class="side">
          <nav>${tabs().map(({ name }) => html`<button aria-pressed=${name === chosen.name} onClick=${() => draft({ tab: name })}>${name}</button>`)}</nav>
          <div class="tab" id=${chosen.name.toLowerCase()}><${chosen.Content} /></div>
        </section>
        <aside><${Settings} /><${Saving} hasPicture=${!isBare} /><${Roles} /></aside>
        <${OtherCharts} />
      </main>
    </fieldset>
    <${Notices} />
  `;
}

await refreshRuns();
document.title = `${known.model.name} · Rolecall`;
onChange(() => render(html`<${App} />`, document.body));
keep(refreshPulse, 500);
keep(refreshRuns, 200);
keep(() => chosenTab().refresh(), 250);
