//! The signed-in user.

use headrace_api::{
    account::GetMe,
    user::User,
    workspace::{ListWorkspaces, Workspace},
};
use leptos::prelude::*;
use leptos_router::components::Outlet;

use crate::{
    client::{Loader, use_load},
    ui::Live,
};

#[derive(Clone, Copy)]
pub struct Session {
    pub user: Signal<User>,
    /// Refetch these after any change to a workspace or to the user's roles in one.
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
    let pages = move |user| {
        provide_context(Session { user, workspaces });
        view! { <Outlet /> }
    };
    view! { <Live of=me children=pages /> }.into_any()
}
