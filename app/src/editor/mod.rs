//! The SQL and JSON editor: CodeMirror, driven by signals.

mod bindings;
mod saved;

use bindings::{Editor, Options, json};
use headrace_api::{Problem, problem::Position, table::TableDefinition};
use leptos::{html::Div, prelude::*, task::spawn_local};
use send_wrapper::SendWrapper;
use wasm_bindgen::prelude::Closure;

pub use self::{bindings::Language, saved::SavedDraft};
use crate::ui::ProblemBox;

/// The text in an editor, and what is selected in it.
#[derive(Clone, Copy)]
pub struct CodeText {
    pub text: RwSignal<String>,
    selection: RwSignal<Option<(Position, String)>>,
    editor: RwSignal<Option<SendWrapper<Editor>>>,
}

impl CodeText {
    pub fn new(text: impl Into<String>) -> Self {
        let text = RwSignal::new(text.into());
        Self { text, selection: RwSignal::new(None), editor: RwSignal::new(None) }
    }

    pub fn has_selection(self) -> bool {
        self.selection.read().is_some()
    }

    /// The selection, or else the whole text. Blanks stand in for what precedes a selection, so
    /// that a line and column in the reply are those of the editor.
    pub fn to_run(self) -> String {
        let Some((Position { line, column }, selected)) = self.selection.get_untracked() else {
            return self.text.get_untracked();
        };
        "\n".repeat(line as usize - 1) + &" ".repeat(column as usize - 1) + &selected
    }

    /// Types `text` at the cursor.
    pub fn insert(self, text: &str) {
        if let Some(editor) = self.editor.get_untracked() {
            editor.insert(text);
        }
    }

    /// Calls `sync` once the editor is there, and again when a signal that it reads changes.
    fn keep(self, sync: impl Fn(&Editor) + 'static) {
        Effect::new(move || {
            if let Some(editor) = self.editor.get() {
                sync(&editor);
            }
        });
    }
}

#[component]
pub fn CodeEditor(
    code: CodeText,
    #[prop(optional)] language: Language,
    /// The accessible name.
    label: &'static str,
    #[prop(optional)] placeholder: &'static str,
    #[prop(optional)] read_only: bool,
    #[prop(optional)] autofocus: bool,
    /// The tables whose names and columns are completed.
    #[prop(optional, into)]
    tables: Signal<Vec<TableDefinition>>,
    /// Underlined at its position, until the text changes.
    #[prop(optional, into)]
    problem: Signal<Option<Problem>>,
    /// Called on Mod+Enter.
    #[prop(optional, into)]
    on_run: Option<Callback<()>>,
) -> impl IntoView {
    let host = NodeRef::<Div>::new();
    let load_problem = RwSignal::new(None);

    let mount = move |module: bindings::Module| {
        // The page may have been left while the code was loading.
        let Some(parent) = host.try_get_untracked().flatten() else { return };
        let text = code.text.get_untracked();
        let on_change = Closure::<dyn Fn(String)>::new(move |text| code.text.set(text));
        let on_select =
            Closure::<dyn Fn(String, u32, u32)>::new(move |text: String, line, column| {
                code.selection
                    .set((!text.trim().is_empty()).then_some((Position { line, column }, text)));
            });
        let on_run = Closure::<dyn Fn()>::new(move || on_run.iter().for_each(|run| run.run(())));
        let editor = module.mount(
            &parent,
            &json(&Options { text, language, label, placeholder, read_only, autofocus }),
            on_change.into_js_value(),
            on_select.into_js_value(),
            on_run.into_js_value(),
        );
        code.editor.set(Some(SendWrapper::new(editor)));
    };
    Effect::new(move || {
        spawn_local(async move {
            match bindings::load().await {
                Ok(module) => mount(module),
                Err(problem) => _ = load_problem.try_set(Some(problem)),
            }
        });
    });
    on_cleanup(move || {
        if let Some(editor) = code.editor.try_update_untracked(Option::take).flatten() {
            editor.destroy();
        }
    });

    code.keep(move |editor| editor.set_text(&code.text.get()));
    code.keep(move |editor| {
        let known = json(&tables.read().iter().map(bindings::Table::from).collect::<Vec<_>>());
        editor.set_tables(&known);
    });
    code.keep(move |editor| match problem.get() {
        Some(Problem { position: Some(at), message, .. }) => {
            editor.underline(at.line, at.column, &message)
        }
        _ => editor.clear_underline(),
    });

    view! {
        <div class="code-editor" class:read-only=read_only>
            <ProblemBox problem=load_problem />
            <div class="code-editor-host" node_ref=host></div>
            <pre class="code-editor-preview">{code.text.get_untracked()}</pre>
        </div>
    }
}
