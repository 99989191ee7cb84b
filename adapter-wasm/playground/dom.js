// Finding and making the page's elements.

/**
 * @param {string} id
 * @returns {HTMLInputElement}
 */
export function byId(id) {
  return /** @type {HTMLInputElement} */ (document.getElementById(id));
}

/**
 * Strings become text nodes, so nothing pasted is ever markup.
 * @param {string} tag
 * @param {(Node | string)[]} children
 * @returns {HTMLElement}
 */
export function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/**
 * @param {string} title
 * @param {(Node | string)[]} details
 * @returns {HTMLElement}
 */
export function card(title, ...details) {
  return Object.assign(element("article", element("h2", title), ...details), { className: title });
}
