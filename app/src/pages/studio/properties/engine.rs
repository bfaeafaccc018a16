//! Where a SQL node's queries run.

use headrace_api::engine::GetEngines;
use leptos::prelude::*;

use super::node::NodeForm;
use crate::{
    client::use_load,
    ui::{Field, Select, use_workspace},
};

/// Nothing while there is no choice.
#[component]
pub fn EngineField(form: NodeForm) -> impl IntoView {
    let workspace = use_workspace();
    let engines = use_load(move || GetEngines { workspace: workspace.name() });
    let value = form.bind(|it| &mut it.engine);
    let options = Memo::new(move |_| {
        let Some(engines) = engines.get() else { return Vec::new() };
        let mut names = engines.available;
        // One that has gone stays until another is chosen.
        names.extend(value.get().filter(|name| !names.contains(name)));
        let usual = (None, format!("The workspace's ({})", engines.chosen));
        let named = names.into_iter().map(|name| (Some(name.clone()), name));
        Vec::from_iter([usual].into_iter().chain(named))
    });
    let has_choice = Memo::new(move |_| options.read().len() > 2 || value.get().is_some());
    view! {
        <Show when=move || has_choice.get()>
            <Field label="SQL engine">
                <Select value options />
            </Field>
        </Show>
    }
    .into_any()
}
