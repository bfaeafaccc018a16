//! A wizard's steps, which go in an `<ol class="wizard-steps">`.

use leptos::prelude::*;

use super::{Glyph, Icon};

#[component]
pub fn StepButton(
    label: &'static str,
    number: u8,
    /// A tick or a warning, in place of the number.
    mark: Memo<Option<Glyph>>,
    is_current: Signal<bool>,
    #[prop(into)] on_choose: Callback<()>,
) -> impl IntoView {
    let mark_view = move || match mark.get() {
        Some(glyph) => view! { <Icon glyph /> }.into_any(),
        None => number.into_any(),
    };
    view! {
        <li>
            <button
                type="button"
                class:done=move || mark.get() == Some(Glyph::Check)
                class:faulty=move || mark.get() == Some(Glyph::Warning)
                aria-current=move || is_current.get().then_some("step")
                on:click=move |_| on_choose.run(())
            >
                <span class="wizard-mark" aria-hidden="true">
                    {mark_view}
                </span>
                <span class="wizard-label">{label}</span>
            </button>
        </li>
    }
}
