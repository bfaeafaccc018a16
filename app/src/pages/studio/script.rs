//! A shell or Python node's editor. Each change goes straight into the draft.

use headrace_api::workflow::NodeKind;
use leptos::prelude::*;

use super::{
    properties::{NodeForm, Scope},
    sql::{SqlPane, use_code},
    workbench::Bench,
};
use crate::{
    editor::{CodeEditor, Language},
    ui::{Button, Glyph},
};

const SHELL_SAMPLE: &str = "echo \"Loading $bizdate\"\nheadrace sql 'SELECT count(*) FROM orders'";
const PYTHON_SAMPLE: &str = "import os\nprint(\"Loading\", os.environ[\"bizdate\"])";

/// The editor that fits a node.
#[component]
pub fn CodePane(bench: Bench, node: String) -> impl IntoView {
    match untrack(|| bench.draft.node(&node)).map(|node| node.task.kind()) {
        Some(kind) if kind.is_script() => view! { <ScriptPane bench node kind /> }.into_any(),
        _ => view! { <SqlPane bench node /> }.into_any(),
    }
}

#[component]
fn ScriptPane(bench: Bench, node: String, kind: NodeKind) -> impl IntoView {
    let memory = format!("{}/{}/{node}", bench.workspace.href("studio"), bench.name.get_value());
    let title = format!("Script of {node}");
    let form = NodeForm::new(bench, node);
    let (code, scope) = (use_code(form), Scope::of_node(form));
    let values = Memo::new(move |_| scope.values());
    let (language, placeholder) = match kind {
        NodeKind::Python => (Language::Python, PYTHON_SAMPLE),
        _ => (Language::Shell, SHELL_SAMPLE),
    };
    let run = move || {
        bench.show_log(form.name.get_value());
        bench.start(vec![form.name.get_value()]);
    };
    let is_blank = Memo::new(move |_| code.text.read().trim().is_empty());
    let tools = bench.editable.then(|| {
        view! {
            <div class="query-toolbar">
                <Button
                    icon=Glyph::Play
                    small=true
                    busy=Signal::derive(move || bench.starting.get())
                    disabled=is_blank
                    attr:aria-keyshortcuts="Control+Enter Meta+Enter"
                    on:click=move |_| run()
                >
                    "Run node"
                </Button>
                <span class="spacer caption truncate wide-only">
                    "It runs on a worker that allows scripts. Parameters are environment variables."
                </span>
            </div>
        }
        .into_any()
    });
    view! {
        <section class="query-pane sql-pane" aria-label=title>
            {tools}
            <CodeEditor
                code
                language
                label="Script"
                placeholder
                read_only=!bench.editable
                autofocus=true
                memory
                values
                on_run=run
            />
        </section>
    }
    .into_any()
}
