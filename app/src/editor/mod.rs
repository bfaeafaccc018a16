//! The code editor: CodeMirror, driven by signals.

mod bindings;
mod mistakes;
mod saved;
mod vocabulary;

use bindings::{Editor, Mistake, Options, json};
use headrace_api::{Problem, params::Params};
use leptos::{html::Div, prelude::*, task::spawn_local};
use send_wrapper::SendWrapper;
use wasm_bindgen::prelude::Closure;

pub use self::{
    bindings::{Language, Vocabulary},
    mistakes::{MistakeLine, use_mistakes},
    saved::{DraftShelf, SavedDraft, forget_drafts},
    vocabulary::{use_tables, use_vocabulary},
};
use crate::ui::ProblemBox;

/// How much of a script to run.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    SelectionOrAll,
    /// The one at the cursor.
    Statement,
}

/// The text in an editor, and what is selected in it.
#[derive(Clone, Copy)]
pub struct CodeText {
    pub text: RwSignal<String>,
    has_selection: RwSignal<bool>,
    editor: RwSignal<Option<SendWrapper<Editor>>>,
}

impl CodeText {
    pub fn new(text: impl Into<String>) -> Self {
        let text = RwSignal::new(text.into());
        Self { text, has_selection: RwSignal::new(false), editor: RwSignal::new(None) }
    }

    pub fn has_selection(self) -> bool {
        self.has_selection.get()
    }

    /// A line and column in this text are those of the editor.
    pub fn to_run(self, extent: Extent) -> String {
        match (self.editor.get_untracked(), extent) {
            (Some(editor), _) => editor.to_run(extent == Extent::Statement),
            (None, Extent::SelectionOrAll) => self.text.get_untracked(),
            (None, Extent::Statement) => String::new(),
        }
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
    /// An editor that is made again under this name has its cursor and its undo history back.
    #[prop(optional, into)]
    memory: Option<String>,
    #[prop(optional, into)] vocabulary: Signal<Vocabulary>,
    /// Each is shown after the `${name}` that stands for it.
    #[prop(optional, into)]
    values: Signal<Params>,
    /// Underlined at its position, until the text changes.
    #[prop(optional, into)]
    problem: Signal<Option<Problem>>,
    /// Underlined while there is no `problem`, without scrolling to them.
    #[prop(optional, into)]
    mistakes: Signal<Vec<Problem>>,
    /// Called on Mod+Enter.
    #[prop(optional, into)]
    on_run: Option<Callback<()>>,
    /// Called on Mod+Shift+Enter.
    #[prop(optional, into)]
    on_run_statement: Option<Callback<()>>,
) -> impl IntoView {
    let host = NodeRef::<Div>::new();
    let (load_problem, memory) = (RwSignal::new(None), StoredValue::new(memory));

    let mount = move |module: bindings::Module| {
        // The page may have been left while the code was loading.
        let Some(parent) = host.try_get_untracked().flatten() else { return };
        let text = code.text.get_untracked();
        let on_change = Closure::<dyn Fn(String)>::new(move |text| code.text.set(text));
        let on_select = Closure::<dyn Fn(bool)>::new(move |has| code.has_selection.set(has));
        let on_run = Closure::<dyn Fn(bool)>::new(move |statement_only| {
            let run = if statement_only { on_run_statement } else { on_run };
            run.iter().for_each(|run| run.run(()));
        });
        let memory = memory.get_value();
        let editor = module.mount(
            &parent,
            &json(&Options { text, language, label, placeholder, read_only, autofocus, memory }),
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
    code.keep(move |editor| editor.set_vocabulary(&json(&*vocabulary.read())));
    code.keep(move |editor| editor.set_values(&json(&*values.read())));
    code.keep(move |editor| match problem.read().as_ref().and_then(Mistake::of) {
        Some(mistake) => editor.underline(&json(&vec![mistake]), true),
        None => {
            let mistakes: Vec<_> = mistakes.read().iter().filter_map(Mistake::of).collect();
            editor.underline(&json(&mistakes), false);
        }
    });

    view! {
        <div class="code-editor" class:read-only=read_only>
            <ProblemBox problem=load_problem />
            <div class="code-editor-host" node_ref=host></div>
            <pre class="code-editor-preview">{code.text.get_untracked()}</pre>
        </div>
    }
}
