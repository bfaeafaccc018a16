//! Which page each URL shows.

use leptos::prelude::*;
use leptos_meta::provide_meta_context;
use leptos_router::{
    any_nested_route::IntoAnyNestedRoute,
    components::{ParentRoute, Route, Router, Routes},
    path,
};

use crate::{
    client::Preload,
    pages::{
        access::{AccessLayout, GrantsPage, MasksPage, ReachPage, RequestsPage},
        account::AccountPage,
        audit::{InstallationAuditPage, WorkspaceAuditPage},
        catalog::{CatalogPage, NewTablePage, TablePage},
        deployments::{DeploymentPage, DeploymentsPage},
        files::{FilePage, FilesPage},
        groups::GroupsPage,
        not_found::NotFoundPage,
        outbound::OutboundPage,
        overview::OverviewPage,
        query::QueryPage,
        runs::{BackfillPage, BackfillsPage, GridPage, InstancePage, RunPage, RunsPage},
        settings::{AlertsPage, GeneralPage, MembersPage, RolesPage, SettingsLayout},
        sign_in::{SetUpPage, SignInPage},
        sign_on::SignOnPage,
        sources::{NewSourcePage, SourcePage, SourcesPage},
        streams::{EditStreamPage, NewStreamPage, StreamPage, StreamsPage},
        studio::StudioPage,
        sync::NewSyncPage,
        usage::{InstallationUsagePage, WorkspaceUsagePage},
        users::UsersPage,
        workspaces::WorkspacesPage,
    },
    shell::{HomeLayout, SignedIn, WorkspaceLayout, provide_preferences},
    ui::{Toasts, provide_clock},
};

#[component]
pub fn App(preload: Preload) -> impl IntoView {
    provide_meta_context();
    provide_clock(preload.read(|page| page.rendered_at));
    provide_preferences(preload.read(|page| page.preferences));
    provide_context(preload);
    view! {
        <Router>
            <Routes fallback=NotFoundPage>
                <Route path=path!("login") view=SignInPage />
                <Route path=path!("setup") view=SetUpPage />
                <ParentRoute path=path!("") view=SignedIn>
                    <WorkspaceRoutes />
                    <HomeRoutes />
                </ParentRoute>
            </Routes>
        </Router>
        <Toasts />
    }
}

#[component(transparent)]
fn HomeRoutes() -> impl leptos_router::MatchNestedRoutes + Clone {
    view! {
        <ParentRoute path=path!("") view=HomeLayout>
            <Route path=path!("") view=WorkspacesPage />
            <Route path=path!("account") view=AccountPage />
            <Route path=path!("admin/users") view=UsersPage />
            <Route path=path!("admin/groups") view=GroupsPage />
            <Route path=path!("admin/sign-on") view=SignOnPage />
            <Route path=path!("admin/outbound") view=OutboundPage />
            <Route path=path!("admin/usage") view=InstallationUsagePage />
            <Route path=path!("admin/audit") view=InstallationAuditPage />
        </ParentRoute>
    }
    .into_inner()
    .into_any_nested_route()
}

#[component(transparent)]
fn AccessRoutes() -> impl leptos_router::MatchNestedRoutes + Clone {
    view! {
        <ParentRoute path=path!("access") view=AccessLayout>
            <Route path=path!("") view=RequestsPage />
            <Route path=path!("grants") view=GrantsPage />
            <Route path=path!("masks") view=MasksPage />
        </ParentRoute>
    }
    .into_inner()
    .into_any_nested_route()
}

#[component(transparent)]
fn WorkspaceRoutes() -> impl leptos_router::MatchNestedRoutes + Clone {
    view! {
        <ParentRoute path=path!("w/:workspace/:env") view=WorkspaceLayout>
            <Route path=path!("") view=OverviewPage />
            <Route path=path!("studio") view=StudioPage />
            <Route path=path!("studio/:workflow") view=StudioPage />
            <Route path=path!("streams") view=StreamsPage />
            <Route path=path!("streams/:stream") view=StreamPage />
            <Route path=path!("streams/:stream/edit") view=EditStreamPage />
            <Route path=path!("new-stream") view=NewStreamPage />
            <Route path=path!("new-sync") view=NewSyncPage />
            <Route path=path!("runs") view=RunsPage />
            <Route path=path!("runs/:run") view=RunPage />
            <Route path=path!("instances/:instance") view=InstancePage />
            <Route path=path!("grid") view=GridPage />
            <Route path=path!("grid/:workflow") view=GridPage />
            <Route path=path!("backfills") view=BackfillsPage />
            <Route path=path!("backfills/:backfill") view=BackfillPage />
            <Route path=path!("query") view=QueryPage />
            <Route path=path!("catalog") view=CatalogPage />
            <Route path=path!("catalog/:table") view=TablePage />
            <Route path=path!("new-table") view=NewTablePage />
            <Route path=path!("sources") view=SourcesPage />
            <Route path=path!("sources/:source") view=SourcePage />
            <Route path=path!("new-source") view=NewSourcePage />
            <Route path=path!("files") view=FilesPage />
            <Route path=path!("files/:file") view=FilePage />
            <Route path=path!("deployments") view=DeploymentsPage />
            <Route path=path!("deployments/:deployment") view=DeploymentPage />
            <AccessRoutes />
            <ParentRoute path=path!("settings") view=SettingsLayout>
                <Route path=path!("") view=GeneralPage />
                <Route path=path!("members") view=MembersPage />
                <Route path=path!("roles") view=RolesPage />
                <Route path=path!("reach") view=ReachPage />
                <Route path=path!("alerts") view=AlertsPage />
                <Route path=path!("usage") view=WorkspaceUsagePage />
                <Route path=path!("audit") view=WorkspaceAuditPage />
            </ParentRoute>
        </ParentRoute>
    }
    .into_inner()
    .into_any_nested_route()
}
