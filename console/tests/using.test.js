import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { pageTest, rolecall, root } from "./page.js";

const digest = (words) => rolecall("run", ...words.split(" ")).digest;

pageTest("a model is stepped, changed and inspected", "wolf-sheep", async ({ page, shows, click, enter, tab, count, ctl }) => {
  await click("#step");
  await shows("#time", /^1$/);
  assert.equal(ctl("status").digest, digest("wolf-sheep --until 1"));
  await enter("param/regrow", "7", "Enter");
  await page.select('[name="policy/meadow/wolf"]', "buffered");
  await tab("Launch");
  await page.select('[name="launch/type"]', "wolf");
  await click("#launch .primary");
  await shows("#launch output", /launched 10 agents/);
  const { params, schedule } = ctl("status");
  assert.deepEqual([params.regrow, schedule[1].policy], [7, "buffered"]);
  await count("[data-metric=sheep] .mark", 3);
  await click("canvas");
  await shows("#agent", /energy/);
});

pageTest("a restart takes any setting, and earlier runs stay as curves", "schelling --until 5 --out @", async ({ page, folder, shows, click, enter, count, texts, ctl }) => {
  const first = ctl("step", "5").digest;
  await shows("#state", /finished/);
  await enter("param/side", "1");
  await click("#restart");
  await shows("#notices", /agents/);
  await enter("param/side", "45");
  await enter("run/seed", "3");
  await page.select('[name="policy/town/resident"]', "sequential");
  await shows("#waiting", /side, town\/resident, seed/);
  await click("#restart");
  await shows("#runs", /Run 1: seed 0, shuffled, side=40.*Run 2: seed 3, sequential, side=45/);
  await shows("#state", /finished/);
  const second = digest("schelling --until 5 --seed 3 --set side=45 --activator sequential");
  assert.deepEqual([ctl("status").digest, digest((await texts("#command"))[0].replace("rolecall run ", ""))], [second, second]);
  assert.equal(ctl("restart", "--set", "wants=4").params.side, 45);
  await count("[data-metric=happy] .curve.earlier", 2);
  await click("#runs button");
  await shows("#runs .shown", /Run 1/);
  assert.equal(ctl("status").digest, first);
  assert.equal(JSON.parse(readFileSync(`${folder}/run-2/run.json`)).digest, second);
});

pageTest("going back forks a run, and leaves the first as it was", "wolf-sheep", async ({ folder, shows, click, enter, saved, ctl }) => {
  ctl("step", "4");
  ctl("set", "regrow=5");
  const [midway, end] = [ctl("step", "6").digest, ctl("step", "10").digest];
  await enter("run/at", "10", "Enter");
  await shows("#runs .shown", /Run 2: .*forked at 10/);
  assert.equal(ctl("status").digest, midway);
  assert.equal(ctl("step", "10").digest, end);
  await enter("run/seed", "9");
  await enter("run/at", "10", "Enter");
  await shows("#runs .shown", /Run 3: seed 9, .*forked at 10/);
  const forked = ctl("step", "10").digest;
  assert.notEqual(forked, end);
  writeFileSync(`${folder}/run.json`, await saved("#saving button::-p-text(Record)"));
  const replay = rolecall("replay", `${folder}/run.json`);
  assert.deepEqual([replay.matches, replay.digest], [true, forked]);
  await click("#runs button");
  await shows("#runs .shown", /Run 1/);
  assert.equal(ctl("status").digest, end);
});

pageTest("the same seed runs beside it under another policy", "dilemma", async ({ page, shows, click, count, ctl }) => {
  ctl("step", "3");
  await page.select('[name="compare/policy"]', "sampled");
  await click("#compare");
  await count("canvas", 2);
  const { digest: own } = ctl("step", "7");
  await shows(".caption", /Run 2: sampled, at 10$/);
  const { cooperators } = rolecall("run", "dilemma", "--until", "10", "--activator", "sampled").metrics;
  await shows("figcaption", new RegExp(`Beside it: ${cooperators.toLocaleString("en")}$`));
  assert.equal(own, digest("dilemma --until 10"));
  await click("#compare");
  await count("canvas", 1);
});

pageTest("a zoomed world is clicked where it is drawn, and all is saved", "schelling --set side=10 --set agents=100", async ({ page, shows, saved, ctl }) => {
  await shows(".legend", /resident/);
  await page.focus("canvas");
  for (const key of ["+", "+", "+", "+", "+", "+", ...Array(40).fill("ArrowRight"), ...Array(40).fill("ArrowUp")]) await page.keyboard.press(key);
  await page.click("canvas");
  await shows("#agent", /"x":9,"y":0/);
  ctl("step", "2");
  assert.match(await saved("#saving button::-p-text(Picture)"), /^.PNG/);
  assert.match(await saved("#saving button::-p-text(Data)"), /^time,happy,alike\n0,.*\n1,.*\n2,.*\n$/);
  assert.match(await saved("[data-metric=alike] button"), /^<svg.*alike: The mean number of neighbours/s);
});

pageTest("the editor shows a script's error and its print, as text", "wolf-sheep", async ({ page, shows, click, tab, write, enter, count, ctl }) => {
  await tab("Inject");
  await write("return {\nstep = = 1 }");
  await click("#inject .primary");
  await shows("#notices", /newcomer.luau:2:/);
  const markup = "<img src=x onerror=alert>";
  await write(`local m = "${markup}" return { start = function(self, cx) cx:join(m .. "/b") print(m) end, step = function() error(m) end }`);
  await click("#inject .primary");
  for (const place of ["#roles", "#printed"]) await shows(place, new RegExp(markup));
  await click("#step");
  await shows("#removed", new RegExp(`newcomer.luau:1: ${markup}`));
  await count("img", 0);
  await enter("inject/role", "meadow/wolf");
  await enter("inject/count", "3");
  await (await page.$("#file")).uploadFile(`${root}demos/inject/hunter.wasm`);
  await shows(".legend", /hunter/);
  assert.equal(ctl("status").guests.hunter, 3);
});

pageTest("the trace is filtered, and a conversation is exported", "market --set clients=4 --set providers=3", async ({ page, shows, click, tab, enter, count }) => {
  await tab("Mail");
  await click("#step");
  await count("#messages li", 4 * 9 + 1);
  await shows("#traffic text", /market\/broker/);
  await enter("mail/to_role", "market/client");
  await count("#messages li", 4);
  await click("#messages button::-p-text(conversation)");
  await count("#messages li", 9);
  await click("button::-p-text(Mermaid)");
  assert.match(await page.locator("#mermaid").map((it) => it.value).wait(), /^sequenceDiagram\n.*as market\/client/);
});

pageTest("a vehicle of the port fails, and the loss climbs to the top", "port --set vehicles_per_quay=8", async ({ shows, click, ctl }) => {
  await click('[data-component="2"]');
  await shows(".component.failed", /vehicle 2/);
  await click("#run");
  await shows(".alerted .news", /quay#1 hears that vehicle 2 has failed/);
  await shows(".alerted .news", /top hears of a capacity loss in quay#1/);
  await shows("#journal", /the goal is not met/);
  assert.equal(ctl("status").metrics.escalations, 1);
  await click('[data-component="2"]');
  await shows("#journal", /the goal is met again/);
});

for (const target of [...rolecall("models").models.map((it) => it.name), "demos/scenarios/scripted/sugar.toml", "schelling --set side=1000 --set agents=700000"]) {
  const isDrawn = async ({ page, shows, ctl }) => {
    assert.ok(ctl("step", "15").time > 0);
    await shows(".world .legend span", /./);
    await page.waitForFunction(() => {
      const canvas = document.querySelector("canvas");
      return new Set(new Uint32Array(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer)).size > 1;
    });
  };
  pageTest(`${target} is drawn`, target, isDrawn, ["Chromium"]);
}
