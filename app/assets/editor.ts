// The SQL and JSON editor. `app/src/editor` loads this module on demand and calls `mount`; colours
// and spacing are in `style/editor.css`.

import {
  acceptCompletion,
  autocompletion,
  closeBrackets,
  closeBracketsKeymap,
  type Completion,
  type CompletionContext,
  type CompletionResult,
  type CompletionSource,
  ifNotIn,
} from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching, syntaxHighlighting } from "@codemirror/language";
import { keywordCompletionSource, schemaCompletionSource, SQLDialect } from "@codemirror/lang-sql";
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
} from "@codemirror/view";
import { tagHighlighter, tags } from "@lezer/highlight";

interface Options {
  text: string;
  language: "sql" | "json";
  label: string;
  placeholder: string;
  readOnly: boolean;
  autofocus: boolean;
}

interface Table {
  name: string;
  comment: string;
  columns: { name: string; spelling: string; type: string; comment: string }[];
}

type OnChange = (text: string) => void;
type OnSelect = (selected: string, line: number, column: number) => void;

const dialect: SQLDialect = SQLDialect.define({
  keywords:
    "all and anti as asc between by case cast comment create cross current describe desc " +
    "distinct div drop else end except exists explain false filter following from full group " +
    "having if in inner insert intersect interval into is join left lifecycle like limit not " +
    "null nulls offset on or order outer over overwrite partition partitioned partitions " +
    "preceding qualify range right rlike row rows select semi show table tables then true " +
    "unbounded union using values when where with",
  types:
    "bigint binary boolean char date datetime decimal double float int integer smallint " +
    "string timestamp tinyint varchar",
  builtin:
    "abs avg ceil coalesce concat concat_ws count dense_rank floor greatest lag lead least " +
    "length lower max md5 min nullif nvl rank regexp_replace replace round row_number " +
    "split_part substr sum trim upper",
  backslashEscapes: true,
  slashComments: true,
  doubleQuotedStrings: true,
  identifierQuotes: "`",
  caseInsensitiveIdentifiers: true,
});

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

const parameterMarks: Extension = marksOf(
  new MatchDecorator({
    regexp: /\$\{\w+\}/g,
    decoration: Decoration.mark({ class: "sql-parameter" }),
  }),
);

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

/** Where no name is being typed, or where the table before a dot decides what is offered. */
const NOT_A_BARE_NAME: string[] = [
  "String",
  "LineComment",
  "BlockComment",
  "QuotedIdentifier",
  ".",
];

function columnCompletions(table: Table): Completion[] {
  return table.columns.map((column) => ({
    label: column.name,
    apply: column.spelling,
    detail: column.type,
    info: column.comment || undefined,
    type: "property",
    boost: 2,
  }));
}

/** Offers the columns of the tables that the script names, without asking for a `table.` first. */
function bareColumns(tables: Table[]): CompletionSource {
  return ifNotIn(NOT_A_BARE_NAME, (context: CompletionContext): CompletionResult | null => {
    const word = context.matchBefore(/[\p{L}\p{N}_.]*/u);
    if (!word || word.text.includes(".") || (word.text === "" && !context.explicit)) return null;
    const words = new Set(context.state.doc.toString().toLowerCase().match(/\w+/g));
    const options = tables.filter((table) => words.has(table.name)).flatMap(columnCompletions);
    return { from: word.from, options, validFor: /^[\p{L}\p{N}_]*$/u };
  });
}

function completion(tables: Table[]): Extension {
  const schema = Object.fromEntries(
    tables.map((table) => {
      const info = table.comment || undefined;
      const self: Completion = {
        label: table.name,
        detail: "table",
        info,
        boost: 1,
      };
      return [table.name, { self, children: columnCompletions(table) }];
    }),
  );
  const names = ifNotIn(
    ["String", "LineComment", "BlockComment"],
    schemaCompletionSource({ dialect, schema }),
  );
  return autocompletion({
    override: [bareColumns(tables), names, keywordCompletionSource(dialect)],
    icons: false,
  });
}

/** The word at a position whose column counts characters, where CodeMirror counts UTF-16 units. */
function wordAt(state: EditorState, line: number, column: number): { from: number; to: number } {
  const { from, to, text } = state.doc.line(Math.min(Math.max(line, 1), state.doc.lines));
  const start = from + [...text].slice(0, column - 1).join("").length;
  if (start === to) return { from: Math.max(from, to - 1), to };
  const [word] = text.slice(start - from).match(/^(?:[\p{L}\p{N}_]+|.)/su) ?? [""];
  return { from: start, to: start + word.length };
}

class Editor {
  private readonly view: EditorView;
  private readonly completions = new Compartment();

  constructor(
    parent: HTMLElement,
    options: Options,
    onChange: OnChange,
    onSelect: OnSelect,
    onRun: () => void,
  ) {
    const run = (): boolean => {
      onRun();
      return true;
    };
    const report = ({ docChanged, selectionSet, state }: ViewUpdate): void => {
      if (docChanged) onChange(state.doc.toString());
      if (docChanged && diagnosticCount(state) > 0) queueMicrotask(() => this.clearUnderline());
      if (!docChanged && !selectionSet) return;
      const { from, to } = state.selection.main;
      const line = state.doc.lineAt(from);
      onSelect(
        state.sliceDoc(from, to),
        line.number,
        [...state.sliceDoc(line.from, from)].length + 1,
      );
    };
    const isSql = options.language === "sql";
    const editing: Extension = [
      history(),
      drawSelection(),
      highlightActiveLine(),
      highlightActiveLineGutter(),
      bracketMatching(),
      closeBrackets(),
      placeholder(options.placeholder),
      isSql ? this.completions.of(completion([])) : [],
      // Tab only accepts a completion, so otherwise it moves on to the next control.
      keymap.of([
        { key: "Mod-Enter", run },
        { key: "Tab", run: acceptCompletion },
      ]),
      keymap.of([...closeBracketsKeymap, ...defaultKeymap, ...historyKeymap]),
      EditorView.updateListener.of(report),
    ];
    this.view = new EditorView({
      parent,
      doc: options.text,
      extensions: [
        parameterMarks,
        isSql ? [dialect.language, syntaxHighlighting(highlighter)] : jsonMarks,
        lineNumbers(),
        highlightSpecialChars(),
        EditorView.lineWrapping,
        EditorView.contentAttributes.of({ "aria-label": options.label }),
        options.readOnly ? EditorState.readOnly.of(true) : editing,
      ],
    });
    if (options.autofocus) this.view.focus();
  }

  setText(text: string): void {
    const { doc } = this.view.state;
    if (text === doc.toString()) return;
    this.view.dispatch({ changes: { from: 0, to: doc.length, insert: text } });
  }

  /** Types `text` over the selection. */
  insert(text: string): void {
    this.view.dispatch(this.view.state.replaceSelection(text), {
      scrollIntoView: true,
    });
    this.view.focus();
  }

  setTables(json: string): void {
    const tables: Table[] = JSON.parse(json);
    this.view.dispatch({
      effects: this.completions.reconfigure(completion(tables)),
    });
  }

  underline(line: number, column: number, message: string): void {
    const { state } = this.view;
    const diagnostic: Diagnostic = {
      ...wordAt(state, line, column),
      severity: "error",
      message,
    };
    this.view.dispatch(setDiagnostics(state, [diagnostic]), {
      effects: EditorView.scrollIntoView(diagnostic.from),
    });
  }

  clearUnderline(): void {
    this.view.dispatch(setDiagnostics(this.view.state, []));
  }

  destroy(): void {
    this.view.destroy();
  }
}

export function mount(
  parent: HTMLElement,
  optionsJson: string,
  onChange: OnChange,
  onSelect: OnSelect,
  onRun: () => void,
): Editor {
  return new Editor(parent, JSON.parse(optionsJson), onChange, onSelect, onRun);
}
