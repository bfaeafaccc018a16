//! A workspace's settings.

mod alerts;
mod engine;
mod general;
mod members;
mod roles;

pub use alerts::AlertsPage;
pub use general::GeneralPage;
use leptos::prelude::*;
use leptos_router::components::{A, Outlet};
pub use members::MembersPage;
pub use roles::RolesPage;

use crate::ui::{PageHeader, use_workspace};

#[component]
pub fn SettingsLayout() -> impl IntoView {
    let workspace = use_workspace();
    view! {
        <div class="page">
            <PageHeader
                title="Settings"
                description="These hold for development and production alike."
            />
            <nav class="tabs" aria-label="Settings">
                <A href=workspace.href("settings") exact=true>
                    "General"
                </A>
                <A href=workspace.href("settings/members")>"Members"</A>
                <A href=workspace.href("settings/roles")>"Roles"</A>
                <A href=workspace.href("settings/reach")>"Reach"</A>
                <A href=workspace.href("settings/alerts")>"Alerts"</A>
                <A href=workspace.href("settings/usage")>"Usage"</A>
                <A href=workspace.href("settings/audit")>"Audit log"</A>
            </nav>
            <Outlet />
        </div>
    }
    .into_any()
}
