// Draws an outcome: its summary, which is always on the screen, its errors and its verdicts.
/** @import { Outcome } from "./main.js" */
import { byId, card } from "./dom.js";
import { list } from "./verdicts.js";

const ORDER = ["reject", "defer", "approve", "ignore"];
/** More would push the verdicts out of sight. */
const MAX_FINDINGS = 5;

/**
 * @param {string} line
 * @param {string} [className]
 * @returns {void}
 */
function summarise(line, className = "") {
  Object.assign(byId("summary"), { textContent: line, className });
}

/**
 * Until there is an outcome, the last one must not pass for it. It keeps its room, so that the page does not scroll.
 * @returns {void}
 */
export function showWaiting() {
  summarise("Judging…");
  byId("result").className = "waiting";
}

/**
 * @param {Outcome["findings"]} findings
 * @returns {HTMLElement[]}
 */
function warnings(findings) {
  const cards = findings.slice(0, MAX_FINDINGS).map(({ code, path, message, remedy }) => card("warning", `${code} at ${path}: ${message}; ${remedy}`));
  if (findings.length > cards.length) cards.push(card("warning", `and ${findings.length - cards.length} more, which \`csr-approver lint\` shows`));
  return cards;
}

/**
 * @param {Outcome} outcome
 * @returns {void}
 */
export function show({ errors, findings, verdicts, basis }) {
  const groups = ORDER.map((wanted) => (verdicts ?? []).filter(({ decision }) => decision === wanted));
  const sorted = groups.flat();
  if (errors[0]) summarise(`${errors[0].box}: ${/^line \d+/.exec(errors[0].message)?.[0].concat(" has an error") ?? "see the error"}`, "error");
  else if (sorted[0]) summarise(groups.map((group, place) => `${group.length} ${ORDER[place]}`).join(", "), sorted[0].decision);
  else summarise(verdicts ? "The list is empty: there is no CSR in it." : "Paste a CSR.");

  // The page keeps its height through a half-typed spec, and so its place.
  byId("result").style.minHeight = errors[0] ? `${byId("result").offsetHeight}px` : "";
  byId("result").className = "";
  byId("messages").replaceChildren(...errors.map(({ box, message }) => card("error", `${box}: ${message}`)), ...warnings(findings));
  const assumed = sorted[0]?.barePem ? " Bare PEM is taken as the node in its CN asking for itself." : "";
  byId("basis").textContent = sorted[0] ? `${basis}${assumed}` : "";
  list(sorted);
}
