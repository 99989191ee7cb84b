// The list of verdicts. Its filters and its length stay while the input is edited.
/** @import { Verdict } from "../index.js" */
import { byId, card, element } from "./dom.js";

const PAGE = 200;
/** The library's reasons name no box of this page. @type {Record<string, string>} */
const HINTS = {
  "facts-unknown": "; paste them into the Nodes box",
  "stale-request": "; to judge a saved request, put its creationTimestamp into the Time box",
};

/** @type {Verdict[]} */
let all = [];
let length = PAGE;

/**
 * @param {Verdict} verdict
 * @returns {HTMLElement}
 */
function verdictCard({ name, kind, node, decision, reasons }) {
  const about = [name && `${name}:`, kind && `${kind} certificate`, node && `for ${node}`];
  const items = reasons.map(({ code, message }) => element("li", element("code", code), message, HINTS[code] ?? ""));
  return card(decision, about.filter(Boolean).join(" "), element("ul", ...items));
}

/**
 * Fills a menu with these values, each with how often it occurs. The chosen value stays, even with none left.
 * @param {string} id
 * @param {string[]} values
 * @returns {void}
 */
function offer(id, values) {
  const chosen = byId(id).value;
  const counts = new Map(chosen ? [[chosen, 0]] : []);
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  byId(id).replaceChildren(new Option(`Any ${id}`, ""), ...[...counts].map(([value, count]) => new Option(`${value} (${count})`, value)));
  byId(id).value = chosen;
}

/** @returns {void} */
function draw() {
  const [name, decision, code] = [byId("name").value.trim().toLowerCase(), byId("decision").value, byId("code").value];
  const chosen = all.filter(
    (verdict) =>
      `${verdict.name} ${verdict.node ?? ""}`.toLowerCase().includes(name) &&
      (!decision || verdict.decision === decision) &&
      (!code || verdict.reasons.some((reason) => reason.code === code)),
  );
  /** @type {(verdict: Verdict) => number} */
  const rank = (verdict) => ([verdict.name, verdict.node, verdict.node?.split(".")[0]].some((it) => it?.toLowerCase() === name) ? 0 : 1);
  if (name) chosen.sort((one, other) => rank(one) - rank(other));
  byId("cards").replaceChildren(...chosen.slice(0, length).map(verdictCard));
  if (all.length > 0 && chosen.length === 0) byId("cards").append("No verdict passes these filters.");
  byId("filters").hidden = all.length < 2 && !(name || decision || code);
  byId("more").hidden = chosen.length <= length;
  byId("more").textContent = `Show more (${length} of ${chosen.length} are shown)`;
}

/**
 * @param {Verdict[]} verdicts
 * @returns {void}
 */
export function list(verdicts) {
  all = verdicts;
  offer("decision", all.map(({ decision }) => decision));
  offer("code", all.flatMap(({ reasons }) => [...new Set(reasons.map(({ code }) => code))]));
  draw();
}

/** @returns {void} */
export function clearFilters() {
  for (const id of ["name", "decision", "code"]) byId(id).value = "";
  length = PAGE;
}

byId("filters").addEventListener("input", () => {
  length = PAGE;
  draw();
});
byId("more").addEventListener("click", () => {
  length += PAGE;
  draw();
  // The button may be gone, and the keyboard goes on from the first new verdict.
  Object.assign(/** @type {HTMLElement} */ (byId("cards").children[length - PAGE]), { tabIndex: -1 }).focus();
});
