// Draws an outcome: its errors, and its verdicts with filters.
/** @import { Verdict } from "../index.js" */
/** @import { Outcome } from "./main.js" */

const ORDER = ["reject", "defer", "approve", "ignore"];
const PAGE = 200;
/** The library's reasons name no box of this page. @type {Record<string, string>} */
const HINTS = { "facts-unknown": "; paste them into the Nodes box" };

const result = /** @type {HTMLElement} */ (document.getElementById("result"));
const summary = /** @type {HTMLElement} */ (document.getElementById("summary"));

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
 * @param {Verdict["reasons"]} [reasons]
 * @returns {HTMLElement}
 */
function card(title, detail, reasons = []) {
  const items = reasons.map(({ code, message }) => element("li", element("code", code), message, HINTS[code] ?? ""));
  return Object.assign(element("article", element("h2", title), detail, element("ul", ...items)), { className: title });
}

/**
 * @param {Verdict} verdict
 * @returns {HTMLElement}
 */
function verdictCard({ name, kind, node, decision, reasons }) {
  const about = [name && `${name}:`, kind && `${kind} certificate`, node && `for ${node}`];
  return card(decision, about.filter(Boolean).join(" "), reasons);
}

/**
 * A menu of these values, each with how often it occurs.
 * @param {string} label
 * @param {string[]} values
 * @returns {HTMLSelectElement}
 */
function filter(label, values) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  const menu = Object.assign(document.createElement("select"), { ariaLabel: label });
  menu.append(new Option(`Any ${label.toLowerCase()}`, ""), ...[...counts].map(([value, count]) => new Option(`${value} (${count})`, value)));
  return menu;
}

/**
 * @param {Verdict[]} verdicts Refusals first.
 * @returns {HTMLElement[]}
 */
function list(verdicts) {
  const decisions = filter("Decision", verdicts.map(({ decision }) => decision));
  const codes = filter("Code", verdicts.flatMap(({ reasons }) => [...new Set(reasons.map(({ code }) => code))]));
  const [cards, more] = [element("div"), element("button")];
  const showMore = () => {
    const chosen = verdicts.filter(
      ({ decision, reasons }) => [decision, ""].includes(decisions.value) && (!codes.value || reasons.some(({ code }) => code === codes.value)),
    );
    cards.append(...chosen.slice(cards.childElementCount, cards.childElementCount + PAGE).map(verdictCard));
    more.hidden = cards.childElementCount === chosen.length;
    more.textContent = `Show more (${cards.childElementCount} of ${chosen.length} are shown)`;
    if (chosen.length === 0) cards.append("No verdict has both this decision and this code.");
  };
  more.addEventListener("click", showMore);
  const filters = Object.assign(element("div", decisions, codes), { className: "filters" });
  filters.addEventListener("change", () => {
    cards.replaceChildren();
    showMore();
  });
  showMore();
  return [...(verdicts.length > 1 ? [filters] : []), cards, more];
}

/**
 * @param {string} line
 * @param {string} className
 * @returns {HTMLElement}
 */
function summarise(line, className) {
  Object.assign(summary, { textContent: line, className });
  return element("p", line);
}

/**
 * Until there is an outcome, the last one must not pass for it.
 * @returns {void}
 */
export function showWaiting() {
  result.replaceChildren(summarise("Judging…", ""));
}

/**
 * @param {Outcome} outcome
 * @returns {void}
 */
export function show({ errors, warnings, verdicts, nodes }) {
  const parts = [...errors.map((error) => card("error", error)), ...warnings.map((warning) => card("warning", warning))];
  if (verdicts?.length) {
    const groups = ORDER.map((decision) => verdicts.filter((verdict) => verdict.decision === decision));
    const sorted = groups.flat();
    parts.push(summarise(groups.map((group, place) => `${group.length} ${ORDER[place]}`).join(", "), sorted[0]?.decision ?? ""));
    const assumed = verdicts[0]?.barePem ? " Bare PEM is taken as the node in its CN asking for itself." : "";
    parts.push(element("small", nodes ?? "The Nodes are unknown.", assumed), ...list(sorted));
  } else if (verdicts) {
    parts.push(summarise("The list is empty: there is no CSR in it.", ""));
  } else if (errors.length === 0) {
    parts.push(summarise("Paste a CSR.", ""));
  } else {
    summarise("There is an error. Tap to see it.", "error");
  }
  result.replaceChildren(...parts);
}
