/** @import { Reason, Verdict } from "../index.js" */
/** @typedef {{ spec: string, csr: string, nodes: string }} Typed */
/** @typedef {{ errors: string[], warnings: string[], verdicts?: Verdict[] }} Outcome */
import { joining } from "./joining.js";

const ORDER = ["reject", "defer", "approve", "ignore"];
const MOST_CARDS = 200;
const LONGEST_IN_A_BOX = 100_000;

const result = /** @type {HTMLElement} */ (document.getElementById("result"));
const worker = new Worker(new URL("judge.js", import.meta.url), { type: "module" });
let [busy, stale] = [false, false];
/** CSRs too long for their box: a browser lays all of it out again for each key. */
let held = "";

/**
 * @param {string} id
 * @returns {HTMLTextAreaElement}
 */
function box(id) {
  return /** @type {HTMLTextAreaElement} */ (document.getElementById(id));
}

/**
 * Strings become text nodes, so nothing pasted is ever markup.
 * @param {string} tag
 * @param {(Node | string)[]} children
 * @returns {HTMLElement}
 */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/**
 * @param {string} title
 * @param {string} detail
 * @param {Reason[]} [reasons]
 * @returns {HTMLElement}
 */
function card(title, detail, reasons = []) {
  const items = reasons.map(({ code, message }) => element("li", element("code", code), message));
  const made = element("article", element("h2", title), detail, element("ul", ...items));
  made.className = title;
  return made;
}

/**
 * @param {Verdict[]} verdicts
 * @returns {HTMLElement[]}
 */
function list(verdicts) {
  if (verdicts.length === 0) return [element("p", "The list is empty: there is no CSR in it.")];
  const groups = ORDER.map((decision) => verdicts.filter((verdict) => verdict.decision === decision));
  const counts = groups.map((group, place) => `${group.length} ${ORDER[place]}`).join(", ");
  const cards = groups.flat().slice(0, MOST_CARDS).map(({ name, kind, node, decision, reasons }) => {
    const about = [name && `${name}:`, kind && `${kind} certificate`, node && `for ${node}`];
    return card(decision, about.filter(Boolean).join(" "), reasons);
  });
  const summary = element("p", counts, verdicts.length > MOST_CARDS ? `. The first ${MOST_CARDS} are shown.` : "");
  const assumed = verdicts[0]?.barePem ? [element("small", "Bare PEM is taken as the node in its CN asking for itself.")] : [];
  return [summary, ...cards, ...assumed];
}

/**
 * @param {Outcome} outcome
 * @returns {void}
 */
function show({ errors, warnings, verdicts }) {
  const prompt = errors.length === 0 ? [element("p", "Paste a CSR.")] : [];
  const notices = [...errors.map((error) => card("error", error)), ...warnings.map((warning) => card("warning", warning))];
  result.replaceChildren(...notices, ...(verdicts ? list(verdicts) : prompt));
  result.ariaBusy = "false";
}

/**
 * One question is under way at a time, and only the answer to the latest is shown.
 * @returns {void}
 */
function ask() {
  result.ariaBusy = "true";
  stale = busy;
  if (busy) return;
  busy = true;
  worker.postMessage({ spec: box("spec").value, csr: held || box("csr").value, nodes: box("nodes").value });
}

/**
 * @param {string} text
 * @returns {void}
 */
function takeCsrs(text) {
  held = text.length > LONGEST_IN_A_BOX ? text : "";
  box("csr").placeholder = held && `${Math.round(held.length / 1024)} KiB are being judged, and not shown. Type or paste to replace them.`;
  const shown = held ? "" : text;
  if (box("csr").value !== shown) box("csr").value = shown;
  ask();
}

worker.addEventListener("message", ({ data }) => {
  busy = false;
  if (stale) ask();
  else show(data);
});
worker.addEventListener("error", () => show({ errors: ["The module did not load."], warnings: [] }));

const examples = { serving: { spec: box("spec").defaultValue, csr: box("csr").defaultValue, nodes: "" }, joining };
for (const [name, example] of Object.entries(examples)) {
  document.getElementById(name)?.addEventListener("click", () => {
    for (const [id, text] of Object.entries(example)) box(id).value = text;
    document.querySelector("details")?.toggleAttribute("open", example.nodes !== "");
    takeCsrs(example.csr);
  });
}

const file = /** @type {HTMLInputElement} */ (document.getElementById("file"));
file.addEventListener("change", async () => {
  const text = await file.files?.[0]?.text();
  if (text !== undefined) takeCsrs(text);
  file.value = "";
});
box("csr").addEventListener("input", () => takeCsrs(box("csr").value));
for (const id of ["spec", "nodes"]) box(id).addEventListener("input", ask);
ask();
