use leptos::prelude::*;

#[component]
pub fn NewSourcePage() -> impl IntoView {}

#[component]
pub fn SourcePage() -> impl IntoView {}

#[component]
pub fn SourcesPage() -> impl IntoView {}
