// Keeps the input through a reload, for this tab only.

const KEY = "csr-approver playground";

/**
 * What was kept, if anything.
 * @template State
 * @param {() => State} read Gives what to keep when the page is left.
 * @returns {State | undefined}
 */
export function keepInThisTab(read) {
  /** @returns {boolean} Whether the browser took it. Its limit is about 5 MB. */
  const save = () => {
    try {
      sessionStorage.removeItem(KEY);
      sessionStorage.setItem(KEY, JSON.stringify(read()));
      return true;
    } catch {
      return false;
    }
  };
  // The browser then asks before it leaves the page.
  addEventListener("beforeunload", (event) => {
    if (!save()) event.preventDefault();
  });
  // Phones do not send the other event.
  document.addEventListener("visibilitychange", save);
  try {
    return JSON.parse(sessionStorage.getItem(KEY) ?? "");
  } catch {
    return undefined;
  }
}
