//! The filters and the pager under a run's lists.

use headrace_api::run::State;
use leptos::prelude::*;

use crate::ui::{Bound, Pager, Paging, Select, TextInput, state_label};

#[component]
pub fn FilterFooter(
    label: &'static str,
    search: RwSignal<String>,
    #[prop(into)] state: Bound<Option<State>>,
    states: &'static [State],
    paging: Paging,
) -> impl IntoView {
    let states = states.iter().map(|&state| (Some(state), state_label(state).to_owned()));
    let states: Vec<_> = [(None, "Any state".into())].into_iter().chain(states).collect();
    view! {
        <footer class="run-footer">
            <div class="runs-filters spacer">
                <TextInput value=search kind="search" placeholder=label attr:aria-label=label />
                <Select value=state options=states attr:aria-label="State" />
            </div>
            <Pager paging />
        </footer>
    }
}
