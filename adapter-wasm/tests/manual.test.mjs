// Each JavaScript example of the manual runs, and prints what its comments say.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { test } from "node:test";
import { root } from "./cases.mjs";

const docs = readdirSync(`${root}/docs`).filter((name) => name.endsWith(".md"));
const pages = ["README.md", "adapter-wasm/js/README.md", ...docs.map((name) => `docs/${name}`)];

test("each example prints what it says", (t) => {
  const cwd = mkdtempSync(`${tmpdir()}/manual-`);
  t.after(() => rmSync(cwd, { recursive: true }));
  cpSync(`${root}/docs/examples`, cwd, { recursive: true });
  cpSync(`${root}/adapter-wasm/dist/opa/policy.wasm`, `${cwd}/policy.wasm`);
  symlinkSync(`${root}/adapter-wasm/tests/node_modules`, `${cwd}/node_modules`);

  const examples = pages.flatMap((page) => [...readFileSync(`${root}/${page}`, "utf8").matchAll(/```js\n(.*?)```/gs)]);
  assert.ok(examples.length >= 3);
  for (const [, input] of examples) {
    const promised = [...input.matchAll(/^console\.log.*; \/\/ (.*\n)/gm)].map(([, line]) => line).join("");
    assert.notEqual(promised, "", input);
    assert.equal(execFileSync(process.execPath, ["--input-type=module"], { cwd, input, encoding: "utf8" }), promised);
  }
});
