//! The large parts of a page. A page of text and lists sits in `<div class="page">`; one that fills
//! the window, such as an editor, is a flex child of `<main>`.

use leptos::prelude::*;

use super::{Glyph, Icon};

/// The page's heading. Its children are the page's actions.
#[component]
pub fn PageHeader(
    #[prop(into)] title: Signal<String>,
    #[prop(optional, into)] description: MaybeProp<String>,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    view! {
        <header class="page-header">
            <div>
                <h1>{title}</h1>
                {move || description.get().map(|text| view! { <p>{text}</p> })}
            </div>
            {children.map(|actions| view! { <div class="row">{actions()}</div> })}
        </header>
    }
}

/// A titled panel. Put a `<table class="list">` straight inside, and the rest in a `.card-body`.
#[component]
pub fn Card(
    #[prop(into)] title: Signal<String>,
    #[prop(optional, into)] description: MaybeProp<String>,
    #[prop(optional, into)] actions: Option<ViewFn>,
    children: Children,
) -> impl IntoView {
    view! {
        <section class="card" aria-label=title>
            <header>
                <div>
                    <h2>{title}</h2>
                    {move || description.get().map(|text| view! { <p>{text}</p> })}
                </div>
                {actions.map(|actions| view! { <div class="row">{actions.run()}</div> })}
            </header>
            {children()}
        </section>
    }
}

/// What stands in for a list with nothing in it: one sentence, and an action as its child.
#[component]
pub fn Empty(
    icon: Glyph,
    #[prop(into)] title: Signal<String>,
    #[prop(optional, into)] description: MaybeProp<String>,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    view! {
        <div class="empty">
            <span class="tile">
                <Icon glyph=icon />
            </span>
            <p class="empty-title">{title}</p>
            {move || description.get().map(|text| view! { <p>{text}</p> })}
            {children.map(|action| view! { <div class="row">{action()}</div> })}
        </div>
    }
}
