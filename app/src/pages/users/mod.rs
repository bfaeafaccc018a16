//! The installation's people and service accounts.

mod dialogs;

use dialogs::{FlagDialog, NewUserDialog, ResetPasswordDialog, TokensDialog};
use headrace_api::user::{ListUsers, User, UserKind};
use leptos::prelude::*;

use crate::{
    client::use_load,
    shell::use_session,
    ui::{
        Badge, Button, Glyph, Icon, Loaded, Menu, MenuItem, PageHeader, RelativeTime, Tone,
        Variant, toast,
    },
};

/// The dialog that is open.
#[derive(Clone)]
enum Task {
    Create,
    ResetPassword(User),
    Tokens(User),
    Toggle(Flag, User),
}

#[derive(Clone, Copy)]
enum Flag {
    Admin,
    Disabled,
}

impl Flag {
    /// What toggling it is called for this user.
    fn toggle_label(self, user: &User) -> &'static str {
        match self {
            Self::Admin if user.admin => "Remove admin",
            Self::Admin => "Make admin",
            Self::Disabled if user.disabled => "Enable",
            Self::Disabled => "Disable",
        }
    }
}

#[component]
pub fn UsersPage() -> impl IntoView {
    let admin = use_session().user.get_untracked().admin;
    let users = use_load(|| ListUsers {});
    let task = RwSignal::new(None);
    let on_close = Callback::new(move |()| task.set(None));
    let on_done = Callback::new(move |message: String| {
        task.set(None);
        users.refetch();
        toast(message);
    });
    let dialog = move |task| match task {
        Task::Create => view! { <NewUserDialog on_done on_close /> }.into_any(),
        Task::ResetPassword(user) => {
            view! { <ResetPasswordDialog user on_done on_close /> }.into_any()
        }
        Task::Tokens(user) => view! { <TokensDialog user on_close /> }.into_any(),
        Task::Toggle(flag, user) => view! { <FlagDialog flag user on_done on_close /> }.into_any(),
    };
    view! {
        <div class="page">
            <PageHeader
                title="Users"
                description="People and service accounts. Give them roles in each workspace's settings."
            >
                <Button
                    variant=Variant::Primary
                    icon=Glyph::Plus
                    disabled=!admin
                    attr:title=(!admin).then_some("Only an admin of Headrace creates users.")
                    on:click=move |_| task.set(Some(Task::Create))
                >
                    "New user"
                </Button>
            </PageHeader>
            <Loaded of=users let:users>
                <div class="card">
                    <table class="list">
                        <thead>
                            <tr>
                                <th>"Name"</th>
                                <th class="wide-only">"Kind"</th>
                                <th>"Status"</th>
                                <th class="wide-only">"Created"</th>
                                <th>
                                    <span class="visually-hidden">"Actions"</span>
                                </th>
                            </tr>
                        </thead>
                        <tbody>
                            {users.into_iter().map(|user| row(user, task)).collect_view()}
                        </tbody>
                    </table>
                </div>
            </Loaded>
        </div>
        {move || task.get().map(dialog)}
    }
    .into_any()
}

fn row(user: User, task: RwSignal<Option<Task>>) -> impl IntoView {
    let User { name, kind, admin, disabled, sign_on, created_at } = user.clone();
    let (admin_label, disabled_label) =
        (Flag::Admin.toggle_label(&user), Flag::Disabled.toggle_label(&user));
    let user = StoredValue::new(user);
    let open = move |make: fn(User) -> Task| move |_| task.set(Some(make(user.get_value())));
    let (tone, status) = if disabled { (Tone::Neutral, "Disabled") } else { (Tone::Ok, "Active") };
    let has_password = kind == UserKind::Person && !sign_on;
    let kind_label = match kind {
        UserKind::Person if sign_on => "Person, by single sign-on",
        UserKind::Person => "Person",
        UserKind::Service => "Service account",
    };
    view! {
        <tr>
            <td>
                <UserName name=name.clone() kind>
                    {admin.then(|| view! { <Badge tone=Tone::Accent>"Admin"</Badge> })}
                </UserName>
            </td>
            <td class="muted wide-only">{kind_label}</td>
            <td>
                <Badge tone>{status}</Badge>
            </td>
            <td class="muted wide-only">
                <RelativeTime at=created_at />
            </td>
            <td class="actions">
                <Menu label=format!("Actions for {name}")>
                    <Show when=move || has_password>
                        <MenuItem icon=Glyph::Lock on:click=open(Task::ResetPassword)>
                            "Reset password"
                        </MenuItem>
                    </Show>
                    <MenuItem icon=Glyph::Key on:click=open(Task::Tokens)>
                        "API tokens"
                    </MenuItem>
                    <MenuItem
                        icon=Glyph::Shield
                        on:click=open(|user| Task::Toggle(Flag::Admin, user))
                    >
                        {admin_label}
                    </MenuItem>
                    <hr />
                    <MenuItem
                        icon=if disabled { Glyph::Succeeded } else { Glyph::Skipped }
                        danger=!disabled
                        on:click=open(|user| Task::Toggle(Flag::Disabled, user))
                    >
                        {disabled_label}
                    </MenuItem>
                </Menu>
            </td>
        </tr>
    }
}

/// An avatar and a name, and then any badges.
#[component]
pub fn UserName(name: String, kind: UserKind, children: Children) -> impl IntoView {
    let face = match kind {
        UserKind::Person => name.chars().take(1).collect::<String>().into_any(),
        UserKind::Service => view! { <Icon glyph=Glyph::Plug /> }.into_any(),
    };
    view! {
        <div class="row">
            <span class="avatar" aria-hidden="true">
                {face}
            </span>
            <span class="name">{name}</span>
            {children()}
        </div>
    }
}
