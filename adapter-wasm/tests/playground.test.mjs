// With SCREENSHOT=FILE this also takes the picture in the docs.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { start } from "./browser.mjs";
import { cases, csr } from "./cases.mjs";

let site;
before(async () => (site = await start()));
after(() => site?.stop());

const open = (viewport) => site.open(viewport);
const list = (items) => JSON.stringify({ items }, null, 1);
const press = (page, name) => page.getByRole("button", { name }).click();

async function isOnScreen(page, selector) {
  const { y, height } = await page.locator(selector).first().boundingBox();
  return y >= 0 && y + height <= page.viewportSize().height;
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

  // In a browser too, each case gets the native verdict.
  await page.click("summary");
  for (const { spec, csrs, now, nodes, verdicts } of Object.values(cases)) {
    await page.fill("#time", now);
    await page.fill("#spec", spec);
    await page.fill("#csr", JSON.stringify(csrs));
    await page.fill("#nodes", nodes ? JSON.stringify(nodes) : "");
    const sorted = ["reject", "defer", "approve", "ignore"].flatMap((wanted) => verdicts.filter(({ decision }) => decision === wanted));
    assert.deepEqual(await texts("article:not(.warning) h2"), sorted.map(({ decision }) => decision));
    assert.ok((await texts("#basis"))[0].startsWith(`Judged at ${now},`));
    assert.deepEqual(await texts("li"), sorted.flatMap(({ reasons }) => reasons.map(({ code, message }) => code + message + (code === "facts-unknown" ? "; paste them into the Nodes box" : ""))));
  }

  await page.fill("#csr", JSON.stringify({ ...csr("wildcard"), metadata: { name: "<img src=x>" } }));
  assert.match((await texts("article")).at(-1), /<img src=x>/);
  assert.deepEqual(unexpected, []);
});

test("each box's trouble is told as its own", async () => {
  const { page, texts, summary } = await open();
  await page.click("#joining");
  assert.deepEqual(await texts("h2"), ["approve"]);
  assert.match((await texts("small"))[0], /the example's Nodes/);
  const nodes = page.getByRole("textbox", { name: /^Nodes/ });
  await nodes.fill("kind: Node\nmetadata: {name: worker-1}");
  assert.match((await texts(":is(small, li code)")).join(), /^Judged at 20.*Z, with the Nodes in the Nodes box.,node-exists$/);
  await nodes.fill("kind: NodeList");
  assert.deepEqual(await texts("h2"), ["error", "defer"]);
  assert.match((await texts("article"))[0], /^errorNodes: this list has no items/);

  await page.click("#serving");
  const pem = await page.inputValue("#csr");
  const table = `NAME    AGE   SIGNERNAME                      REQUESTOR        REQUESTEDDURATION   CONDITION
csr-1   5m    kubernetes.io/kubelet-serving   system:node:w1   <none>              Pending\n`;
  for (const [id, text, expected] of [
    ["#csr", "kind: List\nitems: []", /no CSR in it/],
    ["#csr", "hello", /^CSR: it is not a Cert/],
    ["#csr", table, /^CSR: .*use `get csr -o yaml`/],
    ["#csr", `$ oc get csr\n${table}`, /^CSR: .*use `get csr -o yaml`/],
    ["#csr", pem + pem, /^CSR: .*give one PEM block at a time/],
    ["#time", "tomorrow", /^Time: /],
    ["#spec", "a: {ips: x}", /^Spec: line 1: a.ips/],
  ]) {
    await page.fill(id, text);
    assert.match(await summary(), expected);
  }
  assert.equal(await page.locator('textarea[autocorrect="off"][autocapitalize="off"]').count(), 3);
});

test("2,000 pasted CSRs are counted, can be searched, and survive a stray key", async () => {
  const { page, texts, summary, copy, paste } = await open();
  await page.fill("#spec", cases.serving.spec);
  const items = Array.from({ length: 1999 }, (_, number) => ({ ...csr("todays-kubelet"), metadata: { name: `csr-${number}` } }));
  await copy(list([...items, csr("another-nodes-address")]));
  await page.locator("#csr").evaluate((box) => box.addEventListener("input", () => (box.dataset.inserted = "by the browser")));
  await paste("#csr");
  await page.locator("#csr").press("Space");
  assert.equal(await summary(), "1 reject, 0 defer, 1999 approve, 0 ignore");
  assert.equal(await page.getAttribute("#csr", "data-inserted"), null);
  assert.match(await page.textContent("#csr-note"), /KiB. All of it is judged/);
  assert.deepEqual((await texts("h2")).slice(0, 2), ["reject", "approve"]);
  await page.getByLabel("Name").fill(" CSR-1998");
  assert.match((await texts("article")).join(), /^approvecsr-1998[^,]*$/);

  // The handler returns before any verdict is in.
  const busy = await page.locator("#spec").evaluate((spec) => {
    spec.value = "other: {}";
    spec.dispatchEvent(new Event("input"));
    return spec.ownerDocument.getElementById("result").ariaBusy;
  });
  assert.equal(busy, "true");
  await page.locator("#summary").getByText("Judging").waitFor();
  assert.equal(await summary(), "2000 reject, 0 defer, 0 approve, 0 ignore");

  await copy(list([csr("wildcard")]));
  await paste("#csr");
  assert.deepEqual([await summary(), await page.isEditable("#csr")], ["1 reject, 0 defer, 0 approve, 0 ignore", true]);
});

test("2,000 Nodes can be pasted, opened from a file, and cleared", async () => {
  const { page, texts, copy, paste, choose } = await open();
  await page.click("#joining");
  const nodes = (prefix) => list(Array.from({ length: 2000 }, (_, number) => ({ kind: "Node", metadata: { name: `${prefix}-${number}` } })));
  await copy(nodes("worker"));
  await paste("#nodes");
  assert.deepEqual([await texts("li code"), await page.isEditable("#nodes")], [["node-exists"], false]);
  await choose("#nodes", "nodes.json", nodes("master"));
  assert.deepEqual(await texts("h2"), ["approve"]);
  await page.click("#nodes-clear");
  assert.deepEqual([await texts("li code"), await page.textContent("#nodes-note")], [["facts-unknown"], ""]);
});

test("every verdict can be reached, and an edit keeps the filters and the scroll", async () => {
  const { page, texts, summary, choose } = await open();
  await page.fill("#spec", cases.serving.spec);
  await choose("#csr", "mine.json", list([...Array(250).fill(csr("another-nodes-address")), csr("wildcard"), csr("todays-kubelet")]));
  await press(page, "Show more (200 of 252");
  assert.equal((await texts("article")).length, 252);
  await page.getByLabel("Code").selectOption("name-not-allowed");
  assert.match((await texts("article")).join(), /^rejectwildcard/);
  await page.getByLabel("Code").selectOption("");
  await page.getByLabel("Decision").selectOption("reject");
  await press(page, "Show more");

  await page.evaluate(() => scrollTo(0, 20_000));
  for (const spec of ["a: [", `${cases.serving.spec}\n# an edit`]) {
    await page.locator("#spec").evaluate((box, value) => Object.assign(box, { value }).dispatchEvent(new Event("input")), spec);
    await summary();
    assert.equal(await page.evaluate(() => scrollY), 20_000);
  }
  assert.deepEqual([await page.inputValue("#decision"), await texts("h2")], ["reject", Array(251).fill("reject")]);
});

test("no example, reload or step back loses what was typed, and another tab does not see it", async () => {
  const { page, summary, choose } = await open();
  await page.fill("#spec", cases.serving.spec);
  await page.fill("#time", "2027-01-15T12:00:00Z");
  await choose("#csr", "mine.json", list(Array(150).fill(csr("todays-kubelet"))));
  await page.click("#joining");
  await page.fill("#spec", "edited: {}");
  await page.click("#joining");
  await page.reload();
  await press(page, "Bring back what I typed");
  await page.goto("about:blank");
  await page.goBack();
  assert.equal(await summary(), "0 reject, 0 defer, 150 approve, 0 ignore");
  assert.match(await page.textContent("#csr-note"), /^mine.json is/);
  assert.equal(await page.inputValue("#time"), "2027-01-15T12:00:00Z");
  await press(page, "Bring back edit 1");
  assert.equal(await page.inputValue("#spec"), "edited: {}");
  assert.deepEqual(await page.locator("#drafts button").allTextContents(), ["Bring back what I typed"]);

  const other = await page.context().newPage();
  await other.goto(site.url);
  assert.match(await other.inputValue("#spec"), /^master-01/);
});

test("the browser asks before it drops input that is too large to keep", async () => {
  const { page, choose } = await open();
  await page.click("#joining");
  await choose("#nodes", "large.json", " ".repeat(12 << 20));
  const asked = page.waitForEvent("dialog");
  await page.close({ runBeforeUnload: true });
  assert.equal((await asked).type(), "beforeunload");
  await (await asked).accept();
});

test("on a laptop the joining node's verdict is in view", async () => {
  const { page, summary } = await open({ width: 1366, height: 650 });
  await page.click("#joining");
  await summary();
  assert.ok(await isOnScreen(page, "article.approve"));
});

test("on a phone the verdict or an error stays on the screen, and the buttons can be hit", async () => {
  const { page, summary } = await open({ width: 375, height: 667 });
  for (const target of ["h1", "#time"]) {
    await page.locator(target).scrollIntoViewIfNeeded();
    assert.ok(await isOnScreen(page, "#summary"));
  }
  assert.match(await summary(), /^1 reject/);
  await page.click("summary");
  await page.fill("#nodes", "kind: NodeList");
  assert.match(await summary(), /^Nodes: /);
  assert.ok(await isOnScreen(page, "#summary"));
  for (const button of await page.getByRole("button").all()) assert.ok((await button.boundingBox()).height >= 44);
  assert.equal(await page.locator("html").evaluate((html) => html.scrollWidth), 375);
});

test("a module that does not load says so", async (t) => {
  t.after(() => (site.missing = undefined));
  for (site.missing of ["/core_bg.wasm", "/playground/judge.js"]) {
    assert.match((await (await open()).texts("article"))[0], /The module did not load/);
  }
});
