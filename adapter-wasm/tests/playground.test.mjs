// With SCREENSHOT=FILE this also takes the picture in the docs.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { test } from "node:test";
import { chromium } from "playwright-core";
import { cases, csr, root } from "./cases.mjs";

const types = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".wasm": "application/wasm" };

test("the playground shows verdicts, and sends nothing", async (t) => {
  const server = createServer(({ url }, response) =>
    readFile(join(root, "adapter-wasm/dist/js", url)).then(
      (body) => response.writeHead(200, { "content-type": types[extname(url)] }).end(body),
      () => response.writeHead(404).end(),
    ),
  ).listen(0, "127.0.0.1");
  t.after(() => server.close());
  await once(server, "listening");
  const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  t.after(() => browser.close());

  const page = await browser.newPage({ viewport: { width: 1100, height: 560 } });
  const unexpected = [];
  page.on("pageerror", (error) => unexpected.push(error.message));
  await page.goto(`http://127.0.0.1:${server.address().port}/playground/index.html`);
  await page.waitForSelector("article");
  page.on("request", (request) => unexpected.push(request.url()));
  const texts = (selector) => page.locator(selector).allTextContents();
  assert.deepEqual(await texts("h2, li code"), ["reject", "name-not-allowed", "ip-not-allowed"]);
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });

  await page.fill("#spec", cases.serving.spec);
  assert.deepEqual(await texts("h2"), ["approve"]);
  await page.fill("#spec", "a: {ips: x}");
  assert.match((await texts("article"))[0], /Spec: line 1: a.ips/);

  // In a browser too, each case gets the native verdict, as far as it does not depend on the clock.
  await page.click("summary");
  for (const { spec, csrs, nodes, verdicts } of Object.values(cases).filter(({ spec }) => !spec.includes("Until"))) {
    await page.fill("#spec", spec);
    await page.fill("#csr", JSON.stringify(csrs));
    await page.fill("#nodes", nodes ? JSON.stringify(nodes) : "");
    assert.deepEqual(await texts("article:not(.warning) h2"), verdicts.map(({ decision }) => decision));
    assert.deepEqual(await texts("li"), verdicts.flatMap(({ reasons }) => reasons.map(({ code, message }) => code + message)));
  }

  await page.fill("#csr", JSON.stringify({ ...csr("wildcard"), metadata: { name: "<img src=x>" } }));
  assert.match((await texts("article")).at(-1), /<img src=x>/);
  assert.deepEqual(unexpected, []);
});
