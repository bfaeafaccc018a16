//! What an admin does to a group. `on_done` takes the sentence that confirms it.

use headrace_api::{
    group::{
        CreateGroup, CreateGroupToken, DEFAULT_GROUP, DeleteGroup, Group, ListGroupTokens,
        RevokeGroupToken, UpdateGroup,
    },
    workspace::{ListWorkspaces, Workspace},
};
use leptos::prelude::*;

use crate::{
    client::{use_action, use_load},
    pages::account::Tokens,
    ui::{
        Bound, Button, Checkbox, ConfirmDialog, CopyButton, Dialog, DialogActions, Field, Form,
        Loaded, TextInput, Variant,
    },
};

/// Creates a group, or edits the one given.
#[component]
pub(super) fn DefinitionDialog(
    group: Option<Group>,
    on_done: Callback<String>,
    on_close: Callback<()>,
) -> impl IntoView {
    let is_new = group.is_none();
    let (name, description, workspaces) = match group {
        Some(Group { summary, workspaces, .. }) => (summary.name, summary.description, workspaces),
        None => (String::new(), String::new(), Some(Vec::new())),
    };
    let title = if is_new { "New resource group".into() } else { format!("Edit {name}") };
    let is_default = name == DEFAULT_GROUP;
    let (name, description) = (RwSignal::new(name), RwSignal::new(description));
    let for_all = RwSignal::new(workspaces.is_none());
    let ticked = RwSignal::new(workspaces.unwrap_or_default());
    let saved = move |group: Group| on_done.run(format!("Saved `{}`.", group.summary.name));
    let (create, update) = (use_action::<CreateGroup>(saved), use_action::<UpdateGroup>(saved));
    let submit = move || {
        let (name, description) = (name.get(), description.get());
        let workspaces = (!for_all.get()).then(|| ticked.get());
        match is_new {
            true => create.send(CreateGroup { name, description, workspaces }),
            false => update.send(UpdateGroup { group: name, description, workspaces }),
        }
    };
    let (problem, busy) = match is_new {
        true => (create.problem(), create.pending()),
        false => (update.problem(), update.pending()),
    };
    view! {
        <Dialog title on_close>
            <Form on_submit=submit problem>
                <Field label="Name" name="name" help="Letters, digits, `_` and `-`.">
                    <TextInput value=name mono=true disabled=!is_new />
                </Field>
                <Field label="Description" name="description">
                    <TextInput value=description placeholder="Where its workers are" />
                </Field>
                <Checkbox
                    checked=for_all
                    label="Open to all workspaces"
                    help="A workspace's jobs reach whatever the group's workers can."
                    disabled=is_default
                />
                <Show when=move || !for_all.get()>
                    <WorkspaceTicks ticked />
                </Show>
                <DialogActions>
                    <Button variant=Variant::Primary submit=true busy>
                        {if is_new { "Create group" } else { "Save" }}
                    </Button>
                </DialogActions>
            </Form>
        </Dialog>
    }
    .into_any()
}

#[component]
fn WorkspaceTicks(ticked: RwSignal<Vec<String>>) -> impl IntoView {
    let all = use_load(|| ListWorkspaces {});
    let tick = move |Workspace { name, .. }| {
        let own = StoredValue::new(name.clone());
        let checked = Bound::new(
            move || ticked.read().contains(&own.read_value()),
            move |on: bool| {
                let mut ticked = ticked.write();
                ticked.retain(|name| *name != *own.read_value());
                ticked.extend(on.then(|| own.get_value()));
            },
        );
        view! { <Checkbox checked label=name /> }
    };
    view! {
        <fieldset class="group-ticks">
            <legend>"Workspaces that may use it"</legend>
            <Loaded of=all let:all>
                {all.into_iter().map(tick).collect_view()}
            </Loaded>
        </fieldset>
    }
    .into_any()
}

#[component]
pub(super) fn JoinDialog(group: String, on_close: Callback<()>) -> impl IntoView {
    let title = format!("Add workers to {group}");
    // A dialog opens only in the browser.
    let server = window().location().origin().unwrap_or_default();
    let command =
        format!("headrace worker --server {server} \\\n  --group {group} --token-file token.txt");
    let group = StoredValue::new(group);
    let list = use_load(move || ListGroupTokens { group: group.get_value() });
    let create = Callback::new(move |name| CreateGroupToken { group: group.get_value(), name });
    let revoke = Callback::new(move |token| RevokeGroupToken { group: group.get_value(), token });
    view! {
        <Dialog title on_close>
            <div class="stack">
                <p class="prose">
                    "Save a token in a file on each worker's machine, and start it there. "
                    "Revoking a token dismisses its workers."
                </p>
                <div class="group-command">
                    <code>{command.clone()}</code>
                    <CopyButton text=command label="Copy command" />
                </div>
                <Tokens list create=Some(create) revoke />
            </div>
        </Dialog>
    }
    .into_any()
}

#[component]
pub(super) fn DeleteDialog(
    group: String,
    on_done: Callback<String>,
    on_close: Callback<()>,
) -> impl IntoView {
    let (title, done) = (format!("Delete {group}?"), format!("Deleted `{group}`."));
    let delete = use_action::<DeleteGroup>(move |_| on_done.run(done.clone()));
    view! {
        <ConfirmDialog
            title
            action="Delete group"
            busy=delete.pending()
            problem=delete.problem()
            on_confirm=move || {
                delete
                    .send(DeleteGroup {
                        group: group.clone(),
                    })
            }
            on_close
        >
            "Its tokens end, and its workers are dismissed."
        </ConfirmDialog>
    }
    .into_any()
}
