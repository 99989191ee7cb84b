// The boxes and buttons, and the worker that judges them.
/** @import { Verdict } from "../index.js" */
/** @typedef {{ spec: string, csr: string, nodes: string, file?: string }} Typed */
/** @typedef {{ errors: string[], warnings: string[], verdicts?: Verdict[], nodes?: string }} Outcome */
import { joining } from "./joining.js";
import { show, showWaiting } from "./result.js";

/** A browser lays all of a box out again for each key, so longer CSRs are held and not shown. */
const LONGEST_IN_A_BOX = 100_000;
/** A verdict that comes sooner replaces the last without a flicker. */
const WAIT_MS = 150;

const worker = new Worker(new URL("judge.js", import.meta.url), { type: "module" });
let [busy, stale, held, waiting] = [false, false, "", 0];
/** What the user had typed before choosing an example. @type {Typed | undefined} */
let saved;

/**
 * @param {string} id
 * @returns {HTMLInputElement}
 */
function byId(id) {
  return /** @type {HTMLInputElement} */ (document.getElementById(id));
}

/** @returns {Typed} */
function typed() {
  return { spec: byId("spec").value, csr: held || byId("csr").value, nodes: byId("nodes").value, file: byId("opened").textContent ?? "" };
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
  worker.postMessage(typed());
}

/**
 * @param {Outcome} outcome
 * @returns {void}
 */
function answer(outcome) {
  clearTimeout(waiting);
  waiting = 0;
  if (outcome.nodes && byId("nodes").value === joining.nodes) {
    outcome.nodes = "Judged with the example's Nodes, which are in the Nodes box. Replace them with yours, or empty the box.";
  }
  show(outcome);
  byId("result").ariaBusy = "false";
}

/**
 * @param {string} text
 * @param {string} [file] The name of the file that it came from.
 * @returns {void}
 */
function takeCsrs(text, file = "") {
  held = text.length > LONGEST_IN_A_BOX ? text : "";
  byId("csr").placeholder = held && `${Math.round(held.length / 1024)} KiB are judged, but not shown. Type or paste to replace them.`;
  const shown = held ? "" : text;
  if (byId("csr").value !== shown) byId("csr").value = shown;
  byId("opened").textContent = file;
  byId("clear").hidden = !file && !held;
  if (held) showWaiting();
  ask();
}

/**
 * @param {Typed} boxes
 * @returns {void}
 */
function fill({ spec, csr, nodes, file }) {
  [byId("spec").value, byId("nodes").value] = [spec, nodes];
  document.querySelector("details")?.toggleAttribute("open", nodes !== "");
  takeCsrs(csr, file);
}

worker.addEventListener("message", ({ data }) => {
  busy = false;
  if (stale) ask();
  else answer(data);
});
worker.addEventListener("error", () => answer({ errors: ["The module did not load."], warnings: [] }));

const examples = { serving: { spec: byId("spec").defaultValue, csr: byId("csr").defaultValue, nodes: "" }, joining };
for (const [name, example] of Object.entries(examples)) {
  byId(name).addEventListener("click", () => {
    const now = typed();
    if (!Object.values(examples).some(({ spec, csr, nodes }) => now.spec === spec && now.csr === csr && now.nodes === nodes)) saved = now;
    byId("undo").hidden = !saved;
    fill(example);
  });
}
byId("undo").addEventListener("click", () => {
  if (saved) fill(saved);
  saved = undefined;
  byId("undo").hidden = true;
});

byId("open").addEventListener("click", () => byId("file").click());
byId("clear").addEventListener("click", () => takeCsrs(""));
byId("file").addEventListener("change", async () => {
  const file = byId("file").files?.[0];
  if (file) takeCsrs(await file.text(), file.name);
  byId("file").value = "";
});
byId("csr").addEventListener("input", () => takeCsrs(byId("csr").value));
for (const id of ["spec", "nodes"]) byId(id).addEventListener("input", ask);
ask();
