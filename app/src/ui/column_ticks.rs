//! Choosing some of a table's columns.

use leptos::prelude::*;

use super::{Bound, Checkbox};

#[component]
pub fn ColumnTicks(
    label: &'static str,
    #[prop(optional)] help: Option<&'static str>,
    names: Vec<String>,
    /// In the order in which they were ticked.
    #[prop(into)]
    chosen: Bound<Vec<String>>,
) -> impl IntoView {
    let tick = move |label: String| {
        let name = StoredValue::new(label.clone());
        let set = move |is_ticked: bool| {
            chosen.update(|chosen| {
                chosen.retain(|other| *other != *name.read_value());
                chosen.extend(is_ticked.then(|| name.get_value()));
            });
        };
        let checked = Bound::new(move || chosen.get().contains(&name.get_value()), set);
        view! { <Checkbox checked label /> }
    };
    view! {
        <fieldset class="column-ticks">
            <legend>{label}</legend>
            <div>{names.into_iter().map(tick).collect_view()}</div>
            {help.map(|help| view! { <p class="caption">{help}</p> })}
        </fieldset>
    }
    .into_any()
}
