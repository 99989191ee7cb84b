// node bench-playground.mjs SPEC CSRS COUNT prints the median seconds until the verdicts show: pasted, and from the file.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { start } from "./browser.mjs";

const [spec, csrs, count] = process.argv.slice(2);
const site = await start();

async function timed(give) {
  const tab = await site.open();
  await tab.choose("#spec", "spec.yaml", readFileSync(spec, "utf8"));
  await tab.page.fill("#csr", "");
  await tab.copy(readFileSync(csrs, "utf8"));
  await tab.summary();
  const began = performance.now();
  await give(tab);
  await tab.page.locator("#csr-note").getByText("KiB").waitFor();
  assert.match(await tab.summary(), new RegExp(` ${count} approve`));
  const seconds = (performance.now() - began) / 1000;
  await tab.page.context().close();
  return seconds;
}

const [pasted, opened] = [[], []];
for (let round = 0; round < 3; round++) {
  pasted.push(await timed((tab) => tab.paste("#csr")));
  opened.push(await timed((tab) => tab.page.setInputFiles("#csr-file", csrs)));
}
console.log([pasted, opened].map((times) => times.sort((a, b) => a - b)[1]).join(" "));
await site.stop();
