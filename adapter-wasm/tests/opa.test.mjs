import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import opa from "@open-policy-agent/opa-wasm";
import { badSpecs, cases, codes, csr, notCsrs, partialLists, root } from "./cases.mjs";

const module = readFileSync(`${root}/adapter-wasm/dist/opa/policy.wasm`);
const [good, bad, { spec }] = [csr("todays-kubelet"), csr("another-nodes-address"), cases.serving];

async function load(data) {
  const policy = await opa.loadPolicy(module);
  if (data) policy.setData(data);
  return Object.assign(policy, { ask: (entrypoint, input) => policy.evaluate(input, entrypoint)[0].result });
}

function approval(object, { type = "Approved", username = "admin" } = {}) {
  const status = { conditions: [{ type, status: "True" }] };
  return { kind: { kind: "CertificateSigningRequest" }, userInfo: { username }, object: { ...object, status }, oldObject: object };
}

test("every case gets the native verdict", async () => {
  const policy = await load();
  assert.deepEqual(policy.entrypoints, { "csr/violation": 0, "csr/verdict": 1, "csr/allow": 2, "csr/verdicts": 3, "csr/module": 4 });
  for (const { spec, csrs, now, nodes, verdicts } of Object.values(cases)) {
    policy.setData({ spec, now, nodes });
    assert.deepEqual(policy.ask("csr/verdicts", { items: csrs }), verdicts);
    csrs.forEach((object, index) => {
      const verdict = verdicts[index];
      assert.deepEqual(policy.ask("csr/verdict", object), verdict);
      assert.equal(policy.ask("csr/allow", object), verdict.decision === "approve");
      const isReady = nodes?.items.some(({ metadata, status }) => metadata.name === verdict.node && status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True"));
      const refused = verdict.decision === "reject" || codes(verdict).includes("join-closed") || (codes(verdict).includes("node-exists") && isReady);
      // Admission also judges the client kinds that a spec does not enable.
      if (!codes(verdict).includes("not-enabled")) {
        assert.equal(policy.ask(0, { review: approval(object) }).length, refused ? verdict.reasons.length : 0, verdict.name);
      }
    });
  }
});

test("a ban stops even an exempt user, whatever the facts are", async () => {
  const { spec, csrs, verdicts } = cases.banned;
  const policy = await load({ spec, nodes: 5 });
  csrs.forEach((object, index) => {
    const violations = policy.ask(0, { review: approval(object, { username: "system:kube-controller-manager" }) });
    assert.equal(violations.length > 0, codes(verdicts[index]).includes("node-banned"), verdicts[index].name);
  });
});

test("the spec may be an object, and may come with its settings in the parameters", async () => {
  const asObject = { "master-01": { names: ["master-01"], ips: ["10.42.0.10"] } };
  assert.equal((await load({ spec: asObject })).ask("csr/allow", good), true);

  const policy = await load();
  const violations = (review, parameters) => policy.ask("csr/violation", { review, parameters });
  assert.deepEqual(violations(approval(good), { spec: asObject }), []);
  assert.match(violations(approval(good), { spec: "other: {}" })[0].msg, /unknown-node/);
  assert.match(violations(approval(bad), { spec })[0].msg, /^CSR another-nodes-address: ip-not-allowed/);
  assert.deepEqual(violations(approval(bad), { spec, warnOnly: true }), []);
  assert.deepEqual(violations(approval(bad), { spec, exempt: ["admin"] }), []);
  for (const username of ["admin", "system:kube-controller-manager"]) {
    assert.deepEqual(violations(approval(bad, { username }), { spec, alsoExempt: ["admin"] }), []);
  }
  assert.deepEqual(violations(approval(bad, { username: "system:kube-controller-manager" }), { spec: "broken" }), []);
  assert.deepEqual(violations(approval(bad, { type: "Denied" }), 5), []);
  assert.deepEqual(violations({ kind: { kind: "Pod" }, object: { spec: 5 } }), []);

  const example = readFileSync(`${root}/adapter-wasm/dist/opa/cluster-admission-policy.yaml`, "utf8").split("spec: |\n")[1];
  assert.deepEqual([good, bad].map((object) => violations(approval(object), { spec: example }).length), [0, 1]);
});

test("Nodes may come as an inventory, and the time with each input", async () => {
  const thief = csr("name-of-a-running-node");
  const { spec, nodes, now } = cases.joining;
  const inventory = (Node) => ({ inventory: { cluster: { v1: { Node } } } });
  const policy = await load(inventory(Object.fromEntries(nodes.items.map((node) => [node.metadata.name, node]))));
  assert.match(policy.ask(0, { review: approval(thief), parameters: { spec } }).at(-1).msg, /node-exists/);
  for (const [data, expected] of [[inventory({}), []], [inventory(undefined), ["facts-unknown"]], [{ inventory: {} }, ["facts-unknown"]], [inventory({ a: 5 }), ["bad-spec"]]]) {
    policy.setData({ spec, now, ...data });
    assert.deepEqual(codes(policy.ask("csr/verdict", thief)), expected);
  }

  policy.setData({ spec });
  const { node } = policy.ask("csr/verdict", thief);
  const nodeEntry = { [node]: { joinUntil: now, bootstrap: { users: thief.spec.username } } };
  const closing = { spec: { apiVersion: "csr-approver/v1", nodes: nodeEntry }, nodes: [] };
  const later = "2030-01-01T00:00:00Z";
  policy.setData({ ...closing, now });
  assert.deepEqual([later, undefined, "x", now].map((now) => codes(policy.ask("csr/verdict", { ...thief, now }))), [["join-closed"], [], ["bad-spec"], []]);
  assert.deepEqual([later, undefined].map((now) => policy.ask(0, { review: approval(thief), now }).length), [1, 0]);
  policy.setData(closing);
  const filed = (creationTimestamp) => ({ review: approval({ ...thief, metadata: { creationTimestamp } }) });
  assert.deepEqual([now, later].map((time) => policy.ask(0, filed(time)).length > 0), [false, true]);
});

test("bad facts stop no exempt controller, and the memory is exported", async () => {
  const policy = await load();
  for (const facts of [{ now: "x" }, { now: 5 }, { nodes: 5 }, { inventory: 5 }]) {
    policy.setData({ spec, ...facts });
    assert.deepEqual(["system:kube-controller-manager", "admin"].map((username) => policy.ask(0, { review: approval(good, { username }) }).length), [0, 1]);
  }
  assert.ok(WebAssembly.Module.exports(new WebAssembly.Module(module)).some(({ name, kind }) => name === "memory" && kind === "memory"));
});

test("bad input and bad data fail closed, and leave the instance usable", async () => {
  const policy = await load({ spec });
  const deep = new TextEncoder().encode("[".repeat(1 << 20)).buffer;
  for (const input of [...notCsrs, deep, new Uint8Array([0xff, 0]).buffer]) {
    assert.deepEqual(codes(policy.ask("csr/verdict", input)), ["malformed-request"]);
    assert.equal(policy.ask("csr/allow", input), false);
    assert.equal(typeof policy.ask(0, input)[0].msg, "string");
  }
  const nested = (depth) => `a: {x: ${"[".repeat(depth)}${"]".repeat(depth)}}`;
  for (const data of [...[...badSpecs, nested(31), 5].map((spec) => ({ spec })), {}, null, [], { spec, now: "x" }, ...[5, ...partialLists].map((nodes) => ({ spec, nodes }))]) {
    policy.setData(data);
    assert.deepEqual(codes(policy.ask("csr/verdict", good)), ["bad-spec"]);
    assert.equal(policy.ask("csr/allow", good), false);
    assert.match(policy.ask(0, { review: approval(good) })[0].msg, /cannot judge/);
  }
  policy.setData({ spec: `${spec}\n${nested(30)}` });
  assert.equal(policy.ask("csr/allow", good), true);
  assert.deepEqual(policy.evaluate(good, 5), []);
});

test("a result for the Go host outlasts the next 1,000 evaluations, which that host may start early", async () => {
  const { wasmInstance, mem } = await load();
  const { exports } = wasmInstance;
  const base = exports.opa_heap_ptr_get();
  const evaluate = (entrypoint) => {
    exports.opa_heap_ptr_set(base);
    const context = exports.opa_eval_ctx_new();
    exports.opa_eval_ctx_set_entrypoint(context, entrypoint);
    exports.eval(context);
    return exports.opa_value_dump(exports.opa_eval_ctx_get_result(context));
  };
  const text = (pointer) => Buffer.from(mem.buffer, pointer, 500).toString().split("\0")[0];
  const first = [1, 2].map(evaluate);
  const before = first.map(text);
  assert.match(before.join(), /^{{"result":{.*bad-spec.*}},{{"result":false}}$/);
  for (let i = 0; i < 1000; i++) evaluate(0);
  assert.deepEqual(first.map(text), before);
});

// The Go host does not tell its instances' sizes, so this makes that host's calls.
test("memory is flat over 1,000 changes of data, each on a clone of the last instance", async () => {
  const compiled = new WebAssembly.Module(module);
  const start = (pages) => {
    const memory = new WebAssembly.Memory({ initial: pages });
    const { exports } = new WebAssembly.Instance(compiled, { env: { memory } });
    exports.opa_malloc(0);
    const parse = (value) => {
      const bytes = Buffer.from(JSON.stringify(value));
      const pointer = exports.opa_malloc(bytes.length);
      new Uint8Array(memory.buffer).set(bytes, pointer);
      const parsed = exports.opa_value_parse(pointer, bytes.length);
      exports.opa_free(pointer);
      return parsed;
    };
    return { ...exports, parse, base: exports.opa_heap_ptr_get(), pages: () => memory.buffer.byteLength >> 16 };
  };
  let instance = start(16);
  const data = instance.parse({ spec });
  const sizes = [];
  for (let change = 0; change < 1000; change++) {
    const [value, path] = [instance.parse(`${spec}#${"x".repeat(100_000 + (change % 7))}`), instance.parse(["spec"])];
    assert.equal(instance.opa_value_add_path(data, path, value), 0);
    instance.opa_value_free(path);
    const [clone, end] = [start(instance.pages()), instance.opa_heap_ptr_get()];
    new Uint8Array(clone.memory.buffer).set(new Uint8Array(instance.memory.buffer).subarray(instance.base, end), clone.base);
    clone.opa_heap_ptr_set(end);
    sizes.push((instance = clone).pages());
  }
  assert.equal(sizes[999], sizes[10]);
  const dumped = instance.opa_json_dump(data);
  assert.ok(Buffer.from(instance.memory.buffer, dumped, 9).equals(Buffer.from('{"spec":"')));
});

test("memory is flat over 100,000 evaluations, and the module is small", async () => {
  const policy = await load({ spec });
  const calls = [[1, good], [1, bad], [2, null], [0, { review: approval(bad), parameters: { spec } }]];
  const run = (count) => {
    for (let i = 0; i < count; i++) {
      if (i % 1000 === 0) policy.setData({ spec });
      policy.ask(...calls[i % calls.length]);
    }
  };
  run(2000);
  const before = policy.mem.buffer.byteLength;
  run(100_000);
  assert.equal(policy.mem.buffer.byteLength, before);
  assert.ok(gzipSync(module).length <= 300 * 1024);
});
