// The case directory, with the native command's verdicts to compare against.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("../..", import.meta.url));
const native = resolve(root, process.env.CARGO_TARGET_DIR ?? "target", "debug/csr-approver");

function load(dir) {
  const text = (file) => readFileSync(join(dir, file), "utf8");
  const { now } = JSON.parse(text("expected.json"));
  const nodes = existsSync(join(dir, "nodes.json")) ? JSON.parse(text("nodes.json")) : undefined;
  const args = ["check", "--spec", "spec.yaml", "--now", now, "-o", "json", "csrs.json"];
  const checked = spawnSync(native, nodes ? [...args, "--nodes", "nodes.json"] : args, { cwd: dir });
  assert.ifError(checked.error);
  return { spec: text("spec.yaml"), csrs: JSON.parse(text("csrs.json")).items, now, nodes, verdicts: JSON.parse(checked.stdout) };
}

const entries = readdirSync(join(root, "policy-core/cases"), { withFileTypes: true }).filter((entry) => entry.isDirectory());
export const cases = Object.fromEntries(entries.map(({ name }) => [name, load(join(root, "policy-core/cases", name))]));

export const csr = (name) => Object.values(cases).flatMap(({ csrs }) => csrs).find(({ metadata }) => metadata.name === name);
export const codes = (verdict) => verdict.reasons.map(({ code }) => code);

export const notCsrs = [undefined, null, 0, "text", [], {}, { spec: 5 }, { spec: { request: 5 } }, { kind: "Pod", spec: {} }];
export const badSpecs = ["", "a: {ips: x}", "[".repeat(1 << 20), "- ".repeat(1 << 19), "a: &a {x: *a}", "\0", "\ud800"];
export const partialLists = [{ kind: "NodeList" }, { metadata: { continue: "abc" }, items: [] }];
