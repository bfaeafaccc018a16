//! Changing or deleting a data source, with what depends on it in view.

use headrace_api::{
    Env,
    connector::Connector,
    source::{AddConnection, DeleteSource, ListSourceDependents, Source, UpdateConnection},
    workspace::Dependent,
};
use leptos::prelude::*;

use super::{
    draft::Draft,
    editor::{ConnectionEditor, Editing},
    env_title,
    kind::Kind,
};
use crate::{
    client::{Loader, use_action, use_load},
    ui::{
        Button, ConfirmDialog, Dependents, Dialog, DialogActions, Form, Loaded, Variant, toast,
        use_go, use_workspace,
    },
};

fn use_dependents(source: &Source) -> Loader<Vec<Dependent>> {
    let request =
        ListSourceDependents { workspace: use_workspace().name(), source: source.name.clone() };
    use_load(move || request.clone())
}

/// An environment's connection or, if it has none, a copy of the other's without its secrets.
fn starting_draft(source: &Source, env: Env, connectors: &[Connector]) -> Draft {
    let secrets_for = source.in_env(env).filter(|saved| saved.has_credentials);
    let secrets_for = secrets_for.map(|saved| saved.connection.clone());
    match source.in_env(env).or(source.dev.as_ref()).or(source.prod.as_ref()) {
        Some(saved) => Draft { secrets_for, ..Draft::of(saved.connection.clone(), connectors) },
        None => Draft::new(Kind::of_source(source, connectors)),
    }
}

#[component]
pub(super) fn ConnectionDialog(
    source: Source,
    env: Env,
    loader: Loader<Source>,
    connectors: Vec<Connector>,
    #[prop(into)] on_close: Callback<()>,
) -> impl IntoView {
    let workspace = use_workspace();
    let dependents = use_dependents(&source);
    let editing = Editing::new(starting_draft(&source, env, &connectors));
    let saved = move |source| {
        on_close.run(());
        loader.set(source);
        toast(format!("Saved the connection for {}.", env.label()));
    };
    let (add, update) = (use_action::<AddConnection>(saved), use_action::<UpdateConnection>(saved));
    Effect::new(move || editing.problem.set(add.problem().get().or(update.problem().get())));
    let (exists, name) = (source.in_env(env).is_some(), source.name.clone());
    let submit = move || {
        let Some(connection) = editing.connection() else { return };
        let (workspace, credentials) = (workspace.name(), editing.draft.read().credentials());
        if exists {
            let confirm = dependents.with(|shown| !shown.is_empty()).unwrap_or_default();
            let source = name.clone();
            update.send(UpdateConnection {
                workspace,
                env,
                source,
                connection,
                credentials,
                confirm,
            });
        } else {
            let credentials = credentials.unwrap_or_default();
            add.send(AddConnection { workspace, env, name: name.clone(), connection, credentials });
        }
    };
    let affected = |list: Vec<Dependent>| {
        (!list.is_empty()).then(|| {
            view! {
                <p>"From their next run, these use the connection as you save it:"</p>
                <Dependents list />
            }
        })
    };
    let busy = Signal::derive(move || add.pending().get() || update.pending().get());
    view! {
        <Dialog
            title=format!("{} connection of {}", env_title(env), source.name)
            on_close
            wide=true
        >
            <Form on_submit=submit>
                <Loaded of=dependents children=affected />
                <ConnectionEditor editing env source=source.name />
                <DialogActions>
                    <Button variant=Variant::Primary submit=true busy>
                        {format!("Save for {}", env.label())}
                    </Button>
                </DialogActions>
            </Form>
        </Dialog>
    }
}

#[component]
pub(super) fn DeleteDialog(source: Source, #[prop(into)] on_close: Callback<()>) -> impl IntoView {
    let (workspace, go) = (use_workspace(), use_go());
    let dependents = use_dependents(&source);
    let Source { name, prod, .. } = source;
    let request = DeleteSource { workspace: workspace.name(), source: name.clone(), confirm: true };
    let done = format!("Deleted the data source `{name}`.");
    let delete = use_action::<DeleteSource>(move |_| {
        toast(done.clone());
        go.run(workspace.href("sources"));
    });
    view! {
        <ConfirmDialog
            title=format!("Delete {name}?")
            action="Delete data source"
            dependents
            type_name=prod.map(|_| name)
            busy=delete.pending()
            problem=delete.problem()
            on_confirm=move || delete.send(request.clone())
            on_close
        >
            "Its connections and their secrets are deleted for good. Nodes and streams that use it will fail."
        </ConfirmDialog>
    }
}
