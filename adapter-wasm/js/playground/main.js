// Joins the boxes to the worker that judges them.
/** @import { Verdict } from "../index.js" */
/** @import { Content } from "./box.js" */
/** @typedef {{ spec: Content, csr: Content, nodes: Content, time: string }} Typed */
/** @typedef {{ errors: string[], warnings: string[], verdicts?: Verdict[], basis?: string }} Outcome */
import { Box } from "./box.js";
import { byId } from "./dom.js";
import { asTyped, drafts, offerExamples } from "./drafts.js";
import { serving } from "./examples.js";
import { show, showWaiting } from "./result.js";
import { keepInThisTab } from "./storage.js";

/** A verdict that comes sooner replaces the last without a flicker. */
const WAIT_MS = 150;

const worker = new Worker(new URL("judge.js", import.meta.url), { type: "module" });
const [spec, csr, nodes] = [new Box("spec", ask), new Box("csr", ask), new Box("nodes", ask)];
let [busy, stale, waiting] = [false, false, 0];

/** @returns {Typed} */
function read() {
  return { spec: spec.content, csr: csr.content, nodes: nodes.content, time: byId("time").value };
}

/**
 * @param {Typed} typed
 * @returns {void}
 */
function fill(typed) {
  [spec.content, csr.content, nodes.content, byId("time").value] = [typed.spec, typed.csr, typed.nodes, typed.time];
  document.querySelector("details")?.toggleAttribute("open", typed.nodes.text !== "");
  ask();
}

/**
 * One question is under way at a time, and only the answer to the latest is shown.
 * @returns {void}
 */
function ask() {
  byId("result").ariaBusy = "true";
  waiting ||= window.setTimeout(showWaiting, WAIT_MS);
  stale = busy;
  if (busy) return;
  busy = true;
  worker.postMessage(read());
}

/**
 * @param {Outcome} outcome
 * @returns {void}
 */
function answer(outcome) {
  clearTimeout(waiting);
  waiting = 0;
  show(outcome);
  byId("result").ariaBusy = "false";
}

worker.addEventListener("message", ({ data }) => {
  busy = false;
  if (stale) ask();
  else answer(data);
});
worker.addEventListener("error", () => answer({ errors: ["The module did not load."], warnings: [] }));
byId("time").addEventListener("input", ask);

const kept = keepInThisTab(() => ({ typed: read(), drafts }));
Object.assign(drafts, kept?.drafts);
offerExamples(read, fill);
fill(kept?.typed ?? asTyped(serving));
