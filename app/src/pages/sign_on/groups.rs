//! Which group gives which role.

use headrace_api::{
    Problem,
    access::Role,
    role::ListRoles,
    sign_on::{GroupMapping, MapGroup, SignOn, UnmapGroup},
};
use leptos::prelude::*;

use crate::{
    client::{use_action, use_load_if},
    shell::use_session,
    ui::{
        Badge, Button, Card, ConfirmDialog, Dialog, DialogActions, Empty, Field, Form, Glyph,
        IconButton, Select, TextInput, Variant, toast,
    },
};

const INSTALLATION: &str = "The whole installation";

/// The dialog that is open.
#[derive(Clone)]
enum Task {
    Add,
    Remove(GroupMapping),
}

#[component]
pub fn Groups(sign_on: Signal<SignOn>, on_change: Callback<()>) -> impl IntoView {
    let task = RwSignal::new(None);
    let on_close = Callback::new(move |()| task.set(None));
    let on_done = Callback::new(move |message: String| {
        task.set(None);
        on_change.run(());
        toast(message);
    });
    let dialog = move |task| match task {
        Task::Add => view! { <AddDialog on_done on_close /> }.into_any(),
        Task::Remove(mapping) => view! { <RemoveDialog mapping on_done on_close /> }.into_any(),
    };
    let actions = move || {
        view! {
            <Button icon=Glyph::Plus on:click=move |_| task.set(Some(Task::Add))>
                "Map a group"
            </Button>
        }
    };
    let none = || {
        view! {
            <Empty
                icon=Glyph::Users
                title="No group is mapped"
                description="Map one to let its members in."
            />
        }
    };
    view! {
        <Card
            title="Groups"
            description="Roles follow the groups at each sign-in. Roles given by hand stay."
            actions
        >
            <Show when=move || !sign_on.read().mappings.is_empty() fallback=none>
                <table class="list group-mappings">
                    <thead>
                        <tr>
                            <th>"Group"</th>
                            <th>"Workspace"</th>
                            <th>"Role"</th>
                            <th>
                                <span class="visually-hidden">"Actions"</span>
                            </th>
                        </tr>
                    </thead>
                    <tbody>
                        <For each=move || sign_on.get().mappings key=|it| it.id let:mapping>
                            {row(mapping, task)}
                        </For>
                    </tbody>
                </table>
            </Show>
        </Card>
        {move || task.get().map(dialog)}
    }
    .into_any()
}

fn row(mapping: GroupMapping, task: RwSignal<Option<Task>>) -> AnyView {
    let label = format!("Unmap {} from {}", mapping.group, mapping.gives());
    let GroupMapping { group, workspace, role, .. } = mapping.clone();
    view! {
        <tr>
            <td>{group}</td>
            <td>{workspace.unwrap_or_else(|| INSTALLATION.into())}</td>
            <td>
                <Badge>{role.to_string()}</Badge>
            </td>
            <td class="actions">
                <IconButton
                    icon=Glyph::Trash
                    label
                    small=true
                    on:click=move |_| task.set(Some(Task::Remove(mapping.clone())))
                />
            </td>
        </tr>
    }
    .into_any()
}

/// Where a role is given.
#[derive(Clone, PartialEq)]
enum Place {
    Undecided,
    Workspace(String),
    Installation,
}

#[component]
fn AddDialog(on_done: Callback<String>, on_close: Callback<()>) -> impl IntoView {
    let (group, place) = (RwSignal::new(String::new()), RwSignal::new(Place::Undecided));
    let role = RwSignal::new(Role::Viewer);
    let workspaces = use_session().workspaces;
    let places = Signal::derive(move || {
        let names = workspaces.get().into_iter().flatten().map(|workspace| workspace.name);
        let places = names.map(|name| (Place::Workspace(name.clone()), name));
        places.chain([(Place::Installation, INSTALLATION.into())]).collect::<Vec<_>>()
    });
    let workspace = move || match place.get() {
        Place::Workspace(name) => Some(name),
        Place::Undecided | Place::Installation => None,
    };
    let defined = use_load_if(move || workspace().map(|workspace| ListRoles { workspace }));
    let roles = Signal::derive(move || {
        let roles = defined.with(|roles| roles.iter().map(|it| it.role).collect::<Vec<_>>());
        let roles = roles.unwrap_or_else(|| Role::ALL.to_vec());
        roles.into_iter().map(|role| (role, role.to_string())).collect::<Vec<_>>()
    });
    let add = use_action::<MapGroup>(move |mapping| {
        on_done.run(format!("Members of `{}` become {}.", mapping.group, mapping.gives()));
    });
    let submit = move || {
        let request = |role| MapGroup { group: group.get(), workspace: workspace(), role };
        add.try_send(match place.get() {
            Place::Undecided => Err(Problem::invalid("Choose a workspace.").field("workspace")),
            Place::Workspace(_) => Ok(request(role.get())),
            Place::Installation => Ok(request(Role::Admin)),
        });
    };
    let as_admins = || view! { <p>"Its members will manage users and every workspace."</p> };
    view! {
        <Dialog title="Map a group" on_close>
            <Form on_submit=submit problem=add.problem()>
                <Field label="Group" name="group" help="Exactly as the provider's claim spells it.">
                    <TextInput value=group />
                </Field>
                <Field label="Workspace" name="workspace">
                    <Select value=place options=places />
                </Field>
                <Show when=move || place.get() != Place::Installation fallback=as_admins>
                    <Field label="Role" name="role">
                        <Select value=role options=roles />
                    </Field>
                </Show>
                <DialogActions>
                    <Button variant=Variant::Primary submit=true busy=add.pending()>
                        "Map group"
                    </Button>
                </DialogActions>
            </Form>
        </Dialog>
    }
    .into_any()
}

#[component]
fn RemoveDialog(
    mapping: GroupMapping,
    on_done: Callback<String>,
    on_close: Callback<()>,
) -> impl IntoView {
    let (id, done) = (mapping.id, format!("Unmapped `{}`.", mapping.group));
    let title = format!("Unmap {}?", mapping.group);
    let effect = format!(
        "Its members stop being {} at once, unless another group or an admin has made them so.",
        mapping.gives()
    );
    let remove = use_action::<UnmapGroup>(move |_| on_done.run(done.clone()));
    view! {
        <ConfirmDialog
            title
            action="Unmap group"
            busy=remove.pending()
            problem=remove.problem()
            on_confirm=move || remove.send(UnmapGroup { id })
            on_close
        >
            {effect}
        </ConfirmDialog>
    }
    .into_any()
}
