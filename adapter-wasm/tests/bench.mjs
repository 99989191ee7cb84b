// node bench.mjs DATA INPUT prints the median nanoseconds for one `csr/allow`, with the host's share.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import opa from "@open-policy-agent/opa-wasm";

const [data, input] = process.argv.slice(2).map((file) => JSON.parse(readFileSync(file, "utf8")));
const policy = await opa.loadPolicy(readFileSync(new URL("../dist/opa/policy.wasm", import.meta.url)));
policy.setData(data);

const [rounds, each] = [15, 10_000];
const times = Array.from({ length: rounds }, () => {
  const start = performance.now();
  for (let i = 0; i < each; i++) assert.equal(policy.evaluate(input, "csr/allow")[0].result, true);
  return ((performance.now() - start) * 1e6) / each;
});
console.log(times.sort((a, b) => a - b)[rounds >> 1]);
