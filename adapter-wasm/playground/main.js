// Joins the boxes to the worker that judges them.
/** @import { Verdict, Warning } from "../index.js" */
/** @import { Content } from "./box.js" */
/** @typedef {{ spec: Content, csr: Content, nodes: Content, time: string }} Typed */
/** A text is left out if it has not changed. @typedef {{ spec?: string, csr?: string, nodes?: string, time: string }} Question */
/** @typedef {{ errors: { box: string, message: string }[], findings: Warning[], verdicts?: Verdict[], basis?: string }} Outcome */
import { Box } from "./box.js";
import { byId } from "./dom.js";
import { asTyped, drafts, offerExamples } from "./drafts.js";
import { forTheSpec } from "./editor.js";
import { serving } from "./examples.js";
import { show, showWaiting } from "./result.js";
import { keepInThisTab } from "./storage.js";
import { clearFilters } from "./verdicts.js";

/** A verdict that comes sooner replaces the last without a flicker. */
const WAIT_MS = 150;

const worker = new Worker(new URL("judge.js", import.meta.url), { type: "module" });
const [spec, csr, nodes] = [new Box("spec", ask, forTheSpec), new Box("csr", ask), new Box("nodes", ask)];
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
  clearFilters();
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
  // In a task of its own, so that a long paste is shown first.
  setTimeout(() => {
    stale = false;
    worker.postMessage({ spec: spec.news(), csr: csr.news(), nodes: nodes.news(), time: byId("time").value });
  });
}

/**
 * @param {Outcome} outcome
 * @returns {void}
 */
function answer(outcome) {
  clearTimeout(waiting);
  waiting = 0;
  spec.mark(outcome.errors.find(({ box }) => box === "Spec")?.message);
  show(outcome);
  byId("result").ariaBusy = "false";
}

worker.addEventListener("message", ({ data }) => {
  busy = false;
  if (stale) ask();
  else answer(data);
});
worker.addEventListener("error", () => answer({ errors: [{ box: "The module did not load", message: "reload the page" }], findings: [] }));
byId("time").addEventListener("input", ask);

const kept = keepInThisTab(() => {
  const { time, spec, nodes, csr } = read();
  return { time, spec, nodes, csr, drafts };
});
const lost = { text: "", note: "This was too large to keep through the reload. Paste or open it again." };
Object.assign(drafts, kept?.drafts);
offerExamples(read, fill);
fill(kept ? { time: kept.time ?? "", spec: kept.spec ?? lost, csr: kept.csr ?? lost, nodes: kept.nodes ?? lost } : asTyped(serving));
