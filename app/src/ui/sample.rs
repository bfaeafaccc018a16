//! A few rows of data, as previews show them. Their table goes in a `.preview`.

use headrace_api::source::SourceColumn;
use leptos::prelude::*;

use super::{Glyph, Icon};

#[component]
pub fn SampleTable(columns: Vec<SourceColumn>, rows: Vec<Vec<Option<String>>>) -> impl IntoView {
    let heading = |column| view! { <ColumnHeading column /> };
    let cell = |value| {
        view! {
            <td>
                <Value value />
            </td>
        }
    };
    let row = |row: Vec<_>| view! { <tr>{row.into_iter().map(cell).collect_view()}</tr> };
    view! {
        <table>
            <thead>
                <tr>{columns.into_iter().map(heading).collect_view()}</tr>
            </thead>
            <tbody>{rows.into_iter().map(row).collect_view()}</tbody>
        </table>
    }
}

#[component]
pub fn ColumnHeading(column: SourceColumn, #[prop(optional)] computed: bool) -> impl IntoView {
    let mark =
        if computed { Some(Glyph::Formula) } else { column.primary_key.then_some(Glyph::Key) };
    view! {
        <th class:computed=computed>
            <span>{column.name}{mark.map(|glyph| view! { <Icon glyph /> })}</span>
            <small>{column.source_type}</small>
        </th>
    }
}

/// A cell's value. NULL and the empty string each have a look that no text has.
#[component]
pub fn Value(value: Option<String>) -> impl IntoView {
    match value {
        None => view! { <span class="value-null">"NULL"</span> }.into_any(),
        Some(text) if text.is_empty() => {
            view! { <span class="value-empty">"empty"</span> }.into_any()
        }
        Some(text) => view! { <span title=text.clone()>{text.clone()}</span> }.into_any(),
    }
}

/// A value as a mask shows it. Its NULL may stand for any value, so it doesn't look like a true one.
#[component]
pub fn MaskedValue(value: Option<String>) -> impl IntoView {
    view! {
        <span class="value-masked" title="Masked">
            {value.unwrap_or("masked".into())}
        </span>
    }
}

/// A value, after the one that it has replaced if that was another.
pub fn changed_value(old: Option<Option<String>>, value: Option<String>) -> AnyView {
    match old.filter(|old| *old != value) {
        None => view! { <Value value /> }.into_any(),
        Some(old) => view! {
            <span class="value-change">
                <del>
                    <Value value=old />
                </del>
                <ins>
                    <Value value />
                </ins>
            </span>
        }
        .into_any(),
    }
}
