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
const hints = {
  "facts-unknown": "; paste them into the Nodes box",
  "stale-request": "; to judge a saved request, put its creationTimestamp into the Time box",
};
const many = (count) => Array.from({ length: count }, (_, number) => ({ ...csr("todays-kubelet"), metadata: { name: `csr-${number}` } }));
const press = (page, name) => page.getByRole("button", { name }).click();

async function isOnScreen(page, selector) {
  const { y, height } = await page.locator(selector).first().boundingBox();
  return y >= 0 && y + height <= page.viewportSize().height;
}

test("the playground shows verdicts, refusals first, and sends nothing", async () => {
  const { page, texts, set } = await open();
  const unexpected = [];
  page.on("pageerror", (error) => unexpected.push(error.message));
  page.on("request", (request) => unexpected.push(request.url()));
  assert.deepEqual(await texts(":is(h2, li code)"), ["reject", "name-not-allowed", "ip-not-allowed"]);
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
  await set("#spec", cases.serving.spec);
  assert.deepEqual(await texts("h2"), ["approve"]);

  // In a browser too, each case gets the native verdict.
  await page.click("summary");
  for (const { spec, csrs, now, nodes, verdicts } of Object.values(cases)) {
    await page.fill("#time", now);
    await set("#spec", spec);
    await set("#csr", JSON.stringify(csrs));
    await set("#nodes", nodes ? JSON.stringify(nodes) : "");
    const sorted = ["reject", "defer", "approve", "ignore"].flatMap((wanted) => verdicts.filter(({ decision }) => decision === wanted));
    assert.deepEqual(await texts("article:not(.warning) h2"), sorted.map(({ decision }) => decision));
    assert.ok((await texts("#basis"))[0].startsWith(`Judged at ${now},`));
    assert.deepEqual(await texts("li"), sorted.flatMap(({ reasons }) => reasons.map(({ code, message }) => code + message + (hints[code] ?? ""))));
  }

  await set("#csr", JSON.stringify({ ...csr("wildcard"), metadata: { name: "<img src=x>" } }));
  assert.match((await texts("article")).at(-1), /<img src=x>/);
  assert.deepEqual(unexpected, []);
});

test("each box's trouble is told as its own", async () => {
  const { page, texts, summary, set, get } = await open();
  await page.click("#joining");
  assert.deepEqual(await texts("h2"), ["approve"]);
  assert.match((await texts("small"))[0], /the example's Nodes/);
  assert.equal(await page.getByRole("textbox", { name: /^Nodes/ }).getAttribute("id"), "nodes");
  await set("#nodes", "kind: Node\nmetadata: {name: worker-1}");
  assert.match((await texts(":is(small, li code)")).join(), /^Judged at 20.*Z, with the Nodes in the Nodes box.,node-exists$/);
  await set("#nodes", "kind: NodeList");
  assert.deepEqual(await texts("h2"), ["error", "defer"]);
  assert.match((await texts("article"))[0], /^errorNodes: this list has no items/);

  await page.click("#serving");
  const pem = await get("#csr");
  await set("#csr", "kind: List\nitems: []");
  assert.match(await summary(), /no CSR in it/);
  const table = `NAME    AGE   SIGNERNAME                      REQUESTOR        REQUESTEDDURATION   CONDITION
csr-1   5m    kubernetes.io/kubelet-serving   system:node:w1   <none>              Pending\n`;
  for (const [id, text, expected] of [
    ["#csr", "hello", /^CSR: it is not a Cert/],
    ["#csr", table, /^CSR: .*use `get csr -o yaml`/],
    ["#csr", `$ oc get csr\n${table}`, /^CSR: .*use `get csr -o yaml`/],
    ["#csr", pem + pem, /^CSR: .*give one PEM block at a time/],
    ["#time", "tomorrow", /^Time: /],
    ["#spec", "a: {ips: x}", /^Spec: line 1: a.ips/],
  ]) {
    await (id === "#time" ? page.fill(id, text) : set(id, text));
    assert.match((await texts("article.error"))[0].replace("error", ""), expected);
  }
  assert.equal(await page.locator('.cm-content[autocorrect="off"][autocapitalize="off"]').count(), 3);
});

test("a spec's error is marked on its line, and lint's findings stand beside the verdicts", async () => {
  const { page, texts, summary, set, get } = await open();
  const spec = await get("#spec");
  await set("#spec", "a: {names: a}\nb: {ips: x}\nc: {}");
  assert.equal(await summary(), "Spec: line 2 has an error");
  assert.deepEqual(await page.locator("#spec .cm-line:has(.cm-lintRange-error)").allTextContents(), ["b: {ips: x}"]);
  assert.deepEqual(await page.locator("#spec-editor .cm-lineNumbers :visible").allTextContents(), ["1", "2", "3"]);
  await set("#spec", `apiVersion: csr-approver/v1\nbanned: [master01]\nnodes:\n${spec.replace(/^(?=.)/gm, "  ")}`);
  assert.deepEqual(await texts("h2"), ["warning", "reject"]);
  assert.match((await texts("article"))[0], /ban-matches-nothing at banned: master01/);
  assert.equal(await page.locator(".cm-lintRange-error").count(), 0);
});

test("2,000 pasted CSRs are counted and can be searched, the whole name first", async () => {
  const { page, texts, summary, set } = await open();
  await set("#spec", cases.serving.spec);
  await set("#csr", list([...many(1999).reverse(), csr("another-nodes-address")]));
  await page.locator("#summary").getByText("Judging").waitFor();
  assert.equal(await summary(), "1 reject, 0 defer, 1999 approve, 0 ignore");
  assert.deepEqual((await texts("h2")).slice(0, 2), ["reject", "approve"]);
  await page.getByLabel("Name").fill(" CSR-1");
  assert.match((await texts("article"))[0], /^approvecsr-1:/);
  await set("#spec", "other: {}");
  assert.equal(await summary(), "2000 reject, 0 defer, 0 approve, 0 ignore");
  await page.click("#joining");
  assert.deepEqual(await texts("h2"), ["approve"]);
});

test("a signature that was verified once still counts after an edit of the spec", async () => {
  const { texts, set } = await open();
  const forged = csr("todays-kubelet");
  const pem = atob(forged.spec.request);
  const at = pem.indexOf("\n-----END") - 20;
  const request = btoa(pem.slice(0, at) + pem.slice(at).replace(/[A-Za-z]/, (letter) => (letter === "A" ? "B" : "A")) );
  await set("#csr", list([{ ...forged, spec: { ...forged.spec, request } }, forged]));
  for (const edit of ["", "\n# an edit"]) {
    await set("#spec", cases.serving.spec + edit);
    assert.deepEqual(await texts(":is(h2, li code)"), ["reject", "bad-signature", "approve"]);
  }
});

test("undo and a second paste keep long text whole", async () => {
  const { page, summary, set, get, copy, keys, choose } = await open();
  const [csrs, pasted] = [list(many(150)), cases.serving.spec];
  const long = `${pasted}\n${"# a comment\n".repeat(10_000)}`;
  await choose("#csr", "mine.json", csrs);
  await set("#spec", pasted);
  await keys("#spec", "Ctrl+Home", "x", "Ctrl+z", "Ctrl+z", "Ctrl+z", "Ctrl+z");
  assert.match(await get("#spec"), /^master-01/);
  assert.equal(await get("#csr"), csrs);

  await set("#spec", pasted);
  await choose("#spec", "long.yaml", long);
  await keys("#spec", "Ctrl+z");
  assert.deepEqual([await get("#spec"), await page.textContent("#spec-note")], [pasted, ""]);
  await keys("#spec", "Ctrl+y");
  await copy("# pasted");
  await keys("#spec", "Ctrl+End", "Ctrl+v");
  await page.keyboard.type(" and typed");
  assert.equal(await get("#spec"), `${long}# pasted and typed`);

  await set("#csr", `${JSON.stringify(csr("wildcard"))}\n---\n`);
  await copy(csrs);
  await keys("#csr", "Ctrl+v");
  assert.equal(await summary(), "1 reject, 0 defer, 150 approve, 0 ignore");
});

test("Nodes can be pasted, opened and cleared, and the example's are for its own CSR only", async () => {
  const { page, texts, set, get, choose } = await open();
  await page.click("#joining");
  const example = await get("#csr");
  await set("#csr", example.replace(/request: .*/, `request: ${btoa(atob(example.split("request: ")[1].trim()) + "\n")}`));
  assert.deepEqual(await texts("li code"), ["facts-unknown"]);
  assert.match((await texts("#basis"))[0], /still holds the example's/);
  const nodes = (prefix) => list(Array.from({ length: 2000 }, (_, number) => ({ kind: "Node", metadata: { name: `${prefix}-${number}` } })));
  await set("#nodes", nodes("worker"));
  assert.deepEqual(await texts("li code"), ["node-exists"]);
  await choose("#nodes", "nodes.json", nodes("master"));
  assert.deepEqual(await texts("h2"), ["approve"]);
  await page.click("#nodes-clear");
  assert.deepEqual([await texts("li code"), await page.textContent("#nodes-note")], [["facts-unknown"], ""]);
});

test("the keyboard alone reaches everything, and the focus is never hidden or lost", async () => {
  const { page, summary, choose } = await open({ width: 375, height: 500 });
  await choose("#csr", "mine.json", list(many(201)));
  await summary();
  const focused = () => page.evaluate(() => document.activeElement.id || document.activeElement.localName);
  const walk = async (key, last) => {
    const visited = [];
    while (visited.at(-1) !== last) {
      await page.keyboard.press(key);
      visited.push(await focused());
      assert.ok(visited.length < 30, visited.join(" "));
      const [own, bar] = await page.evaluate(() => [document.activeElement.closest(".cm-editor") ?? document.activeElement, document.getElementById("summary")].map((it) => it.getBoundingClientRect().toJSON()));
      assert.ok(visited.at(-1) === "summary" || own.top >= bar.bottom || own.bottom <= bar.top, visited.at(-1));
    }
    return visited.join(" ");
  };
  assert.equal(await walk("Tab", "more"), "serving joining summary spec spec-open spec-clear csr csr-open csr-clear time summary name decision code more");
  await page.keyboard.press("Enter");
  assert.equal(await focused(), "article");
  await walk("Shift+Tab", "spec-clear");
  await page.keyboard.press("Enter");
  assert.equal(await focused(), "spec");
  await page.keyboard.type("a: {}");
  assert.equal(await summary(), "201 reject, 0 defer, 0 approve, 0 ignore");
});

test("every verdict can be reached, and an edit keeps the filters and the scroll", async () => {
  const { page, texts, summary, set, choose } = await open();
  await set("#spec", cases.serving.spec);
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
    await choose("#spec", `${spec.length}.yaml`, spec);
    await summary();
    assert.equal(await page.evaluate(() => scrollY), 20_000);
  }
  assert.deepEqual([await page.inputValue("#decision"), await texts("h2")], ["reject", Array(251).fill("reject")]);
});

test("no example, reload or step back loses what was typed, and another tab does not see it", async () => {
  const { page, summary, set, get, choose } = await open();
  await set("#spec", cases.serving.spec);
  await page.fill("#time", "2027-01-15T12:00:00Z");
  await choose("#csr", "mine.json", list(Array(150).fill(csr("todays-kubelet"))));
  await page.click("#joining");
  await set("#spec", "edited: {}");
  await page.click("#joining");
  await page.reload();
  await press(page, "Bring back what I typed");
  await page.goto("about:blank");
  await page.goBack();
  assert.equal(await summary(), "0 reject, 0 defer, 150 approve, 0 ignore");
  assert.match(await page.textContent("#csr-note"), /^mine.json$/);
  assert.equal(await page.inputValue("#time"), "2027-01-15T12:00:00Z");
  await press(page, "Bring back edit 1");
  assert.equal(await get("#spec"), "edited: {}");
  assert.deepEqual(await page.locator("#drafts button").allTextContents(), ["Bring back what I typed"]);

  const other = await page.context().newPage();
  await other.goto(site.url);
  assert.match(await other.textContent("#spec"), /^master-01/);
});

test("the browser asks before it drops input that is too large to keep, and the rest is kept", async () => {
  const { page, summary, set, get, choose } = await open();
  await set("#spec", "mine: {}");
  await choose("#csr", "large.json", " \n".repeat(3 << 20));
  const asked = [];
  page.on("dialog", (dialog) => (asked.push(dialog.type()), dialog.accept()));
  await page.reload();
  assert.deepEqual([asked, await summary(), await get("#spec")], [["beforeunload"], "Paste a CSR.", "mine: {}"]);
  assert.match(await page.textContent("#csr-note"), /too large to keep/);
});

test("on a laptop the joining node's verdict is in view", async () => {
  const { page, summary } = await open({ width: 1366, height: 650 });
  await page.click("#joining");
  await summary();
  assert.ok(await isOnScreen(page, "article.approve"));
});

test("on a phone the verdict or an error stays on the screen, and the buttons can be hit", async () => {
  const { page, summary, set } = await open({ width: 375, height: 667 });
  for (const target of ["h1", "#time"]) {
    await page.locator(target).scrollIntoViewIfNeeded();
    assert.ok(await isOnScreen(page, "#summary"));
  }
  assert.match(await summary(), /^1 reject/);
  assert.ok(await page.locator("#summary").evaluate((bar) => bar.scrollWidth <= bar.clientWidth && bar.scrollHeight <= bar.clientHeight));
  await page.click("summary");
  await set("#nodes", "kind: NodeList");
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
