// CodeMirror, set up as each of the page's boxes has it.
/** @import { Extension } from "@codemirror/state" */
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { yaml } from "@codemirror/lang-yaml";
import { syntaxHighlighting } from "@codemirror/language";
import { lintGutter } from "@codemirror/lint";
import { EditorView, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import { byId } from "./dom.js";

/** The spec is what people edit. The other boxes hold megabytes that nobody reads, so nothing parses those here. */
export const forTheSpec = [yaml(), syntaxHighlighting(classHighlighter), lintGutter()];

/**
 * Tab is left to the browser, so that the keyboard can leave the editor.
 * @param {string} id What the editor's text is known by. The page has the elements `ID-editor` and `ID-label`.
 * @param {() => void} changed
 * @param {Extension} more
 * @returns {EditorView}
 */
export function editor(id, changed, more) {
  const extensions = [
    lineNumbers(),
    highlightSpecialChars(),
    history(),
    keymap.of([...defaultKeymap, ...historyKeymap]),
    EditorView.contentAttributes.of({ id, "aria-labelledby": `${id}-label` }),
    EditorView.updateListener.of(({ docChanged }) => docChanged && changed()),
    more,
  ];
  return new EditorView({ parent: byId(`${id}-editor`), extensions });
}
