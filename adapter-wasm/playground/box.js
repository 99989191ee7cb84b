// An editor that also takes a file.
/** @import { Extension } from "@codemirror/state" */
/** @import { EditorView } from "@codemirror/view" */
/** @typedef {{ text: string, note?: string }} Content */
import { isolateHistory } from "@codemirror/commands";
import { setDiagnostics } from "@codemirror/lint";
import { Transaction } from "@codemirror/state";
import { byId } from "./dom.js";
import { editor } from "./editor.js";

export class Box {
  /** @type {EditorView} */
  #view;
  /** @type {HTMLElement} */
  #note;
  /** Whether it has changed since `news` last gave its text. */
  #isNew = true;
  #wasFilled = false;

  /**
   * @param {string} id
   * @param {() => void} changed
   * @param {Extension} [more]
   */
  constructor(id, changed, more = []) {
    const picker = byId(`${id}-file`);
    this.#note = byId(`${id}-note`);
    this.#view = editor(
      id,
      () => {
        this.#isNew = true;
        this.#note.textContent = "";
        changed();
      },
      more,
    );
    byId(`${id}-label`).addEventListener("click", () => this.#view.focus());
    byId(`${id}-open`).addEventListener("click", () => picker.click());
    byId(`${id}-clear`).addEventListener("click", () => {
      this.content = { text: "" };
      this.#view.focus();
    });
    picker.addEventListener("change", async () => {
      const file = picker.files?.[0];
      if (file) this.content = { text: await file.text(), note: file.name };
      picker.value = "";
    });
  }

  /** @returns {Content} */
  get content() {
    return { text: this.#view.state.doc.toString(), note: this.#note.textContent ?? "" };
  }

  /**
   * One undo brings back what it held. The first text that it ever gets cannot be undone.
   * @param {Content} content
   */
  set content({ text, note = "" }) {
    const changes = { from: 0, to: this.#view.state.doc.length, insert: text };
    const annotations = [isolateHistory.of("full"), Transaction.addToHistory.of(this.#wasFilled)];
    this.#view.dispatch({ changes, selection: { anchor: 0 }, annotations });
    this.#view.scrollDOM.scrollTo(0, 0);
    this.#wasFilled = true;
    this.#note.textContent = note;
  }

  /** @returns {string | undefined} Its text, unless that is the same as at the last call. */
  news() {
    const text = this.#isNew ? this.content.text : undefined;
    this.#isNew = false;
    return text;
  }

  /**
   * Marks the line that an error names, or else nothing.
   * @param {string} [message]
   * @returns {void}
   */
  mark(message = "") {
    const { state } = this.#view;
    const number = Math.min(Number(/^line (\d+): /.exec(message)?.[1] ?? 0), state.doc.lines);
    const lines = number > 0 ? [state.doc.line(number)] : [];
    this.#view.dispatch(setDiagnostics(state, lines.map(({ from, to }) => ({ from, to, severity: "error", message }))));
  }
}
