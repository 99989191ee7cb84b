// With SCREENSHOT=FILE this also takes the picture in the docs.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { after, before, test } from "node:test";
import { chromium } from "playwright-core";
import { cases, csr, root } from "./cases.mjs";

const types = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".wasm": "application/wasm" };

let browser, server, missing;

before(async () => {
  server = createServer(({ url }, response) =>
    readFile(join(root, "adapter-wasm/dist/js", url === missing ? "absent" : url)).then(
      (body) => response.writeHead(200, { "content-type": types[extname(url)] }).end(body),
      () => response.writeHead(404).end(),
    ),
  ).listen(0, "127.0.0.1");
  await once(server, "listening");
  const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
});

after(async () => {
  await browser?.close();
  server.close();
});

// `texts` waits until the result is that of what has been typed.
async function open(viewport = { width: 1100, height: 700 }) {
  const page = await browser.newPage({ viewport });
  await page.goto(`http://127.0.0.1:${server.address().port}/playground/index.html`);
  const texts = async (selector) => {
    await page.waitForSelector('#result[aria-busy="false"]', { timeout: 120_000 });
    return page.locator(`#result ${selector}`).allTextContents();
  };
  await texts("h2");
  return { page, texts };
}

test("the playground shows verdicts, refusals first, and sends nothing", async () => {
  const { page, texts } = await open();
  const unexpected = [];
  page.on("pageerror", (error) => unexpected.push(error.message));
  page.on("request", (request) => unexpected.push(request.url()));
  assert.deepEqual(await texts(":is(h2, li code)"), ["reject", "name-not-allowed", "ip-not-allowed"]);
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
  await page.fill("#spec", cases.serving.spec);
  assert.deepEqual(await texts("h2"), ["approve"]);

  // In a browser too, each case gets the native verdict, as far as it does not depend on the clock.
  await page.click("summary");
  for (const { spec, csrs, nodes, verdicts } of Object.values(cases).filter(({ spec }) => !/Until|rejoinAfter/.test(spec))) {
    await page.fill("#spec", spec);
    await page.fill("#csr", JSON.stringify(csrs));
    await page.fill("#nodes", nodes ? JSON.stringify(nodes) : "");
    const sorted = ["reject", "defer", "approve", "ignore"].flatMap((wanted) => verdicts.filter(({ decision }) => decision === wanted));
    assert.deepEqual(await texts("article:not(.warning) h2"), sorted.map(({ decision }) => decision));
    assert.deepEqual(await texts("li"), sorted.flatMap(({ reasons }) => reasons.map(({ code, message }) => code + message + (code === "facts-unknown" ? "; paste them into the Nodes box" : ""))));
  }

  await page.fill("#csr", JSON.stringify({ ...csr("wildcard"), metadata: { name: "<img src=x>" } }));
  assert.match((await texts("article")).at(-1), /<img src=x>/);
  assert.deepEqual(unexpected, []);
});

test("each box's trouble is told as its own", async () => {
  const { page, texts } = await open();
  await page.click("#joining");
  assert.deepEqual(await texts("h2"), ["approve"]);
  assert.match((await texts("small"))[0], /the example's Nodes/);
  const nodes = page.getByRole("textbox", { name: /^Nodes/ });
  await nodes.fill("kind: Node\nmetadata: {name: worker-1}");
  assert.deepEqual(await texts(":is(small, li code)"), ["Judged with the Nodes in the Nodes box.", "node-exists"]);
  await nodes.fill("kind: NodeList");
  assert.deepEqual(await texts("h2"), ["error", "defer"]);
  assert.match((await texts("article"))[0], /^errorNodes: this list has no items/);

  await page.click("#serving");
  for (const [id, text, expected] of [["#csr", "kind: List\nitems: []", /no CSR in it/], ["#csr", "hello", /^errorCSR: it is not a Cert/], ["#spec", "a: {ips: x}", /^errorSpec: line 1: a.ips/]]) {
    await page.fill(id, text);
    assert.match((await texts("> *")).join(), expected);
  }
  assert.equal(await page.locator('textarea[autocorrect="off"][autocapitalize="off"]').count(), 3);
});

test("a file of 2,000 is counted, and typing goes on while it is judged", async () => {
  const { page, texts } = await open();
  await page.fill("#spec", cases.serving.spec);
  const items = [...Array(1999).fill(csr("todays-kubelet")), csr("another-nodes-address")];
  await page.setInputFiles("#file", { name: "csrs.json", mimeType: "application/json", buffer: Buffer.from(JSON.stringify({ items }, null, 1)) });
  await page.locator("#result").getByText("1 reject, 0 defer, 1999 approve").waitFor({ timeout: 120_000 });
  assert.deepEqual((await texts("h2")).slice(0, 2), ["reject", "approve"]);
  assert.equal(await page.inputValue("#csr"), "");
  // The handler returns before any verdict is in.
  const busy = await page.locator("#spec").evaluate((spec) => {
    spec.value = "other: {}";
    spec.dispatchEvent(new Event("input"));
    return spec.ownerDocument.getElementById("result").ariaBusy;
  });
  assert.equal(busy, "true");
  await page.locator("#result").getByText("Judging").waitFor();
  assert.deepEqual(await texts("p"), ["2000 reject, 0 defer, 0 approve, 0 ignore"]);
});

test("every verdict of a file can be reached, and an example destroys nothing", async () => {
  const { page, texts } = await open();
  await page.fill("#spec", cases.serving.spec);
  const items = [...Array(250).fill(csr("another-nodes-address")), csr("wildcard"), csr("todays-kubelet")];
  await page.setInputFiles("#file", { name: "mine.json", mimeType: "application/json", buffer: Buffer.from(JSON.stringify({ items })) });
  await page.getByRole("button", { name: "Show more (200 of 252" }).click();
  assert.equal((await texts("article")).length, 252);
  await page.getByLabel("Code").selectOption("name-not-allowed");
  assert.match((await texts("article")).join(), /^rejectwildcard/);
  await page.getByLabel("Code").selectOption("");
  await page.getByLabel("Decision").selectOption("approve");
  assert.deepEqual(await texts("h2"), ["approve"]);

  for (const id of ["#joining", "#serving", "#undo"]) await page.click(id);
  assert.deepEqual(await texts("p"), ["251 reject, 0 defer, 1 approve, 0 ignore"]);
  assert.equal(await page.textContent("#opened"), "mine.json");
  await page.click("#clear");
  assert.deepEqual([await texts("p"), await page.textContent("#opened")], [["Paste a CSR."], ""]);
});

test("on a phone the verdict stays on the screen, and the buttons can be hit", async () => {
  const { page } = await open({ width: 375, height: 667 });
  for (const target of ["h1", "#csr"]) {
    await page.locator(target).scrollIntoViewIfNeeded();
    const { y, height } = await page.locator("#summary").boundingBox();
    assert.ok(y >= 0 && y + height <= 667);
  }
  assert.match(await page.textContent("#summary"), /^1 reject/);
  for (const button of await page.getByRole("button").all()) assert.ok((await button.boundingBox()).height >= 44);
  assert.equal(await page.locator("html").evaluate((html) => html.scrollWidth), 375);
});

test("a module that does not load says so", async (t) => {
  t.after(() => (missing = undefined));
  for (missing of ["/core_bg.wasm", "/playground/judge.js"]) {
    assert.match((await (await open()).texts("article"))[0], /The module did not load/);
  }
});
