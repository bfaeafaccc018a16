use leptos::prelude::*;

#[component]
pub fn InstallationAuditPage() -> impl IntoView {}

#[component]
pub fn WorkspaceAuditPage() -> impl IntoView {}
