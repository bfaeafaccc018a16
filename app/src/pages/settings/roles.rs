//! The built-in roles, and those that the workspace's admins make of permissions.

use std::collections::BTreeSet;

use headrace_api::{
    Problem,
    access::{
        Permission::{self, Manage},
        Role,
    },
    role::{DeleteRole, ListRoles, RoleDefinition, SaveRole},
};
use leptos::prelude::*;

use crate::{
    client::{use_action, use_load},
    pages::access::{Entry, entries},
    ui::{
        Badge, Bound, Button, Card, Checkbox, ConfirmDialog, Dialog, DialogActions, Field, Form,
        Glyph, IconButton, Loaded, TextInput, Tone, Variant, toast, use_workspace,
    },
};

/// The dialog that is open.
#[derive(Clone)]
enum Task {
    /// Creates a role if it has none.
    Edit(Option<RoleDefinition>),
    Delete(Role),
}

#[component]
pub fn RolesPage() -> impl IntoView {
    let workspace = use_workspace();
    let roles = use_load(move || ListRoles { workspace: workspace.name() });
    let task = RwSignal::new(None);
    let on_close = Callback::new(move |()| task.set(None));
    let on_done = Callback::new(move |message: String| {
        task.set(None);
        roles.refetch();
        toast(message);
    });
    let dialog = move |task| match task {
        Task::Edit(before) => {
            let taken = roles.get_untracked().into_iter().flatten().map(|it| it.role).collect();
            view! { <RoleDialog before taken on_done on_close /> }.into_any()
        }
        Task::Delete(role) => view! { <DeleteDialog role on_done on_close /> }.into_any(),
    };
    let actions = move || {
        view! {
            <Button
                variant=Variant::Primary
                icon=Glyph::Plus
                needs=Manage
                on:click=move |_| task.set(Some(Task::Edit(None)))
            >
                "New role"
            </Button>
        }
    };
    let list = move |all| entries(all, "", move |role| entry(role, task));
    view! {
        <Card
            title="Roles"
            description="A role is a set of permissions. Give it under Members."
            actions
        >
            <Loaded of=roles children=list />
        </Card>
        {move || task.get().map(dialog)}
    }
    .into_any()
}

fn entry(definition: RoleDefinition, task: RwSignal<Option<Task>>) -> AnyView {
    let RoleDefinition { role, description, permissions, members } = definition.clone();
    let actions = move || {
        let edit = Task::Edit(Some(definition.clone()));
        if !role.is_own() {
            return view! { <span class="muted">"Built in"</span> }.into_any();
        }
        view! {
            <IconButton
                icon=Glyph::Edit
                label=format!("Change {role}")
                small=true
                needs=Manage
                on:click=move |_| task.set(Some(edit.clone()))
            />
            <IconButton
                icon=Glyph::Trash
                label=format!("Delete {role}")
                small=true
                needs=Manage
                on:click=move |_| task.set(Some(Task::Delete(role)))
            />
        }
        .into_any()
    };
    let tone = if role.is_own() { Tone::Accent } else { Tone::Neutral };
    let badge = move |it: Permission| {
        view! {
            <Badge tone attr:title=it.description()>
                {it.as_str()}
            </Badge>
        }
    };
    let members = match members.is_empty() {
        true => "Nobody has it".into(),
        false => format!("Held by {}", members.join(", ")),
    };
    view! {
        <Entry label=role.to_string() glyph=Glyph::Users actions>
            <div class="row wrap">
                <strong class="sentence">{role.to_string()}</strong>
                <span class="muted">{description}</span>
            </div>
            <div class="permissions">{permissions.into_iter().map(badge).collect_view()}</div>
            <p class="caption">{members}</p>
        </Entry>
    }
    .into_any()
}

#[component]
fn RoleDialog(
    before: Option<RoleDefinition>,
    /// The roles that there are.
    taken: Vec<Role>,
    on_done: Callback<String>,
    on_close: Callback<()>,
) -> impl IntoView {
    let (workspace, edited) = (use_workspace(), before.as_ref().map(|it| it.role));
    let title = edited.map_or("New role".into(), |role| format!("Change {role}"));
    let (description, permissions) =
        before.map(|it| (it.description, it.permissions)).unwrap_or_default();
    let name = RwSignal::new(edited.map(String::from).unwrap_or_default());
    let (description, chosen) =
        (RwSignal::new(description), RwSignal::new(BTreeSet::from_iter(permissions)));
    let save = use_action::<SaveRole>(move |saved: RoleDefinition| {
        on_done.run(format!("Saved the role `{}`.", saved.role));
    });
    let request = move || {
        let role: Role = name.read().trim().parse().map_err(|it: Problem| it.field("role"))?;
        // Saving would replace that role's permissions for all who have it.
        if edited.is_none() && taken.contains(&role) {
            let problem = Problem::conflict(format!("There is a role `{role}` already."));
            return Err(problem.fix("Choose another name.").field("role"));
        }
        let permissions = chosen.get().into_iter().chain([Permission::View]);
        Ok(SaveRole {
            workspace: workspace.name(),
            role: role.into(),
            description: description.get(),
            permissions: BTreeSet::from_iter(permissions).into_iter().collect(),
        })
    };
    let offered = Permission::ALL.iter().filter(|it| it.fits_own_role());
    view! {
        <Dialog title wide=true on_close>
            <Form on_submit=move || save.try_send(request()) problem=save.problem()>
                <Field label="Name" name="role">
                    <TextInput value=name mono=true disabled=edited.is_some() />
                </Field>
                <Field label="Description" name="description">
                    <TextInput value=description placeholder="Optional" />
                </Field>
                <fieldset class="role-choices permission-choices">
                    <legend>"Permissions"</legend>
                    {offered.map(|&it| permission_choice(it, chosen)).collect_view()}
                </fieldset>
                <DialogActions>
                    <Button variant=Variant::Primary submit=true busy=save.pending()>
                        "Save role"
                    </Button>
                </DialogActions>
            </Form>
        </Dialog>
    }
    .into_any()
}

/// One that every role has, or that another implies, stays ticked.
fn permission_choice(permission: Permission, chosen: RwSignal<BTreeSet<Permission>>) -> AnyView {
    let is_implied = Memo::new(move |_| {
        permission == Permission::View
            || chosen.read().iter().any(|other| other.implied().contains(&permission))
    });
    let own = Bound::member(chosen, permission);
    let checked = Bound::new(move || is_implied.get() || own.get(), move |on| own.set(on));
    let (label, help) = (permission.as_str(), permission.description());
    view! { <Checkbox checked label help disabled=is_implied /> }.into_any()
}

#[component]
fn DeleteDialog(role: Role, on_done: Callback<String>, on_close: Callback<()>) -> impl IntoView {
    let request = DeleteRole { workspace: use_workspace().name(), role: role.into() };
    let delete = use_action::<DeleteRole>(move |_| on_done.run(format!("Deleted `{role}`.")));
    view! {
        <ConfirmDialog
            title=format!("Delete the role {role}?")
            action="Delete role"
            busy=delete.pending()
            problem=delete.problem()
            on_confirm=move || delete.send(request.clone())
            on_close
        >
            "The grants to this role end with it."
        </ConfirmDialog>
    }
    .into_any()
}
