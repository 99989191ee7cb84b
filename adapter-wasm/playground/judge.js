// Runs in a worker, so that typing never waits for a verdict.
/** @import { Verdict, Warning } from "../index.js" */
/** @import { Outcome, Question } from "./main.js" */
import init, { Core, Requests } from "../core.js";
import { joining } from "./examples.js";

const loading = init({ module_or_path: new URL("../core_bg.wasm", import.meta.url) });
const EXAMPLES_REQUEST = joining.csr.split("request: ")[1]?.trim() ?? "";

/** The last text of each box. */
const typed = { spec: "", csr: "", nodes: "" };
/** Verifying is most of the work, so this is kept until its text changes. @type {Requests | undefined} */
let requests;

/**
 * @param {unknown} error
 * @returns {string}
 */
function words(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * The example's Nodes say nothing about somebody's own cluster.
 * @returns {{ nodes?: string, how: string }}
 */
function theNodes() {
  if (!typed.nodes.trim()) return { how: "with the Nodes unknown" };
  if (typed.nodes !== joining.nodes) return { nodes: typed.nodes, how: "with the Nodes in the Nodes box" };
  if (typed.csr.includes(EXAMPLES_REQUEST)) return { nodes: typed.nodes, how: "with the example's Nodes" };
  return { how: "with the Nodes unknown, since the Nodes box still holds the example's" };
}

/**
 * @param {Core} policy
 * @param {string} now
 * @param {Outcome} outcome
 * @returns {void}
 */
function addVerdicts(policy, now, outcome) {
  requests ??= new Requests(typed.csr);
  let { nodes, how } = theNodes();
  /** @type {Verdict[]} */
  let verdicts;
  try {
    verdicts = JSON.parse(policy.all(requests, JSON.stringify({ now, nodes })));
  } catch (error) {
    // With the Nodes unknown, most verdicts still stand.
    outcome.errors.push({ box: "Nodes", message: words(error).replace("facts.nodes: ", "") });
    how = "with the Nodes unknown";
    verdicts = JSON.parse(policy.all(requests, JSON.stringify({ now })));
  }
  outcome.basis = `Judged at ${now}, ${how}.`;
  const [{ name, kind, reasons } = { name: "", kind: null, reasons: [] }] = verdicts;
  const isNoCsr = verdicts.length === 1 && !name && !kind && reasons[0]?.code === "malformed-request";
  if (isNoCsr) outcome.errors.push({ box: "CSR", message: reasons[0]?.message ?? "" });
  else outcome.verdicts = verdicts;
}

/**
 * @param {Question} question
 * @returns {Promise<Outcome>}
 */
async function judge({ spec = typed.spec, csr, nodes = typed.nodes, time }) {
  Object.assign(typed, { spec, nodes, csr: csr ?? typed.csr });
  if (csr !== undefined) {
    requests?.free();
    requests = undefined;
  }
  const now = time.trim() || new Date().toISOString().replace(/\.\d+/, "");
  /** @type {Outcome} */
  const outcome = { errors: [], findings: [] };
  let [box, policy] = ["The module did not load", /** @type {Core | undefined} */ (undefined)];
  try {
    await loading;
    box = "Spec";
    policy = new Core(spec);
    box = "Time";
    outcome.findings = /** @type {Warning[]} */ (JSON.parse(policy.findings(JSON.stringify({ now }))));
    box = "CSR";
    if (typed.csr.trim()) addVerdicts(policy, now, outcome);
  } catch (error) {
    outcome.errors.push({ box, message: words(error).replace("facts.now: ", "") });
  } finally {
    policy?.free();
  }
  return outcome;
}

addEventListener("message", async ({ data }) => postMessage(await judge(data)));
