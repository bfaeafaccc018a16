//! Buttons. Give them `on:click`.

use std::time::Duration;

use headrace_api::access::Permission;
use leptos::prelude::*;
use wasm_bindgen::JsCast;

use super::{Glyph, Icon, use_workspace};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Variant {
    /// The one action that a page or dialog is for.
    Primary,
    #[default]
    Secondary,
    /// Borderless, for toolbars and rows.
    Ghost,
    Danger,
}

impl Variant {
    fn class(self) -> &'static str {
        match self {
            Self::Primary => "button primary",
            Self::Secondary => "button",
            Self::Ghost => "button ghost",
            Self::Danger => "button danger",
        }
    }
}

/// Why the user may not do what needs this permission, if they may not.
pub(super) fn refusal(needs: Option<Permission>) -> Signal<Option<String>> {
    let needs = needs.map(|permission| (use_workspace(), permission));
    Signal::derive(move || {
        let (workspace, permission) = needs?;
        workspace.check(permission).err().map(|problem| problem.message)
    })
}

#[component(transparent)]
pub fn Button(
    #[prop(optional)] variant: Variant,
    #[prop(optional)] icon: Option<Glyph>,
    /// Submits the enclosing form.
    #[prop(optional)]
    submit: bool,
    #[prop(optional)] small: bool,
    #[prop(optional, into)] busy: Signal<bool>,
    #[prop(optional, into)] disabled: Signal<bool>,
    /// Without it the button is disabled, and names the roles that have it.
    #[prop(optional, into)]
    needs: Option<Permission>,
    children: Children,
) -> impl IntoView {
    let refusal = refusal(needs);
    view! {
        <button
            type=if submit { "submit" } else { "button" }
            class=variant.class()
            class:small=small
            aria-busy=move || busy.get().then_some("true")
            disabled=move || disabled.get() || refusal.read().is_some()
            title=refusal
        >
            {icon.map(|glyph| view! { <Icon glyph /> })}
            {untrack(children)}
        </button>
    }
}

#[component(transparent)]
pub fn IconButton(
    #[prop(into)] icon: Signal<Glyph>,
    /// The accessible name, and the tooltip.
    #[prop(into)]
    label: Signal<String>,
    #[prop(optional)] small: bool,
    #[prop(optional, into)] busy: Signal<bool>,
    #[prop(optional, into)] disabled: Signal<bool>,
    #[prop(optional, into)] needs: Option<Permission>,
) -> impl IntoView {
    let refusal = refusal(needs);
    view! {
        <button
            type="button"
            class="button ghost square"
            class:small=small
            aria-label=label
            aria-busy=move || busy.get().then_some("true")
            disabled=move || disabled.get() || refusal.read().is_some()
            title=move || refusal.get().unwrap_or_else(|| label.get())
        >
            <Icon glyph=icon />
        </button>
    }
}

/// A link that looks like a button.
#[component(transparent)]
pub fn LinkButton(
    #[prop(into)] href: Signal<String>,
    #[prop(optional)] variant: Variant,
    #[prop(optional)] icon: Option<Glyph>,
    #[prop(optional)] small: bool,
    #[prop(optional, into)] needs: Option<Permission>,
    children: Children,
) -> impl IntoView {
    let refusal = refusal(needs);
    view! {
        <a
            role="link"
            class=variant.class()
            class:small=small
            href=move || refusal.read().is_none().then(|| href.get())
            aria-disabled=move || refusal.read().is_some().then_some("true")
            title=refusal
        >
            {icon.map(|glyph| view! { <Icon glyph /> })}
            {untrack(children)}
        </a>
    }
}

/// Puts text on the clipboard. Call it from a click or a key press.
pub fn copy_text(text: &str) {
    if window().is_secure_context() {
        _ = window().navigator().clipboard().write_text(text);
        return;
    }
    // Browsers withhold the clipboard API from a server on plain HTTP.
    let text = text.to_owned();
    let listener = window_event_listener(leptos::ev::copy, move |event| {
        if let Some(data) = event.unchecked_ref::<web_sys::ClipboardEvent>().clipboard_data() {
            _ = data.set_data("text/plain", &text);
            event.prevent_default();
        }
    });
    _ = document().unchecked_into::<web_sys::HtmlDocument>().exec_command("copy");
    listener.remove();
}

#[component]
pub fn CopyButton(
    #[prop(into)] text: Signal<String>,
    #[prop(default = "Copy")] label: &'static str,
) -> impl IntoView {
    let copied = RwSignal::new(false);
    let copy = move |_| {
        copy_text(&text.get());
        copied.set(true);
        set_timeout(move || _ = copied.try_set(false), Duration::from_millis(1500));
    };
    let icon = Signal::derive(move || if copied.get() { Glyph::Check } else { Glyph::Copy });
    let label = Signal::derive(move || if copied.get() { "Copied" } else { label }.to_owned());
    view! { <IconButton icon label small=true on:click=copy /> }
}
