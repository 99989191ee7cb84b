// node bench-playground.mjs SPEC CSRS COUNT LARGE prints four median times, in seconds: until the verdicts of
// pasted CSRs show, the same from the file, until those after an edit of the spec, and the longest task of a large paste.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { start } from "./browser.mjs";

const [spec, csrs, count, large] = process.argv.slice(2);
const site = await start();

async function inATab(clipboard, measure) {
  const tab = await site.open();
  await tab.choose("#spec", "spec.yaml", readFileSync(spec, "utf8"));
  await tab.set("#csr", "");
  await tab.copy(readFileSync(clipboard, "utf8"));
  await tab.summary();
  const result = await measure(tab);
  await tab.page.context().close();
  return result;
}

async function timed(tab, act, expected) {
  const began = performance.now();
  await act();
  await tab.page.waitForFunction((text) => document.getElementById("summary").textContent.includes(text), expected, { timeout: 120_000 });
  return (performance.now() - began) / 1000;
}

async function longestTask({ page, keys, summary }) {
  await page.evaluate(() => {
    // The browser reports only tasks of over 50 ms.
    globalThis.longest = 50;
    new PerformanceObserver((tasks) => (globalThis.longest = Math.max(globalThis.longest, ...tasks.getEntries().map(({ duration }) => duration)))).observe({ type: "longtask" });
  });
  await keys("#csr", "Ctrl+v");
  assert.match(await summary(), / approve/);
  const longest = await page.evaluate(() => globalThis.longest);
  // A browser that reported nothing would look fast.
  await page.evaluate((ms) => void setTimeout(() => { for (const end = performance.now() + ms; performance.now() < end; ); }), longest + 50);
  await page.waitForFunction((before) => globalThis.longest > before, longest);
  return longest / 1000;
}

const rounds = [];
for (let round = 0; round < 3; round++) {
  const [pasted, edited] = await inATab(csrs, async (tab) => [
    await timed(tab, () => tab.keys("#csr", "Ctrl+v"), ` ${count} approve`),
    // The first entry is then for another node.
    await timed(tab, () => tab.keys("#spec", "x"), ` ${count - 1} approve`),
  ]);
  const opened = await inATab(csrs, (tab) => timed(tab, () => tab.page.setInputFiles("#csr-file", csrs), ` ${count} approve`));
  rounds.push([pasted, opened, edited, await inATab(large, longestTask)]);
}
console.log(rounds[0].map((_, column) => rounds.map((round) => round[column]).sort((a, b) => a - b)[1]).join(" "));
await site.stop();
