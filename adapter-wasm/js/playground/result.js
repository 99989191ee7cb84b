// Draws an outcome: its summary, which is always on the screen, its errors and its verdicts.
/** @import { Outcome } from "./main.js" */
import { byId, card } from "./dom.js";
import { list } from "./verdicts.js";

const ORDER = ["reject", "defer", "approve", "ignore"];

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
 * @param {Outcome} outcome
 * @returns {void}
 */
export function show({ errors, warnings, verdicts, basis }) {
  const groups = ORDER.map((wanted) => (verdicts ?? []).filter(({ decision }) => decision === wanted));
  const sorted = groups.flat();
  if (errors[0]) summarise(errors[0], "error");
  else if (sorted[0]) summarise(groups.map((group, place) => `${group.length} ${ORDER[place]}`).join(", "), sorted[0].decision);
  else summarise(verdicts ? "The list is empty: there is no CSR in it." : "Paste a CSR.");

  // The page keeps its height through a half-typed spec, and so its place.
  byId("result").style.minHeight = errors[0] ? `${byId("result").offsetHeight}px` : "";
  byId("result").className = "";
  byId("messages").replaceChildren(...errors.map((error) => card("error", error)), ...warnings.map((warning) => card("warning", warning)));
  const assumed = sorted[0]?.barePem ? " Bare PEM is taken as the node in its CN asking for itself." : "";
  byId("basis").textContent = sorted[0] ? `${basis}${assumed}` : "";
  list(sorted);
}
