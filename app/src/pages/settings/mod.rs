use leptos::prelude::*;

#[component]
pub fn GeneralPage() -> impl IntoView {}

#[component]
pub fn MembersPage() -> impl IntoView {}

#[component]
pub fn SettingsLayout() -> impl IntoView {}
