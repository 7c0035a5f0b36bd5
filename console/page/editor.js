// The editor of Luau.

import {
  EditorState, EditorView, StreamLanguage, bracketMatching, defaultHighlightStyle, defaultKeymap, highlightActiveLine, history, historyKeymap, html,
  indentOnInput, indentWithTab, keymap, lineNumbers, lua, syntaxHighlighting, useLayoutEffect, useRef,
} from "./libraries.js";

/** @type {EditorView | null} */
let view = null;

/** @param {number} number From 1. */
export function selectLine(number) {
  if (!view || !(number >= 1 && number <= view.state.doc.lines)) return;
  const { from, to } = view.state.doc.line(number);
  view.dispatch({ selection: { anchor: from, head: to }, scrollIntoView: true });
  view.focus();
}

/**
 * In a shadow root, Firefox types in front of a selection that begins with a coloured word.
 * @param {InputEvent} event @param {EditorView} editor
 */
function typeOverSelection({ inputType, data }, editor) {
  const replaces = inputType === "insertText" && !editor.state.selection.main.empty;
  if (replaces) editor.dispatch(editor.state.replaceSelection(data ?? ""), { userEvent: "input.type" });
  return replaces;
}

/** @param {{text: string, onEdit: (text: string) => void, onSubmit: () => void}} properties */
export function Editor(properties) {
  const [holder, latest] = [useRef(/** @type {HTMLElement | null} */ (null)), useRef(properties)];
  latest.current = properties;
  const stateOf = (/** @type {string} */ doc) =>
    EditorState.create({
      doc,
      extensions: [
        lineNumbers(), history(), indentOnInput(), bracketMatching(), highlightActiveLine(), StreamLanguage.define(lua), syntaxHighlighting(defaultHighlightStyle),
        keymap.of([{ key: "Mod-Enter", run: () => (latest.current.onSubmit(), true) }, indentWithTab, ...defaultKeymap, ...historyKeymap]),
        EditorView.contentAttributes.of({ "aria-label": "Luau code. Escape and then Tab leaves it." }),
        EditorView.domEventHandlers({ beforeinput: typeOverSelection }),
        EditorView.theme({ "&": { height: "min(22em, 50vh)", fontSize: "13px" } }),
        EditorView.updateListener.of((update) => update.docChanged && latest.current.onEdit(update.state.doc.toString())),
      ],
    });
  useLayoutEffect(() => {
    // In a shadow root its styles need no exception from the page's security policy.
    const root = holder.current?.attachShadow({ mode: "open" });
    const own = (view = new EditorView({ root, parent: root, state: stateOf(properties.text) }));
    return () => own.destroy();
  }, []);
  useLayoutEffect(() => {
    if (view && view.state.doc.toString() !== properties.text) view.setState(stateOf(properties.text));
  }, [properties.text]);
  return html`<div id="editor" ref=${holder} />`;
}
