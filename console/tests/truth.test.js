// The page says what is so, whatever has happened to the run or to the page.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { pageTest, rolecall } from "./page.js";

const isInView = (page, selector) => page.$eval(selector, (it) => it.getBoundingClientRect().top >= 0 && it.getBoundingClientRect().bottom <= innerHeight + 1);

pageTest("a suspended or ended program is lost, and the controls are off", "wolf-sheep --until 1e6 --pace 5", async ({ page, run, shows, count, ctl }) => {
  ctl("resume");
  for (const signal of ["SIGSTOP", "SIGKILL"]) {
    await shows("#state", /running/);
    run.kill(signal);
    await shows("#state", /lost/);
    await shows("#notices", /has lost the run/);
    await count(":is(button, input, select):enabled", 0);
    assert.ok(await isInView(page, "#notices"));
    run.kill("SIGCONT");
  }
});

pageTest("the pace is the run's own", "wolf-sheep --until 1e9", async ({ shows, ctl }) => {
  await shows("#run", /Run at 10 steps\/s/);
  ctl("resume");
  await shows("#state", /running/);
  await shows("#pace", /^full speed/);
  ctl("pace", "25");
  await shows("#pace", /^25 steps\/s$/);
});

pageTest("a long run's chart keeps its extremes", "wolf-sheep --until 87000", async ({ folder, shows, ctl }) => {
  rolecall("run", "wolf-sheep", "--until", "87000", "--out", folder);
  const most = Math.max(...readFileSync(`${folder}/metrics.csv`, "utf8").trim().split("\n").slice(1).map((row) => Number(row.split(",")[1])));
  ctl("resume");
  await shows("#state", /finished/);
  await shows("[data-metric=sheep] .range", new RegExp(`^0 to ${most}$`));
});

pageTest("the editor's draft outlasts a reload and a change of type", "demos/scenarios/scripted/sugar.toml", async ({ page, tab, write, code, enter }) => {
  await tab("Inject");
  await page.waitForFunction(() => document.querySelector('[name="inject/type"]').value === "forager");
  await write("-- mine");
  await enter("inject/type", "other");
  await write("-- another");
  await page.reload();
  assert.equal(await code(), "-- another");
  await enter("inject/type", "forager");
  assert.equal(await code(), "-- mine");
});

pageTest("a reload changes no colour", "wolf-sheep --set sheep=0", async ({ page, shows, click, tab }) => {
  const colours = () => page.$$eval(".world .legend span", (all) => all.map((it) => it.textContent + it.firstChild.style.background));
  await tab("Inject");
  await click("#inject .primary");
  await shows(".legend", /newcomer/);
  await tab("Launch");
  await click("#launch .primary");
  await shows(".legend", /sheep/);
  const before = await colours();
  await page.reload();
  await shows(".legend", /sheep/);
  assert.deepEqual(await colours(), before);
});

pageTest("an old failure does not flash after a reload", "port", async ({ page, shows, texts, ctl }) => {
  ctl("fail", "2");
  ctl("step", "40");
  await page.reload();
  await shows("#journal", /hears that vehicle 2 has failed/);
  assert.deepEqual(await texts(".alerted"), []);
});

pageTest("a chain of causes stays when the run has forgotten it, and an empty list says why", "market --until 1e6", async ({ page, shows, click, tab, texts, ctl }) => {
  ctl("step");
  await tab("Mail");
  await click("#messages li:last-child button::-p-text(causes)");
  await page.waitForFunction(() => document.querySelectorAll("#messages li").length < 9);
  const chain = await texts("#messages li");
  await page.mouse.move(0, 0);
  ctl("step", "2000");
  ctl("resume");
  await shows("#time", /^[3-9]\d{3}|\d{5}/);
  assert.ok(chain.length > 1);
  assert.deepEqual(await texts("#messages li"), chain);
  await page.reload();
  await shows("#messages", /None of the mail that the run still keeps/);
});

pageTest("mending a script says how many were swapped, and offers to launch", "wolf-sheep", async ({ shows, click, tab, write, count, ctl }) => {
  await tab("Inject");
  await write("return { step = function() error('oops') end }");
  await click("#inject .primary");
  await shows("#inject output", /launched 1 agent/);
  await click("#step");
  await shows("#removed", /oops/);
  await write("return { step = function() end }");
  await click("#inject .primary");
  await shows("#inject output.warning", /swapped the code of 0 agents.*None is alive/);
  await count("#removed li", 0);
  await click("#inject output button");
  await shows("#inject output", /launched 1 agent/);
  await click("#inject .primary");
  await shows("#inject output", /swapped the code of 1 agent of/);
  assert.equal(ctl("status").guests.newcomer, 1);
});

pageTest("a component that is clicked twice recovers, and no chip moves", "port", async ({ page, shows, count, ctl }) => {
  await count(".component", 20);
  const chips = () => page.$$eval(".component", (all) => all.map((it) => [it.textContent, it.offsetLeft, it.offsetTop]));
  const before = await chips();
  await page.click('[data-component="2"]', { count: 2 });
  await count("[data-metric=rate] .mark", 2);
  await count(".component.failed", 0);
  ctl("fail", "1");
  ctl("step", "20");
  await shows(".component.working", /vehicle 8|vehicle 9/);
  assert.deepEqual(await chips(), before);
});

pageTest("one request runs to the next change", "demos/systems/microgrid.toml", async ({ page, shows, click, ctl }) => {
  let requests = 0;
  page.on("request", (it) => (requests += it.url().endsWith("control")));
  const { time } = rolecall("run", "demos/systems/microgrid.toml").messages.find((it) => it.topic === "health");
  let presses = 0;
  for (; ctl("status").time < time; presses++) await Promise.all([page.waitForResponse((it) => it.url().endsWith("control")), click("#next")]);
  await shows("#journal", /failed|lost capacity/);
  assert.deepEqual([ctl("status").time, requests, presses <= 4], [time, presses, true]);
});

pageTest("a finished run is changed in the page's own words", "wolf-sheep --until 2", async ({ page, shows, click, tab, enter, texts, ctl }) => {
  ctl("step", "2");
  await tab("Launch");
  await shows("#launch .closed", /press Run on, or Restart/);
  assert.ok(await page.$("#launch .primary:disabled"));
  await enter("param/regrow", "7");
  await shows("#waiting", /Restart to use the new regrow/);
  await enter("clock/until", "50", "Enter");
  await shows("#state", /paused/);
  await enter("launch/role", "pond/frog");
  await click("#launch .primary");
  await shows("#notices", /needs a policy/);
  assert.doesNotMatch((await texts("#notices"))[0], /ctl|--/);
});

pageTest("choosing free says that the run will not repeat", "flocking", async ({ page, shows }) => {
  await page.select("#schedule select", "free");
  await shows("#notices", /will not repeat/);
  await page.reload();
  await shows("#unrepeatable", /will not repeat/);
});

pageTest("a phone has errors in view and the hierarchy early, and the keyboard keeps its focus", "port --pace 600", async ({ page, shows, enter, ctl }) => {
  await page.setViewport({ width: 390, height: 740 });
  await enter("param/jitter", "7", "Enter");
  await shows("#notices", /jitter/i);
  assert.ok(await isInView(page, "#notices"));
  const [hierarchy, others] = await page.$$eval("#hierarchy, .others", (all) => all.map((it) => it.offsetTop));
  assert.ok(hierarchy < others && (await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth)));
  await page.focus('[data-component="3"]');
  ctl("resume");
  await page.keyboard.press("Enter");
  await shows("#journal", /quay#1 .*vehicle [89]/);
  assert.equal(await page.evaluate(() => document.activeElement.textContent), "vehicle 3");
});
