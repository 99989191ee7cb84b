// A text box that also takes a file, and text that is too long to edit.
/** @typedef {{ text: string, file?: string }} Content */
import { byId } from "./dom.js";

/** A browser takes a minute to insert megabytes, and lays all of a box out again for each key. */
const MAX_EDITABLE = 100_000;
const PREVIEW = 2_000;

export class Box {
  /** @type {string} */
  #id;
  /** @type {() => void} */
  #changed;
  /** Text of which the box shows only the start. */
  #long = "";
  #file = "";

  /**
   * @param {string} id
   * @param {() => void} changed
   */
  constructor(id, changed) {
    [this.#id, this.#changed] = [id, changed];
    const [area, picker] = [byId(id), byId(`${id}-file`)];
    area.addEventListener("input", () => this.#take({ text: area.value }));
    area.addEventListener("paste", (event) => this.#intercept(event, event.clipboardData));
    area.addEventListener("drop", (event) => this.#intercept(event, event.dataTransfer));
    byId(`${id}-open`).addEventListener("click", () => picker.click());
    byId(`${id}-clear`).addEventListener("click", () => this.#take({ text: "" }));
    picker.addEventListener("change", async () => {
      const file = picker.files?.[0];
      if (file) this.#take({ text: await file.text(), file: file.name });
      picker.value = "";
    });
  }

  /** @returns {Content} */
  get content() {
    return { text: this.#long || byId(this.#id).value, file: this.#file };
  }

  /** @param {Content} content */
  set content({ text, file = "" }) {
    const [area, isLong] = [byId(this.#id), text.length > MAX_EDITABLE];
    [this.#long, this.#file] = [isLong ? text : "", file];
    const shown = isLong ? `${text.slice(0, PREVIEW)}\n…` : text;
    if (area.value !== shown) area.value = shown;
    area.readOnly = isLong;
    const size = `${file || "This"} is ${Math.round(text.length / 1024)} KiB. All of it is judged, but it is too long to edit here.`;
    byId(`${this.#id}-note`).textContent = isLong ? size : file;
    byId(`${this.#id}-clear`).hidden = !isLong && !file;
  }

  /**
   * @param {Content} content
   * @returns {void}
   */
  #take(content) {
    this.content = content;
    this.#changed();
  }

  /**
   * Takes long text before the browser inserts it. It replaces what the box held.
   * @param {Event} event
   * @param {DataTransfer | null} data
   * @returns {void}
   */
  #intercept(event, data) {
    const text = data?.getData("text/plain") ?? "";
    if (text.length > MAX_EDITABLE || (text && this.#long)) {
      event.preventDefault();
      this.#take({ text });
    }
  }
}
