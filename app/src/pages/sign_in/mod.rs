use leptos::prelude::*;

#[component]
pub fn SetUpPage() -> impl IntoView {}

#[component]
pub fn SignInPage() -> impl IntoView {}
