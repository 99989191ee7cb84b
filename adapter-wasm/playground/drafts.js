// What the user had typed when an example took its place. Each draft has a button that brings it back.
/** @import { Typed } from "./main.js" */
/** @typedef {{ label: string, typed: Typed }} Draft */
import { byId, element } from "./dom.js";
import * as examples from "./examples.js";

/** `label` is what the boxes' content would be called as a draft. */
export const drafts = { kept: /** @type {Draft[]} */ ([]), label: "what I typed", edits: 0 };

/**
 * @param {Typed} typed
 * @returns {boolean}
 */
function isAnExample({ spec, csr, nodes, time }) {
  return !time && Object.values(examples).some((it) => it.spec === spec.text && it.csr === csr.text && it.nodes === nodes.text);
}

/**
 * @param {{ spec: string, csr: string, nodes: string }} example
 * @returns {Typed}
 */
export function asTyped({ spec, csr, nodes }) {
  return { spec: { text: spec }, csr: { text: csr }, nodes: { text: nodes }, time: "" };
}

/**
 * @param {() => Typed} read
 * @param {(typed: Typed) => void} fill
 * @returns {void}
 */
export function offerExamples(read, fill) {
  /** @type {(typed: Typed, label?: string) => void} */
  const replace = (typed, label) => {
    if (!isAnExample(read())) drafts.kept.push({ label: drafts.label || `edit ${++drafts.edits} of an example`, typed: read() });
    drafts.label = label ?? "";
    fill(typed);
    drawButtons();
  };
  /** @type {(draft: Draft) => HTMLElement} */
  const button = (draft) => {
    const made = element("button", `Bring back ${draft.label}`);
    made.addEventListener("click", () => {
      drafts.kept = drafts.kept.filter((other) => other !== draft);
      replace(draft.typed, draft.label);
      // This button is gone.
      byId("spec").focus();
    });
    return made;
  };
  /** @type {() => void} */
  const drawButtons = () => byId("drafts").replaceChildren(...drafts.kept.map(button));

  for (const [id, example] of Object.entries(examples)) byId(id).addEventListener("click", () => replace(asTyped(example)));
  drawButtons();
}
