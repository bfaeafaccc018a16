//! The steps of a connection test.

use headrace_api::{run::State, source::Check};
use leptos::prelude::*;

use crate::ui::StateIcon;

/// The failed check's problem is for the caller to show, beside its field if it can.
#[component]
pub(super) fn Checks(checks: RwSignal<Vec<Check>>) -> impl IntoView {
    let item = |Check { name, detail, problem }| {
        let state = if problem.is_some() { State::Failed } else { State::Succeeded };
        view! {
            <li>
                <StateIcon state />
                <span>{name}</span>
                <span class="caption">{detail}</span>
            </li>
        }
    };
    view! {
        <Show when=move || !checks.read().is_empty()>
            <ol class="checks" aria-label="Checks" aria-live="polite">
                {move || checks.get().into_iter().map(item).collect_view()}
            </ol>
        </Show>
    }
}
