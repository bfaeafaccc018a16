//! The frame of pages that need no user.

use leptos::prelude::*;

use crate::ui::WindowTitle;

/// Water running down a channel.
#[component]
pub fn Logo() -> impl IntoView {
    view! {
        <svg class="logo" viewBox="0 0 32 32" aria-hidden="true">
            <rect width="32" height="32" rx="8" />
            <path d="M7 10h5c5 0 5 6 10 6h3M7 16h3c5 0 5 6 10 6h5M19 10h6" />
        </svg>
    }
}

#[component]
pub fn Doorway(
    title: &'static str,
    description: &'static str,
    children: Children,
) -> impl IntoView {
    view! {
        <WindowTitle text=format!("{title} · Headrace") />
        <main class="doorway">
            <div class="doorway-card">
                <header>
                    <Logo />
                    <h1>{title}</h1>
                    <p>{description}</p>
                </header>
                {children()}
            </div>
        </main>
    }
}
