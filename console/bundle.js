// Writes page/libraries.js, with the licence of each package in it. With --check, it fails if that file is out of date.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const FILE = "page/libraries.js";
const { outputFiles, metafile } = buildSync({ entryPoints: ["libraries.ts"], bundle: true, minify: true, format: "esm", metafile: true, write: false });
const packages = new Set(Object.keys(metafile.inputs).flatMap((path) => /node_modules\/((@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? []));
const licences = new Map();
for (const name of [...packages].sort()) {
  const text = readFileSync(`node_modules/${name}/LICENSE`, "utf8").trim();
  licences.set(text, [...(licences.get(text) ?? []), name]);
}
const notices = [...licences].map(([text, names]) => `${names.join(", ")}\n\n${text}`);
const bundle = `${outputFiles[0].text}/*\n${notices.join("\n\n\n")}\n*/\n`;
if (process.argv.includes("--check")) assert.ok(readFileSync(FILE, "utf8") === bundle, `${FILE} is out of date; run: npm run bundle`);
else writeFileSync(FILE, bundle);
