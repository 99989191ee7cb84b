import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { Policy } from "csr-approver";
import { initSync } from "../dist/js/core.js";
import { badSpecs, cases, codes, csr, notCsrs, partialLists, root } from "./cases.mjs";

const good = csr("todays-kubelet");

// First, while the heap has no slack that a leak could hide in.
test("memory is flat over 100,000 evaluations, and the module is small", () => {
  const { memory } = initSync();
  const policy = new Policy(cases.serving.spec);
  const inputs = [good, csr("two-faults-give-two-reasons"), null];
  const run = (count) => Array.from({ length: count }, (_, i) => policy.evaluate(inputs[i % 3], {}, { verifySignature: i % 100 === 0 }).decision).length;
  run(100);
  const before = memory.buffer.byteLength;
  run(100_000);
  assert.equal(memory.buffer.byteLength, before);
  assert.ok(gzipSync(readFileSync(`${root}/adapter-wasm/dist/js/core_bg.wasm`)).length <= 300 * 1024);
});

test("every case gets the native verdict", () => {
  for (const { spec, csrs, now, nodes, verdicts } of Object.values(cases)) {
    const policy = new Policy(spec);
    assert.deepEqual(csrs.map((object) => policy.evaluate(object, { now, nodes })), verdicts);
    assert.deepEqual(policy.evaluateText(JSON.stringify(csrs), { now: new Date(now), nodes: nodes?.items }), verdicts);
  }
});

test("bare PEM is verified with every algorithm, and an object unless the caller opts out", () => {
  const [policy, dir] = [new Policy("m1: {names: m1}"), `${root}/policy-core/tests/keys`];
  for (const file of readdirSync(dir).filter((name) => name.endsWith(".pem"))) {
    assert.deepEqual(codes(policy.evaluatePem(readFileSync(`${dir}/${file}`, "utf8"))), file.startsWith("weak") ? ["weak-key"] : []);
  }
  assert.equal(policy.evaluateText(atob(good.spec.request))[0].barePem, true);
  const lines = atob(good.spec.request).split("\n");
  lines[6] = lines[6].replace(/[a-z]/, (letter) => letter.toUpperCase());
  const forged = { spec: { ...good.spec, request: btoa(lines.join("\n")) } };
  const serving = new Policy(cases.serving.spec);
  for (const options of [undefined, null, {}, { verifySignature: true }, { verifySignature: undefined }, { verifySignature: 0 }]) {
    assert.deepEqual(codes(serving.evaluate(forged, {}, options)), ["bad-signature"]);
  }
  assert.deepEqual(codes(serving.evaluate(forged, {}, { verifySignature: false })), []);
  assert.deepEqual(codes(serving.evaluatePem(lines.join("\n"))), ["bad-signature"]);
});

test("bad input fails closed, and leaves the policy usable", () => {
  const policy = new Policy(cases.serving.spec);
  const plainError = (error) => error instanceof Error && !(error instanceof WebAssembly.RuntimeError);
  assert.throws(() => new Policy("a:\n  ips: [x]"), { message: "line 2: a.ips[0]: x is not an IP address or CIDR" });
  for (const spec of [...badSpecs, undefined, 5, {}]) assert.throws(() => new Policy(spec), plainError);

  const circular = {};
  circular.spec = circular;
  for (const input of [...notCsrs, circular, 1n]) {
    for (const verdict of [policy.evaluate(input), policy.evaluatePem(input), ...policy.evaluateText(input)]) {
      assert.deepEqual(codes(verdict), ["malformed-request"]);
    }
  }
  for (const facts of [{ now: "today" }, { now: 5 }, { nodes: {} }, { nodes: "all" }, { nodes: [{}] }, ...partialLists.map((nodes) => ({ nodes })), 5]) {
    assert.throws(() => policy.evaluate(good, facts), /^Error: facts/);
  }
  assert.equal(policy.evaluate(good).decision, "approve");
  assert.equal(new Policy("a: {names: a, ip: 10.0.0.1}").warnings[0].remedy, "did you mean ips?");
});
