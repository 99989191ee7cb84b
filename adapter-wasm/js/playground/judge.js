// Runs in a worker, so that typing never waits for a verdict.
/** @import { Outcome, Typed } from "./main.js" */

const loading = import("../browser.js");

/**
 * @param {unknown} error
 * @returns {string}
 */
function words(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * @param {Typed} typed
 * @returns {Promise<Outcome>}
 */
async function judge({ spec, csr, nodes }) {
  /** @type {Outcome} */
  const outcome = { errors: [], warnings: [] };
  let [box, policy] = ["The module did not load", /** @type {import("../index.js").Policy | undefined} */ (undefined)];
  try {
    const { Policy } = await loading;
    box = "Spec";
    policy = new Policy(spec);
    outcome.warnings = policy.warnings.map(({ path, message, remedy }) => `${path}: ${message}; ${remedy}`);
    if (!csr.trim()) return outcome;

    let verdicts;
    try {
      verdicts = policy.evaluateText(csr, { now: new Date(), nodes: nodes.trim() ? nodes : undefined });
      if (nodes.trim()) outcome.nodes = "Judged with the Nodes in the Nodes box.";
    } catch (error) {
      // With the Nodes unknown, most verdicts still stand.
      outcome.errors.push(words(error).replace("facts.nodes", "Nodes"));
      verdicts = policy.evaluateText(csr, { now: new Date() });
    }
    const [{ name, kind, reasons } = { name: "", kind: null, reasons: [] }] = verdicts;
    const isNoCsr = verdicts.length === 1 && !name && !kind && reasons[0]?.code === "malformed-request";
    if (isNoCsr) outcome.errors.push(`CSR: ${reasons[0]?.message}`);
    else outcome.verdicts = verdicts;
  } catch (error) {
    outcome.errors.push(`${box}: ${words(error)}`);
  } finally {
    policy?.free();
  }
  return outcome;
}

addEventListener("message", async ({ data }) => postMessage(await judge(data)));
