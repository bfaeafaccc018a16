//! The signed-in user.

use headrace_api::{
    account::GetMe,
    user::User,
    workspace::{ListWorkspaces, Workspace},
};
use leptos::prelude::*;
use leptos_router::{components::Outlet, hooks::use_location};

use crate::{
    client::{Loader, use_load},
    ui::Live,
};

#[derive(Clone, Copy)]
pub struct Session {
    pub user: Signal<User>,
    /// Refetched on each change of page.
    pub workspaces: Loader<Vec<Workspace>>,
}

pub fn use_session() -> Session {
    expect_context()
}

/// The parent of every page that needs a user.
#[component]
pub fn SignedIn() -> impl IntoView {
    let me = use_load(|| GetMe {});
    let workspaces = use_load(|| ListWorkspaces {});
    // Roles and the business date change while a tab stays open.
    let path = use_location().pathname;
    Effect::watch(move || path.get(), move |_, _, _| workspaces.refetch(), false);
    let pages = move |user| {
        provide_context(Session { user, workspaces });
        view! { <Outlet /> }
    };
    view! { <Live of=me children=pages /> }.into_any()
}
