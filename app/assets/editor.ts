// The code editor. `app/src/editor` loads this module on demand and calls `mount`; colours and
// spacing are in `style/editor.css`.

import { acceptCompletion, closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyField, historyKeymap } from "@codemirror/commands";
import {
  bracketMatching,
  indentUnit,
  StreamLanguage,
  syntaxHighlighting,
} from "@codemirror/language";
import { python } from "@codemirror/legacy-modes/mode/python";
import { shell } from "@codemirror/legacy-modes/mode/shell";
import { type Diagnostic, diagnosticCount, setDiagnostics } from "@codemirror/lint";
import { Compartment, EditorState, type Extension } from "@codemirror/state";
import {
  Decoration,
  type DecorationSet,
  drawSelection,
  EditorView,
  highlightActiveLine,
  highlightActiveLineGutter,
  highlightSpecialChars,
  keymap,
  lineNumbers,
  MatchDecorator,
  placeholder,
  ViewPlugin,
  type ViewUpdate,
  WidgetType,
} from "@codemirror/view";
import { tagHighlighter, tags } from "@lezer/highlight";

import { sql } from "./language";
import { type Span, statementAt } from "./statements";

interface Options {
  text: string;
  language: "sql" | "json" | "shell" | "python";
  label: string;
  placeholder: string;
  readOnly: boolean;
  autofocus: boolean;
  /** An editor that is mounted again under this name has its cursor and its undo history back. */
  memory: string | null;
}

interface Mistake {
  line: number;
  column: number;
  message: string;
}

type OnChange = (text: string) => void;
type OnSelect = (hasSelection: boolean) => void;
type OnRun = (statementOnly: boolean) => void;

const REMEMBERED_FIELDS = { history: historyField };
const memories = new Map<string, EditorState>();

const highlighter = tagHighlighter([
  { tag: tags.keyword, class: "sql-keyword" },
  { tag: tags.typeName, class: "sql-type" },
  { tag: tags.standard(tags.name), class: "sql-function" },
  { tag: tags.string, class: "sql-string" },
  { tag: tags.special(tags.string), class: "sql-quoted-name" },
  { tag: [tags.number, tags.bool, tags.null], class: "sql-constant" },
  { tag: tags.comment, class: "sql-comment" },
]);

function marksOf(matcher: MatchDecorator): Extension {
  return ViewPlugin.define(
    (view: EditorView) => ({
      marks: matcher.createDeco(view),
      update(update: ViewUpdate): void {
        this.marks = matcher.updateDeco(update, this.marks);
      },
    }),
    { decorations: (plugin): DecorationSet => plugin.marks },
  );
}

const PARAMETER = /\$\{([\p{L}\p{N}_.-]+)\}/gu;

const parameterMarks: Extension = marksOf(
  new MatchDecorator({
    regexp: PARAMETER,
    decoration: Decoration.mark({ class: "sql-parameter" }),
  }),
);

/** A parameter's value. The style sheet draws it, so it is no part of the text. */
class ValueHint extends WidgetType {
  constructor(private readonly value: string) {
    super();
  }

  override eq(other: ValueHint): boolean {
    return other.value === this.value;
  }

  toDOM(): HTMLElement {
    const hint = document.createElement("span");
    hint.className = "sql-value";
    hint.dataset.value = this.value;
    return hint;
  }

  override ignoreEvent(): boolean {
    return false;
  }
}

function valueHints(values: Map<string, string>): Extension {
  return marksOf(
    new MatchDecorator({
      regexp: PARAMETER,
      decorate: (add, _from, to, [, name]): void => {
        const value = values.get(name ?? "");
        if (value) add(to, to, Decoration.widget({ widget: new ValueHint(value), side: -1 }));
      },
    }),
  );
}

/** No token of JSON spans lines, so a pattern finds them as well as a parser would. */
const jsonMarks: Extension = marksOf(
  new MatchDecorator({
    regexp: /("(?:[^"\\]|\\.)*"?)(\s*:)?|-?\d[\d.eE+-]*|\b(?:true|false|null)\b/g,
    decoration: ([, text, colon]: RegExpExecArray): Decoration =>
      Decoration.mark({
        class: colon ? "json-key" : text ? "json-string" : "json-constant",
      }),
  }),
);

/** The word at a position whose column counts characters, where CodeMirror counts UTF-16 units. */
function wordAt(state: EditorState, { line, column }: Mistake): Span {
  const { from, to, text } = state.doc.line(Math.min(Math.max(line, 1), state.doc.lines));
  const start = from + [...text].slice(0, column - 1).join("").length;
  if (start === to) return { from: Math.max(from, to - 1), to };
  const [word] = text.slice(start - from).match(/^(?:\$\{[^}]*\}|[\p{L}\p{N}_]+|.)/su) ?? [""];
  return { from: start, to: start + word.length };
}

function hasSelection(state: EditorState): boolean {
  const { from, to } = state.selection.main;
  return /\S/.test(state.sliceDoc(from, to));
}

class Editor {
  private readonly view: EditorView;
  private readonly language = new Compartment();
  private readonly values = new Compartment();
  private readonly memory: string | null;

  constructor(
    parent: HTMLElement,
    options: Options,
    onChange: OnChange,
    onSelect: OnSelect,
    onRun: OnRun,
  ) {
    const run = (statementOnly: boolean) => (): boolean => {
      onRun(statementOnly);
      return true;
    };
    const report = ({ docChanged, selectionSet, state }: ViewUpdate): void => {
      if (docChanged) onChange(state.doc.toString());
      if (docChanged && diagnosticCount(state) > 0) queueMicrotask(() => this.underline("[]"));
      if (docChanged || selectionSet) onSelect(hasSelection(state));
    };
    const editing: Extension = [
      history(),
      drawSelection(),
      highlightActiveLine(),
      highlightActiveLineGutter(),
      bracketMatching(),
      closeBrackets(),
      placeholder(options.placeholder),
      // Tab only accepts a completion, so otherwise it moves on to the next control.
      keymap.of([
        { key: "Mod-Enter", run: run(false), shift: run(true) },
        { key: "Tab", run: acceptCompletion },
      ]),
      keymap.of([...closeBracketsKeymap, ...defaultKeymap, ...historyKeymap]),
      EditorView.updateListener.of(report),
    ];
    const languages: Record<Options["language"], Extension> = {
      sql: this.language.of(sql({ schema: "", tables: [], functions: [] })),
      json: jsonMarks,
      shell: StreamLanguage.define(shell),
      python: [StreamLanguage.define(python), indentUnit.of("    ")],
    };
    const extensions: Extension = [
      parameterMarks,
      this.values.of([]),
      languages[options.language],
      syntaxHighlighting(highlighter),
      lineNumbers(),
      highlightSpecialChars(),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": options.label }),
      options.readOnly ? EditorState.readOnly.of(true) : editing,
    ];
    this.memory = options.memory;
    const earlier = memories.get(options.memory ?? "");
    const state =
      earlier?.doc.toString() === options.text
        ? EditorState.fromJSON(earlier.toJSON(REMEMBERED_FIELDS), { extensions }, REMEMBERED_FIELDS)
        : EditorState.create({ doc: options.text, extensions });
    const scrollTo = EditorView.scrollIntoView(state.selection.main.head);
    this.view = new EditorView({ parent, state, scrollTo: earlier && scrollTo });
    onSelect(hasSelection(state));
    if (options.autofocus) this.view.focus();
  }

  /** Replaces only the part that differs, so that the cursor keeps its place in the rest. */
  setText(text: string): void {
    const old = this.view.state.doc.toString();
    if (text === old) return;
    const shortest = Math.min(old.length, text.length);
    let [from, kept] = [0, 0];
    while (from < shortest && old[from] === text[from]) from++;
    while (from + kept < shortest && old.at(-1 - kept) === text.at(-1 - kept)) kept++;
    const insert = text.slice(from, text.length - kept);
    this.view.dispatch({ changes: { from, to: old.length - kept, insert } });
  }

  /** Types `text` over the selection. */
  insert(text: string): void {
    this.view.dispatch(this.view.state.replaceSelection(text), {
      scrollIntoView: true,
    });
    this.view.focus();
  }

  /**
   * The statement at the cursor, or else the selection, or else all. Blanks stand in for what
   * precedes it, so that a line and column in the reply are those of the editor.
   */
  toRun(statementOnly: boolean): string {
    const { state } = this.view;
    const { doc, selection } = state;
    if (!statementOnly && !hasSelection(state)) return doc.toString();
    const { from, to } = statementOnly
      ? statementAt(doc.toString(), selection.main.head)
      : selection.main;
    const line = doc.lineAt(from);
    const indent = " ".repeat([...state.sliceDoc(line.from, from)].length);
    return "\n".repeat(line.number - 1) + indent + state.sliceDoc(from, to);
  }

  setVocabulary(json: string): void {
    this.view.dispatch({ effects: this.language.reconfigure(sql(JSON.parse(json))) });
  }

  setValues(json: string): void {
    const values = new Map(Object.entries<string>(JSON.parse(json)));
    this.view.dispatch({ effects: this.values.reconfigure(valueHints(values)) });
  }

  underline(json: string, reveal = false): void {
    const { state } = this.view;
    const mistakes: Mistake[] = JSON.parse(json);
    const diagnostics = mistakes.map((mistake): Diagnostic => ({
      ...wordAt(state, mistake),
      severity: "error",
      message: mistake.message,
    }));
    const shown = reveal ? diagnostics.slice(0, 1) : [];
    this.view.dispatch(setDiagnostics(state, diagnostics), {
      effects: shown.map(({ from }) => EditorView.scrollIntoView(from)),
    });
  }

  destroy(): void {
    if (this.memory) memories.set(this.memory, this.view.state);
    this.view.destroy();
  }
}

export function mount(
  parent: HTMLElement,
  optionsJson: string,
  onChange: OnChange,
  onSelect: OnSelect,
  onRun: OnRun,
): Editor {
  return new Editor(parent, JSON.parse(optionsJson), onChange, onSelect, onRun);
}
