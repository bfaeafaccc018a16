//! Filling the table editor from a `CREATE TABLE` statement.

use headrace_api::{
    Problem,
    table::{ParseDdl, TableDefinition},
};
use leptos::prelude::*;

use super::{draft::Draft, editing::Editing};
use crate::{
    client::use_action,
    editor::{CodeEditor, CodeText},
    ui::{Button, ConfirmDialog, Dialog, DialogActions, ProblemBox, Variant, use_workspace},
};

const EXAMPLE: &str = "CREATE TABLE orders (\n  id BIGINT COMMENT 'Order number'\n)\nPARTITIONED BY (dt STRING)\nLIFECYCLE 30;";

#[component]
pub fn DdlDialog(
    editing: Editing,
    /// What was typed here when the dialog was last closed without generating a schema.
    unapplied: StoredValue<Option<String>>,
    #[prop(into)] on_close: Callback<()>,
) -> impl IntoView {
    let workspace = use_workspace();
    let Editing { draft, base, .. } = editing;
    let edited = || draft.read_untracked().checked().map(|table| table.to_ddl()).ok();
    let sql = CodeText::new(unapplied.get_value().or_else(edited).unwrap_or_default());
    Effect::watch(
        move || sql.text.get(),
        move |text, _, _| unapplied.set_value(Some(text.clone())),
        false,
    );
    let apply = move |next: Draft| {
        draft.set(next);
        unapplied.set_value(None);
        on_close.run(());
    };
    // What would overwrite the user's edits, until they agree.
    let proposed = RwSignal::new(None::<Draft>);
    let wrong_table = RwSignal::new(None);
    let parse = use_action::<ParseDdl>(move |parsed| {
        if let Some(problem) = base.get().and_then(|table| names_another(&parsed, &table)) {
            return wrong_table.set(Some(problem));
        }
        let next = draft.read().overwritten_by(parsed, base.read().as_ref());
        let only_named = Draft { name: next.name.clone(), ..Draft::starting_from(None) };
        if editing.is_edited.get() && ![&next, &only_named].contains(&&draft.get()) {
            proposed.set(Some(next));
        } else {
            apply(next);
        }
    });
    let generate = move || {
        wrong_table.set(None);
        parse.send(ParseDdl { workspace: workspace.name(), ddl: sql.text.get() });
    };
    let confirmation = move |next: Draft| {
        view! {
            <ConfirmDialog
                title="Overwrite your edits?"
                action="Overwrite"
                variant=Variant::Primary
                on_confirm=move || apply(next.clone())
                on_close=move || proposed.set(None)
            >
                "The statement replaces what you have entered in the editor. Nothing is committed yet."
            </ConfirmDialog>
        }
    };
    view! {
        <Dialog title="Paste DDL" wide=true on_close>
            <p class="muted">
                "One " <code>"CREATE TABLE"</code>
                " statement. It fills in the editor, and commits nothing."
            </p>
            <div class="ddl-input">
                <CodeEditor
                    code=sql
                    label="DDL"
                    placeholder=EXAMPLE
                    autofocus=true
                    problem=parse.problem()
                    on_run=generate
                />
            </div>
            <ProblemBox problem=Signal::derive(move || {
                parse.problem().get().or(wrong_table.get())
            }) />
            <DialogActions>
                <Button
                    variant=Variant::Primary
                    busy=parse.pending()
                    disabled=Signal::derive(move || sql.text.read().trim().is_empty())
                    on:click=move |_| generate()
                >
                    "Generate schema"
                </Button>
            </DialogActions>
        </Dialog>
        {move || proposed.get().map(confirmation)}
    }
}

/// A commit goes by name, so a statement for another table would change that one.
fn names_another(parsed: &TableDefinition, edited: &TableDefinition) -> Option<Problem> {
    let (theirs, ours) = (&parsed.name, &edited.name);
    (theirs != ours).then(|| {
        Problem::invalid(format!("The statement creates `{theirs}`, but this is `{ours}`."))
            .fix("Change the name in the statement, or paste it into a new table.")
    })
}
