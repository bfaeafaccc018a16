use leptos::prelude::*;

#[component]
pub fn WorkspacesPage() -> impl IntoView {}
