// Runs in a worker, so that typing never waits for a verdict.
/** @import { Outcome, Typed } from "./main.js" */
import { joining } from "./examples.js";

const loading = import("../browser.js");

/**
 * @param {unknown} error
 * @returns {string}
 */
function words(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * @param {string | undefined} nodes
 * @returns {string}
 */
function aboutNodes(nodes) {
  if (nodes === joining.nodes) return "with the example's Nodes. Replace them with yours, or empty the Nodes box";
  return nodes ? "with the Nodes in the Nodes box" : "with the Nodes unknown";
}

/**
 * @param {Typed} typed
 * @returns {Promise<Outcome>}
 */
async function judge(typed) {
  const now = typed.time.trim() || new Date().toISOString().replace(/\.\d+/, "");
  let nodes = typed.nodes.text.trim() ? typed.nodes.text : undefined;
  /** @type {Outcome} */
  const outcome = { errors: [], warnings: [] };
  let [box, policy] = ["The module did not load", /** @type {import("../index.js").Policy | undefined} */ (undefined)];
  try {
    const { Policy } = await loading;
    box = "Spec";
    policy = new Policy(typed.spec.text);
    outcome.warnings = policy.warnings.map(({ path, message, remedy }) => `${path}: ${message}; ${remedy}`);
    const csr = typed.csr.text;
    if (!csr.trim()) return outcome;

    box = "Time";
    let verdicts;
    try {
      verdicts = policy.evaluateText(csr, { now, nodes });
    } catch (error) {
      if (!words(error).startsWith("facts.nodes")) throw error;
      // With the Nodes unknown, most verdicts still stand.
      outcome.errors.push(words(error).replace("facts.nodes", "Nodes"));
      nodes = undefined;
      verdicts = policy.evaluateText(csr, { now });
    }
    outcome.basis = `Judged at ${now}, ${aboutNodes(nodes)}.`;
    const [{ name, kind, reasons } = { name: "", kind: null, reasons: [] }] = verdicts;
    const isNoCsr = verdicts.length === 1 && !name && !kind && reasons[0]?.code === "malformed-request";
    if (isNoCsr) outcome.errors.push(`CSR: ${reasons[0]?.message}`);
    else outcome.verdicts = verdicts;
  } catch (error) {
    outcome.errors.push(`${box}: ${words(error).replace("facts.now: ", "")}`);
  } finally {
    policy?.free();
  }
  return outcome;
}

addEventListener("message", async ({ data }) => postMessage(await judge(data)));
