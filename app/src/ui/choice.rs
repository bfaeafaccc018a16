//! One choice out of a few, all in view.

use leptos::{ev::KeyboardEvent, prelude::*};
use wasm_bindgen::JsCast;
use web_sys::HtmlElement;

use super::Bound;

/// Switches between values, such as a file's type.
#[component]
pub fn Segmented<T: Clone + PartialEq + Send + Sync + 'static>(
    /// The group's accessible name.
    label: &'static str,
    #[prop(into)] value: Bound<T>,
    #[prop(into)] options: Signal<Vec<(T, String)>>,
    #[prop(optional, into)] disabled: Signal<bool>,
) -> impl IntoView {
    view! {
        <div class="segmented" role="radiogroup" aria-label=label on:keydown=step_with_arrows>
            {choices("radio", value, options, disabled)}
        </div>
    }
}

/// Switches between views. The caller shows the chosen one below.
#[component]
pub fn Tabs<T: Clone + PartialEq + Send + Sync + 'static>(
    /// The list's accessible name.
    label: &'static str,
    #[prop(into)] value: Bound<T>,
    #[prop(into)] options: Signal<Vec<(T, String)>>,
) -> impl IntoView {
    view! {
        <div class="tabs" role="tablist" aria-label=label on:keydown=step_with_arrows>
            {choices("tab", value, options, false.into())}
        </div>
    }
}

fn choices<T: Clone + PartialEq + Send + Sync + 'static>(
    role: &'static str,
    value: Bound<T>,
    options: Signal<Vec<(T, String)>>,
    disabled: Signal<bool>,
) -> impl IntoView {
    let choice = move |(option, label): (T, String)| {
        let own = option.clone();
        let chosen = Memo::new(move |_| value.get() == own);
        let state = move |of_role| (role == of_role).then(|| chosen.get().to_string());
        view! {
            <button
                type="button"
                role=role
                aria-checked=move || state("radio")
                aria-selected=move || state("tab")
                tabindex=move || if chosen.get() { "0" } else { "-1" }
                disabled=disabled
                on:click=move |_| value.set(option.clone())
            >
                {label}
            </button>
        }
    };
    move || options.get().into_iter().map(choice).collect_view()
}

fn step_with_arrows(event: KeyboardEvent) {
    let current = event_target::<HtmlElement>(&event);
    let Some(group) = current.parent_element() else { return };
    let next = match event.key().as_str() {
        "ArrowRight" => current.next_element_sibling().or(group.first_element_child()),
        "ArrowLeft" => current.previous_element_sibling().or(group.last_element_child()),
        "Home" => group.first_element_child(),
        "End" => group.last_element_child(),
        _ => None,
    };
    if let Some(next) = next.map(JsCast::unchecked_into::<HtmlElement>) {
        event.prevent_default();
        _ = next.focus();
        next.click();
    }
}
