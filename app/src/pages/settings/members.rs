//! Who is in a workspace, and in which roles.

use std::collections::BTreeSet;

use headrace_api::{
    access::{Permission::Manage, Role},
    endpoint::path_segment,
    role::{ListRoles, RoleDefinition},
    user::{ListUsers, User},
    words::joined,
    workspace::{AddMember, ListMembers, Membership, RemoveMember, SetMember},
};
use leptos::prelude::*;

use crate::{
    client::{use_action, use_load, use_load_if},
    pages::users::UserName,
    shell::use_session,
    ui::{
        Badge, Bound, Button, Card, Checkbox, ConfirmDialog, Dialog, DialogActions, Field, Form,
        Glyph, IconButton, LinkButton, Loaded, Notice, TextInput, Tone, Variant, toast,
        use_workspace,
    },
};

/// The dialog that is open.
#[derive(Clone)]
enum Task {
    Add,
    Edit(Membership),
    Remove(Membership),
}

#[component]
pub fn MembersPage() -> impl IntoView {
    let (workspace, workspaces) = (use_workspace(), use_session().workspaces);
    let members = use_load(move || ListMembers { workspace: workspace.name() });
    let task = RwSignal::new(None);
    let on_close = Callback::new(move |()| task.set(None));
    let on_done = Callback::new(move |message: String| {
        task.set(None);
        members.refetch();
        // The change may be to the user's own roles.
        workspaces.refetch();
        toast(message);
    });
    let dialog = move |task| match task {
        Task::Add => view! { <AddDialog on_done on_close /> }.into_any(),
        Task::Edit(member) => view! { <RolesDialog member on_done on_close /> }.into_any(),
        Task::Remove(member) => view! { <RemoveDialog member on_done on_close /> }.into_any(),
    };
    let actions = move || {
        view! {
            <Button
                variant=Variant::Primary
                icon=Glyph::Plus
                needs=Manage
                on:click=move |_| task.set(Some(Task::Add))
            >
                "Add member"
            </Button>
        }
    };
    view! {
        <Card title="Members" description="A member may do what any of their roles allows." actions>
            <Loaded of=members let:members>
                <table class="list">
                    <thead>
                        <tr>
                            <th>"User"</th>
                            <th>"Roles"</th>
                            <th>
                                <span class="visually-hidden">"Actions"</span>
                            </th>
                        </tr>
                    </thead>
                    <tbody>
                        {members.into_iter().map(|member| row(member, task)).collect_view()}
                    </tbody>
                </table>
            </Loaded>
        </Card>
        {move || task.get().map(dialog)}
    }
    .into_any()
}

fn row(member: Membership, task: RwSignal<Option<Task>>) -> impl IntoView {
    let Membership { user, kind, disabled, roles, by_group } = member.clone();
    let (edit, remove) = (Task::Edit(member.clone()), Task::Remove(member));
    let badge = |role: Role| {
        let (text, title) = match by_group.contains(&role) {
            true => (format!("{role} · by group"), "A group gives it anew at each sign-in"),
            false => (role.to_string(), role.description()),
        };
        view! { <Badge attr:title=title>{text}</Badge> }
    };
    let badges = roles.into_iter().map(badge).collect_view();
    let href = use_workspace().href(&format!("settings/reach?user={}", path_segment(&user)));
    view! {
        <tr>
            <td>
                <UserName name=user.clone() kind>
                    {disabled.then(|| view! { <Badge>"Disabled"</Badge> })}
                </UserName>
            </td>
            <td>
                <div class="roles">{badges}</div>
            </td>
            <td class="actions">
                <span class="wide-only">
                    <LinkButton href variant=Variant::Ghost small=true needs=Manage>
                        "Reach"
                    </LinkButton>
                </span>
                <IconButton
                    icon=Glyph::Edit
                    label=format!("Change the roles of {user}")
                    small=true
                    needs=Manage
                    on:click=move |_| task.set(Some(edit.clone()))
                />
                <IconButton
                    icon=Glyph::Trash
                    label=format!("Remove {user}")
                    small=true
                    needs=Manage
                    on:click=move |_| task.set(Some(remove.clone()))
                />
            </td>
        </tr>
    }
}

#[component]
fn RoleChoices(roles: RwSignal<BTreeSet<Role>>) -> impl IntoView {
    let workspace = use_workspace();
    let defined = use_load(move || ListRoles { workspace: workspace.name() });
    let choice = move |role: Role, help: String| {
        view! { <Checkbox checked=Bound::member(roles, role) label=role.to_string() help /> }
    };
    let own = move |all: Vec<RoleDefinition>| {
        let own = all.into_iter().filter(|it| it.role.is_own());
        own.map(|it| choice(it.role, it.description)).collect_view()
    };
    view! {
        <fieldset class="role-choices">
            <legend>"Roles"</legend>
            {Role::ALL.iter().map(|&it| choice(it, it.description().into())).collect_view()}
            <Loaded of=defined children=own />
        </fieldset>
    }
}

#[component]
fn AddDialog(on_done: Callback<String>, on_close: Callback<()>) -> impl IntoView {
    let (workspace, me) = (use_workspace(), use_session().user);
    let known = use_load_if(move || me.read().admin.then_some(ListUsers {}));
    let (user, roles) = (RwSignal::new(String::new()), RwSignal::new(BTreeSet::new()));
    let add =
        use_action::<AddMember>(move |member| on_done.run(format!("Added `{}`.", member.user)));
    let submit = move || {
        add.send(AddMember {
            workspace: workspace.name(),
            user: user.get().trim().into(),
            roles: roles.get().into_iter().collect(),
        });
    };
    let option = |user: User| view! { <option value=user.name></option> };
    view! {
        <Dialog title="Add member" on_close>
            <Form on_submit=submit problem=add.problem()>
                <Field
                    label="User name"
                    name="user"
                    help="An admin of Headrace creates users, under Users."
                >
                    <TextInput value=user attr:list="known-users" />
                    <datalist id="known-users">
                        {move || known.get().into_iter().flatten().map(option).collect_view()}
                    </datalist>
                </Field>
                <RoleChoices roles />
                <DialogActions>
                    <Button variant=Variant::Primary submit=true busy=add.pending()>
                        "Add member"
                    </Button>
                </DialogActions>
            </Form>
        </Dialog>
    }
}

/// Warns that taking these roles away doesn't last.
fn group_note(member: &Membership) -> Option<AnyView> {
    (!member.by_group.is_empty()).then(|| {
        let text = format!(
            "A group gives {} again at the next sign-in. To end that, take them out of the group, \
             or unmap it.",
            joined(member.by_group.clone(), "and")
        );
        view! { <Notice tone=Tone::Warn glyph=Glyph::Info text /> }.into_any()
    })
}

#[component]
fn RolesDialog(
    member: Membership,
    on_done: Callback<String>,
    on_close: Callback<()>,
) -> impl IntoView {
    let workspace = use_workspace();
    let (title, note) = (format!("Roles of {}", member.user), group_note(&member));
    let roles = RwSignal::new(BTreeSet::from_iter(member.roles));
    let set = use_action::<SetMember>(move |member| {
        on_done.run(format!("Changed the roles of `{}`.", member.user));
    });
    let submit = move || {
        set.send(SetMember {
            workspace: workspace.name(),
            user: member.user.clone(),
            roles: roles.get().into_iter().collect(),
        });
    };
    view! {
        <Dialog title on_close>
            <Form on_submit=submit problem=set.problem()>
                <RoleChoices roles />
                {note}
                <DialogActions>
                    <Button variant=Variant::Primary submit=true busy=set.pending()>
                        "Save roles"
                    </Button>
                </DialogActions>
            </Form>
        </Dialog>
    }
}

#[component]
fn RemoveDialog(
    member: Membership,
    on_done: Callback<String>,
    on_close: Callback<()>,
) -> impl IntoView {
    let (note, user) = (group_note(&member), member.user);
    let (title, done) = (format!("Remove {user}?"), format!("Removed `{user}`."));
    let request = RemoveMember { workspace: use_workspace().name(), user };
    let remove = use_action::<RemoveMember>(move |_| on_done.run(done.clone()));
    view! {
        <ConfirmDialog
            title
            action="Remove member"
            busy=remove.pending()
            problem=remove.problem()
            on_confirm=move || remove.send(request.clone())
            on_close
        >
            <div class="stack">
                <p>
                    "They lose their roles and grants in this workspace at once. Their work stays."
                </p>
                {note}
            </div>
        </ConfirmDialog>
    }
}
