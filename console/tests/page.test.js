// The page in Chromium, against the debug build, or the program that ROLECALL names. With SCREENSHOTS=DIR it saves one of each model.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const root = fileURLToPath(new URL("../..", import.meta.url));
const program = process.env.ROLECALL ?? `${process.env.CARGO_TARGET_DIR ?? `${root}target`}/debug/rolecall`;
const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
after(() => browser.close());

const rolecall = (...words) => JSON.parse(execFileSync(program, [...words, "--json"], { encoding: "utf8" }));

/** Serves a paused run, and opens its page. The test fails on any error in the page, or any request elsewhere. */
async function open(t, words) {
  const run = spawn(program, ["run", ...words.split(" "), "--serve", "--paused"], { cwd: root, stdio: ["ignore", "ignore", "pipe"] });
  t.after(() => run.kill("SIGKILL"));
  const first = await new Promise((resolve) => createInterface(run.stderr).once("line", resolve));
  const url = first.replace("serving: ", "");
  const [page, faults] = [await browser.newPage({ viewport: { width: 1440, height: 860 } }), []];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
  t.after(() => page.close().then(() => assert.deepEqual(faults, [])));
  await page.goto(url);
  await page.locator("#state", { hasText: "paused" }).waitFor();
  const shows = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
  return { page, shows, ctl: (...order) => rolecall("ctl", ...order, "--to", url) };
}

test("a model is stepped, changed and inspected", async (t) => {
  const { page, shows, ctl } = await open(t, "wolf-sheep");
  await page.getByRole("button", { name: "Step" }).click();
  await shows("#time", /^1$/);
  assert.equal(ctl("status").digest, rolecall("run", "wolf-sheep", "--until", "1").digest);

  await page.locator("#params").getByRole("textbox", { name: "regrow" }).fill("7");
  await page.keyboard.press("Enter");
  await page.getByLabel("The policy of meadow/wolf").selectOption("buffered");
  await page.locator("nav").getByText("Launch").click();
  await page.locator("#launch select").selectOption("wolf");
  await page.locator("#launch .primary").click();
  await shows("#launch output", "10 launched");
  const { params, schedule } = ctl("status");
  assert.deepEqual([params.regrow, schedule[1].policy], [7, "buffered"]);

  await page.locator("#world").click();
  await shows("#agent", "energy");
  await page.getByRole("button", { name: "Run", exact: true }).click();
  await shows("#time", /^\d\d$/);
  await page.getByRole("button", { name: "Pause" }).click();
  await shows("#state", "paused");
});

test("a parameter that is a distribution is shown and edited as text", async (t) => {
  const { page, shows, ctl } = await open(t, "clinic");
  const triage = page.locator("#params").getByRole("textbox", { name: "triage" });
  await shows("#state", "paused");
  assert.match(await triage.inputValue(), /^triangular/);
  await triage.fill("exponential(mean=3)");
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Step" }).click();
  await shows("#time", /[1-9]/);
  assert.match(ctl("status").params.triage, /^exponential/);
});

test("the editor shows a script's error, and then injects it", async (t) => {
  const { page, shows, ctl } = await open(t, "wolf-sheep");
  await page.locator("nav").getByText("Inject").click();
  await page.getByLabel("Luau code").fill("return {\n  step = = 1 }");
  await page.locator("#inject .primary").click();
  await shows("#inject output.bad", "newcomer.luau:2:");

  const markup = "<img src=x onerror=alert(1)>";
  await page.getByLabel("Luau code").fill(`return { start = function(self, cx) cx:join("${markup}/b") end,\nstep = function() error("${markup}") end }`);
  await page.locator("#inject .primary").click();
  await shows("#inject output", "1 launched");
  await shows("#roles", markup);
  await page.getByRole("button", { name: "Step" }).click();
  await shows("#removed", `newcomer.luau:2: ${markup}`);
  assert.equal(await page.locator("img").count(), 0);

  await page.locator("#inject [name=role]").fill("meadow/wolf");
  await page.locator("#inject [name=count]").fill("3");
  await page.locator("#file").setInputFiles(`${root}demos/inject/hunter.wasm`);
  await shows("#legend", "hunter");
  assert.equal(ctl("status").guests.hunter, 3);
});

test("the trace is filtered, and a conversation is exported", async (t) => {
  const { page, shows } = await open(t, "market --set clients=4 --set providers=3");
  const count = (wanted) => page.waitForFunction((it) => document.querySelectorAll("#messages li").length === it, wanted);
  await page.locator("nav").getByText("Mail").click();
  await page.getByRole("button", { name: "Step" }).click();
  await count(4 * 9 + 1);
  await shows("#messages li", "rolecall/scheduler");
  await shows("#traffic text", "market/broker");
  await page.locator("#filter [name=to_role]").fill("market/client");
  await count(4);
  await page.locator("#messages").getByText("conversation").first().click();
  await count(9);
  await page.getByRole("button", { name: "Mermaid" }).click();
  await page.locator("#mermaid").waitFor();
  assert.match(await page.locator("#mermaid").inputValue(), /^sequenceDiagram\n.*as market\/client/);
});

test("a vehicle of the port fails, and the loss climbs to the top", async (t) => {
  const { page, shows, ctl } = await open(t, "port --set vehicles_per_quay=8");
  await page.getByTitle("Make vehicle 2 fail").first().click();
  await shows(".component.failed", "#2");
  await page.getByRole("button", { name: "Run", exact: true }).click();
  await shows(".alerted .news", "quay#1 hears that component 2 has failed");
  await shows(".alerted .news", "top hears of a capacity loss in quay#1");
  await shows("#journal", "the goal is not met");
  assert.equal(ctl("status").metrics.escalations, 1);
  await page.getByTitle("Make vehicle 2 recover").first().click();
  await shows("#journal", "the goal is met again");
});

const targets = rolecall("models").models.map(({ name }) => name);
test("a loss is followed from change to change", async (t) => {
  const { page, shows, ctl } = await open(t, "port --set vehicles_per_quay=8");
  await page.getByTitle("Make vehicle 2 fail").first().click();
  await shows(".component.failed", "#2");
  for (let presses = 0; ctl("status").metrics.escalations === 0; presses++) {
    assert.ok(presses < 8);
    await page.getByRole("button", { name: "Next change" }).click();
    await page.locator("#next:enabled").waitFor();
  }
  assert.equal(ctl("status").time, 60);
  await shows("#journal", "top hears of a capacity loss in quay#1");
});

for (const target of [...targets, "demos/scenarios/scripted/sugar.toml", "demos/systems/microgrid.toml", "schelling --set side=1000 --set agents=700000"]) {
  test(`${target} is drawn`, async (t) => {
    const { page, shows, ctl } = await open(t, target);
    const { time } = ctl("step", { termites: "4000", ants: "250", port: "150", queue: "200", dilemma: "40" }[target] ?? "15");
    assert.ok(time > 0);
    await page.waitForFunction(() => !/^(0|0:00:00)$/.test(document.querySelector("#time").textContent));
    await shows("#legend span", /./);
    await page.waitForFunction(() => {
      const canvas = document.querySelector("#world");
      return new Set(new Uint32Array(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer)).size > 1;
    });
    if (process.env.SCREENSHOTS) {
      await page.waitForTimeout(600);
      await page.screenshot({ path: `${process.env.SCREENSHOTS}/${target.replaceAll(/\W/g, "-")}.png` });
    }
  });
}
