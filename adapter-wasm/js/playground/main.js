/** @import { Reason } from "../index.js" */
import { Policy } from "../browser.js";

/**
 * @param {string} id
 * @returns {string}
 */
function typed(id) {
  return /** @type {HTMLTextAreaElement} */ (document.getElementById(id)).value;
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

/** @returns {HTMLElement[]} */
function judge() {
  let field = "Spec";
  /** @type {Policy | undefined} */
  let policy;
  try {
    policy = new Policy(typed("spec"));
    const cards = policy.warnings.map(({ path, message, remedy }) => card("warning", `${path}: ${message}; ${remedy}`));
    if (!typed("csr").trim()) return [...cards, element("p", "Paste a CSR.")];

    field = "Nodes";
    const nodes = typed("nodes").trim() ? JSON.parse(typed("nodes")) : undefined;
    for (const { name, kind, node, decision, reasons } of policy.evaluateText(typed("csr"), { now: new Date(), nodes })) {
      const about = [name && `${name}:`, kind && `${kind} certificate`, node && `for ${node}`];
      cards.push(card(decision, about.filter(Boolean).join(" "), reasons));
    }
    if (typed("csr").trimStart().startsWith("-----BEGIN")) {
      cards.push(element("small", "Bare PEM is taken as the node in its CN asking for itself."));
    }
    return cards;
  } catch (error) {
    return [card("error", `${field}: ${error instanceof Error ? error.message : error}`)];
  } finally {
    policy?.free();
  }
}

/** @returns {void} */
function show() {
  document.getElementById("result")?.replaceChildren(...judge());
}

document.addEventListener("input", show);
show();
