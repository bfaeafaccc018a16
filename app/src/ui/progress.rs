//! How far some work has got.

use leptos::prelude::*;

#[component]
pub fn ProgressBar(
    /// The accessible name.
    label: &'static str,
    /// From 0 to 1, or none while the end is not in sight.
    #[prop(into)]
    share: Signal<Option<f64>>,
) -> impl IntoView {
    let percent = Memo::new(move |_| share.get().map(|share| (share * 100.0) as u8));
    view! {
        <div class="progress" role="progressbar" aria-label=label aria-valuenow=percent>
            <span style=move || percent.get().map(|percent| format!("width:{percent}%"))></span>
        </div>
    }
}
