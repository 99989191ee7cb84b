// The bundle in OPA's own Go host.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { Agent, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { badSpecs, cases, codes, csr, notCsrs, root } from "./cases.mjs";

const bundle = `${root}/adapter-wasm/dist/opa/bundle.tar.gz`;
const dir = mkdtempSync(join(tmpdir(), "opa-"));
const [socketPath, agent] = [join(dir, "socket"), new Agent({ keepAlive: true })];
const [good, { spec }] = [csr("todays-kubelet"), cases.serving];
let server;

async function call(method, path, body) {
  const [response] = await once(request({ socketPath, agent, method, path }).end(JSON.stringify(body)), "response");
  const text = Buffer.concat(await response.toArray()).toString();
  assert.ok(response.statusCode < 400, text);
  return text && JSON.parse(text);
}
const ask = async (rule, input) => (await call("POST", `/v1/data/csr/${rule}`, { input })).result;
const put = (key, value) => call("PUT", `/v1/data/${key}`, value);
const atOnce = (work) => Promise.all(Array.from({ length: 16 }, (_, client) => work(client)));

before(async () => {
  // The pool has one instance for each processor that Go may use.
  const env = { ...process.env, GOMAXPROCS: "16" };
  server = spawn("opa", ["run", "--server", "--skip-version-check", "--log-level=error", `--addr=unix://${socketPath}`, "-b", bundle], { env, stdio: "inherit" });
  while (!(await call("GET", "/health").catch(() => false))) {
    assert.equal(server.exitCode, null);
    await setTimeout(100);
  }
});

after(() => {
  agent.destroy();
  server.kill();
  rmSync(dir, { recursive: true });
});

test("every case gets the native verdict under opa eval", () => {
  mkdirSync(join(dir, "data"));
  writeFileSync(join(dir, "data/.manifest"), JSON.stringify({ roots: ["spec", "now", "nodes"] }));
  for (const { spec, csrs, now, nodes, verdicts } of Object.values(cases)) {
    writeFileSync(join(dir, "data/data.json"), JSON.stringify({ spec, now, nodes }));
    const args = ["eval", "--format=raw", "-b", bundle, "-b", join(dir, "data"), "--stdin-input", "data.csr.verdict"];
    csrs.forEach((object, index) => assert.deepEqual(JSON.parse(execFileSync("opa", args, { input: JSON.stringify(object) })), verdicts[index]));
  }
});

test("each input of one query gets its own result", async () => {
  const each = (rule, input = "item") => `${rule} := [result | some item in input.items; result := data.csr.${rule} with input as ${input}]`;
  const review = `{"review": {"kind": {"kind": "CertificateSigningRequest"}, "userInfo": {"username": "admin"}, "oldObject": item,
    "object": object.union(item, {"status": {"conditions": [{"type": "Approved", "status": "True"}]}})}}`;
  const query = [each("allow"), each("verdict"), each("violation", review), "verdicts := data.csr.verdicts"].join("; ");
  for (const { spec, csrs, now, nodes, verdicts } of Object.values(cases)) {
    await Promise.all([put("spec", spec), put("now", now), put("nodes", nodes ?? null)]);
    const [found] = (await call("POST", "/v1/query", { query, input: { items: csrs } })).result;
    assert.deepEqual([found.verdict, found.verdicts], [verdicts, verdicts]);
    assert.deepEqual(found.allow, verdicts.map(({ decision }) => decision === "approve"));
    verdicts.forEach(({ decision, name }, index) => {
      if (["approve", "reject"].includes(decision)) assert.equal(found.violation[index].length > 0, decision === "reject", name);
    });
  }
  await call("DELETE", "/v1/data/nodes");
});

test("a query that first reads the module itself gets refusals at worst", async () => {
  await put("spec", spec);
  const bad = cases.serving.csrs[cases.serving.verdicts.findIndex(({ decision }) => decision === "reject")];
  const query = `all := [it | it := data.csr.module with input as {"rule": "allow", "key": "k", "input": json.marshal(input[0])}];
    whole := [it | it := data.csr with input as input[0]]; allow := data.csr.allow with input as input[1]`;
  assert.equal((await call("POST", "/v1/query", { query, input: [good, bad] })).result[0].allow, false);
});

test("a List keeps its order, and neither a broken one nor a broken spec gives an empty array", async () => {
  await put("spec", spec);
  assert.deepEqual((await ask("verdicts", [good, 5, good])).map(codes), [[], ["malformed-request"], []]);
  for (const input of [null, 0, {}, good, { items: 5 }]) assert.deepEqual((await ask("verdicts", input)).map(codes), [["malformed-request"]]);
  await put("spec", "");
  assert.deepEqual((await ask("verdicts", [good, good])).map(codes), [["bad-spec"], ["bad-spec"]]);
});

test("every case gets the native verdict from the server, with 16 clients at once", async () => {
  for (const { spec, csrs, now, nodes, verdicts } of Object.values(cases)) {
    await Promise.all([put("spec", spec), put("now", now), put("nodes", nodes ?? null)]);
    await atOnce(async () => {
      for (const [index, object] of csrs.entries()) assert.deepEqual(await ask("verdict", object), verdicts[index]);
    });
  }
  await call("DELETE", "/v1/data/nodes");
});

test("no instance goes on with data that was replaced, patched or deleted", async () => {
  const everyInstanceSays = async (object, expected) => {
    for (const verdict of await atOnce(() => ask("verdict", object))) assert.deepEqual(codes(verdict), expected);
  };
  const thief = csr("name-of-a-running-node");
  const running = cases.joining.nodes.items.find(({ status }) => status.conditions[0].status === "True");
  const path = `kubernetes/nodes/${running.metadata.name}`;
  // These keep instances busy while the data changes.
  let done = false;
  const background = atOnce(async () => {
    while (!done) await ask("allow", good);
  });
  try {
    for (let round = 0; round < 5; round++) {
      await put("spec", { "master-01": { names: ["master-01"], ips: ["10.42.0.10"] } });
      await everyInstanceSays(good, []);
      await call("PATCH", "/v1/data/spec", [{ op: "replace", path: "/master-01/ips/0", value: "10.42.0.11" }]);
      await everyInstanceSays(good, ["ip-not-allowed"]);
      await call("DELETE", "/v1/data/spec");
      await everyInstanceSays(good, ["bad-spec"]);

      await Promise.all([put("spec", cases.joining.spec), put("now", cases.joining.now)]);
      await everyInstanceSays(thief, ["facts-unknown"]);
      await put("kubernetes/nodes", {});
      await everyInstanceSays(thief, []);
      await put(path, running);
      await everyInstanceSays(thief, ["node-exists"]);
      await call("DELETE", `/v1/data/${path}`);
      await everyInstanceSays({ ...thief, now: cases.joining.now }, []);
      await put(path, running);
      await everyInstanceSays({ ...thief, now: cases.joining.now }, ["node-exists"]);
      await put(`${path}/metadata/name`, "another");
      await everyInstanceSays(thief, ["bad-spec"]);
      await call("DELETE", "/v1/data/kubernetes");
    }
  } finally {
    done = true;
    await background;
  }
});

test("bad input and bad data are refusals, and odd text stays text", async () => {
  await put("spec", spec);
  for (const input of notCsrs) {
    assert.deepEqual(codes(await ask("verdict", input)), ["malformed-request"]);
    assert.equal(await ask("allow", input), false);
    assert.match((await ask("violation", input))[0].msg, /cannot judge/);
  }
  const name = 'a\0\x07\v\x1b\x7f"\\x41\u0085\u2028\ufeff\u{e0001}\u{1f600}';
  assert.deepEqual(await ask("verdict", { ...good, metadata: { name } }), { ...(await ask("verdict", good)), name });
  for (const bad of [...badSpecs, 5, []]) {
    await put("spec", bad);
    assert.deepEqual(codes(await ask("verdict", good)), ["bad-spec"]);
  }
  await put("spec", spec);
  assert.equal(await ask("allow", good), true);
});
