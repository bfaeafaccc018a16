//! A SQL node's editor. Each change goes straight into the draft.

mod trial;

use headrace_api::{Problem, query::CheckSql, workflow::Task};
use leptos::prelude::*;

use self::trial::Trial;
use super::{
    edit::Edit,
    properties::{NodeForm, Scope, reveal},
    workbench::Bench,
};
use crate::{
    editor::{CodeEditor, CodeText, Extent, MistakeLine, use_mistakes, use_tables, use_vocabulary},
    ui::{Button, Glyph, Icon, Variant},
};

#[component]
pub fn SqlPane(bench: Bench, node: String) -> impl IntoView {
    let memory = format!("{}/{}/{node}", bench.workspace.href("studio"), bench.name.get_value());
    let form = NodeForm::new(bench, node);
    let (code, scope) = (use_code(form), Scope::of_node(form));
    let values = Memo::new(move |_| scope.values());
    let activity = Trigger::new();
    let vocabulary = use_vocabulary(use_tables(), activity);
    let trial = Trial::new(code, scope, activity);

    // A problem's position holds only in the text that was run.
    let started = RwSignal::new(None);
    let shown_run = Memo::new(move |_| bench.run.with(|run| run.summary.id));
    let outcome = Memo::new(move |_| {
        let (text, run_before) = started.get()?;
        let is_of_this_text = *code.text.read() == text && shown_run.get() != run_before;
        is_of_this_text.then(|| bench.node_run(&form.name.read_value()))?
    });
    let has_ended = Memo::new(move |_| outcome.read().as_ref().map(|it| it.state.is_final()));
    Effect::watch(move || has_ended.get(), move |_, _, _| activity.notify(), false);
    let problem = Memo::new(move |_| trial.problem().or_else(|| outcome.get()?.problem));
    let run = move || {
        if code.has_selection() {
            return trial.run(Extent::SelectionOrAll);
        }
        trial.close();
        started.set(Some((code.text.get(), shown_run.get())));
        bench.show_log(form.name.get_value());
        bench.start(vec![form.name.get_value()]);
    };

    let found = use_mistakes(vocabulary, move || {
        // Checking what has just run would report, say, that the table which it created exists.
        let has_run = outcome.read().as_ref().is_some_and(|it| it.problem.is_none());
        let (workspace, env) = (bench.workspace.name(), bench.workspace.env());
        let request = CheckSql { workspace, env, sql: code.text.get(), params: values.get() };
        (bench.editable && scope.is_ready() && !has_run && !trial.has_accepted_text())
            .then_some(request)
    });
    let mistakes = Memo::new(move |_| found.get().into_iter().map(explained).collect::<Vec<_>>());
    let is_blank = Memo::new(move |_| code.text.read().trim().is_empty());
    let lacks_values = move || bench.editable && !scope.undeclared().is_empty();
    let tools = bench.editable.then(|| {
        view! {
            <div class="query-toolbar">
                <Button
                    icon=Glyph::Play
                    small=true
                    busy=Signal::derive(move || bench.starting.get() || trial.is_running())
                    disabled=is_blank
                    attr:aria-keyshortcuts="Control+Enter Meta+Enter"
                    on:click=move |_| run()
                >
                    {move || if code.has_selection() { "Run selection" } else { "Run node" }}
                </Button>
                <span class="spacer caption truncate wide-only">
                    "Select a query to see its rows."
                </span>
                <Show when=lacks_values>
                    <Button
                        variant=Variant::Ghost
                        small=true
                        on:click=move |_| reveal(bench, "parameters")
                    >
                        <Icon glyph=Glyph::Warning />
                        "Declare parameters"
                    </Button>
                </Show>
            </div>
        }
        .into_any()
    });
    view! {
        <section class="query-pane sql-pane" aria-label=format!("SQL of {}", form.name.get_value())>
            {tools}
            <CodeEditor
                code
                label="SQL"
                placeholder="INSERT OVERWRITE TABLE totals PARTITION (dt = '${bizdate}')\nSELECT count(*) FROM orders WHERE dt = '${bizdate}';"
                read_only=!bench.editable
                autofocus=true
                memory
                vocabulary
                values
                problem
                mistakes
                on_run=run
                on_run_statement=move || trial.run(Extent::Statement)
            />
            <MistakeLine mistakes />
            {trial.output(form.name.get_value())}
        </section>
    }
    .into_any()
}

/// The node's code in an editor. Either follows the other.
pub(super) fn use_code(form: NodeForm) -> CodeText {
    // The editor knows one kind of line end, and opening a node must not change it.
    let kept = Memo::new(move |_| match &form.node.read().task {
        Task::Sql { code } | Task::Shell { code } | Task::Python { code } => {
            code.replace("\r\n", "\n").replace('\r', "\n")
        }
        Task::ZeroLoad | Task::Sync { .. } | Task::DatabaseSync { .. } => String::new(),
    });
    let code = CodeText::new(kept.get_untracked());
    let keep = move |text: &String, _: Option<&String>, _| {
        if *text != *kept.read_untracked() {
            form.bench.edit(Edit::SetCode { node: form.name.get_value(), code: text.clone() });
        }
    };
    Effect::watch(move || code.text.get(), keep, false);
    Effect::new(move || {
        if *kept.read() != *code.text.read_untracked() {
            code.text.set(kept.get());
        }
    });
    code
}

/// Says where a missing value is given on this page.
fn explained(problem: Problem) -> Problem {
    match &problem.field {
        Some(field) if field.starts_with("params.") => problem.fix("See the node's Parameters."),
        _ => problem,
    }
}
