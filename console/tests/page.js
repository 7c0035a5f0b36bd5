// The page in a browser, against the debug build, or the program that ROLECALL names.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import puppeteer from "puppeteer-core";

export const root = fileURLToPath(new URL("../..", import.meta.url));
const program = process.env.ROLECALL ?? `${process.env.CARGO_TARGET_DIR ?? `${root}target`}/debug/rolecall`;
const path = (name) => execFileSync("sh", ["-c", `command -v ${name}`], { encoding: "utf8" }).trim();
const LAUNCHES = {
  Chromium: () => puppeteer.launch({ executablePath: path("chromium"), args: ["--no-sandbox", "--disable-gpu"] }),
  Firefox: () => puppeteer.launch({ browser: "firefox", executablePath: path("firefox-esr") }),
};
const browsers = {};
after(() => Promise.all(Object.values(browsers).map((it) => it.close())));

export const rolecall = (...words) => JSON.parse(execFileSync(program, [...words, "--json"], { encoding: "utf8", cwd: root }));

/** Serves a paused run, and opens its page. `@` stands for a scratch folder. The test fails on any error in the page. */
async function open(t, browser, words) {
  const folder = mkdtempSync(`${tmpdir()}/rolecall-`);
  const run = spawn(program, ["run", ...words.replaceAll("@", folder).split(" "), "--serve", "--paused"], { cwd: root, stdio: ["ignore", "ignore", "pipe"] });
  t.after(() => (run.kill("SIGKILL"), rmSync(folder, { recursive: true, maxRetries: 5 })));
  const url = (await new Promise((resolve) => createInterface(run.stderr).once("line", resolve))).replace("serving: ", "");
  const [page, faults] = [await (browsers[browser] ??= await LAUNCHES[browser]()).newPage(), []];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => request.url().startsWith(url) || /^(data|blob):/.test(request.url()) || faults.push(request.url()));
  t.after(() => page.close().then(() => assert.deepEqual(faults, [])));
  page.setDefaultTimeout(Number(process.env.WAIT ?? 20_000));
  await page.setViewport({ width: 1440, height: 900 });
  await page.goto(url);

  const texts = (selector) => page.$$eval(selector, (all) => all.map((it) => it.textContent.trim()));
  const matches = (selector, source) => [...document.querySelectorAll(selector)].some((it) => new RegExp(source).test(it.textContent.trim()));
  const shows = (selector, pattern) =>
    page.waitForFunction(matches, { polling: 30 }, selector, pattern.source).catch(async () => assert.fail(`${selector} lacks ${pattern}: ${await texts(selector)}`));
  const click = (selector) => page.locator(selector).click();
  const selectAll = async () => {
    await page.keyboard.down("Control");
    await page.keyboard.press("a");
    await page.keyboard.up("Control");
  };
  const editor = "#editor >>> .cm-content";
  await shows("#state", /paused/);
  return {
    page, run, folder, texts, shows, click,
    ctl: (...order) => rolecall("ctl", ...order, "--to", url),
    tab: (name) => click(`nav button::-p-text(${name})`),
    count: (selector, wanted) => page.waitForFunction((it, wanted) => document.querySelectorAll(it).length === wanted, { polling: 30 }, selector, wanted),
    async enter(name, text, key = "Tab") {
      await click(`[name="${name}"]`);
      await selectAll();
      await page.keyboard.type(text);
      await page.keyboard.press(key);
    },
    async write(code) {
      await click(editor);
      await selectAll();
      await page.keyboard.type(code);
    },
    code: () => page.locator(editor).map((it) => it.textContent).wait(),
    /** The text of the file that a button saves. */
    async saved(selector) {
      await page.evaluate(() => {
        globalThis.saved = null;
        URL.createObjectURL = (blob) => (blob.text().then((text) => (globalThis.saved = text)), "");
        HTMLAnchorElement.prototype.click = () => {};
      });
      await click(selector);
      return (await page.waitForFunction(() => globalThis.saved, { polling: 30 })).jsonValue();
    },
  };
}

export function pageTest(name, words, body, names = Object.keys(LAUNCHES)) {
  for (const browser of names) test(`${name}, in ${browser}`, { timeout: 120_000 }, async (t) => body(await open(t, browser, words)));
}
