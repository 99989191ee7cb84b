// Keeps the input through a reload, for this tab only.

const PREFIX = "csr-approver playground: ";

/**
 * What was kept, if anything. The browser takes about 5 MB, so each part is kept on its own, in their order.
 * @template {Record<string, unknown>} State
 * @param {() => State} read Gives what to keep when the page is left.
 * @returns {Partial<State> | undefined}
 */
export function keepInThisTab(read) {
  /** @type {(part: [string, unknown]) => boolean} */
  const fits = ([name, value]) => {
    try {
      sessionStorage.setItem(PREFIX + name, JSON.stringify(value));
      return true;
    } catch {
      return false;
    }
  };
  /** @returns {boolean} Whether the browser took all of it. */
  const save = () => {
    const parts = Object.entries(read());
    for (const [name] of parts) sessionStorage.removeItem(PREFIX + name);
    return parts.map(fits).every(Boolean);
  };
  // The browser then asks before it leaves the page.
  addEventListener("beforeunload", (event) => {
    if (!save()) event.preventDefault();
  });
  // Phones do not send the other event.
  document.addEventListener("visibilitychange", save);
  try {
    const ours = Object.entries(sessionStorage).filter(([key]) => key.startsWith(PREFIX));
    const parts = ours.map(([key, json]) => [key.slice(PREFIX.length), JSON.parse(json)]);
    return parts.length > 0 ? Object.fromEntries(parts) : undefined;
  } catch {
    return undefined;
  }
}
