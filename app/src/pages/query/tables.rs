//! The environment's tables and columns, beside the editor. A click types the name.

use headrace_api::table::{Column, TableDefinition, TablePair};
use leptos::prelude::*;

use crate::{
    client::Loader,
    editor::CodeText,
    pages::catalog::find_in_table,
    ui::{Glyph, Icon, ProblemBox, TextInput, use_workspace},
};

/// The filter reaches the rest.
const MAX_LISTED: usize = 300;

#[component]
pub fn TableList(
    loader: Loader<Vec<TablePair>>,
    tables: Memo<Vec<TableDefinition>>,
    sql: CodeText,
) -> impl IntoView {
    let workspace = use_workspace();
    let filter = RwSignal::new(String::new());
    let names = Memo::new(move |_| {
        let (tables, filter) = (tables.read(), filter.read());
        let found = tables.iter().filter(|table| find_in_table(table, &filter).is_some());
        found.map(|table| table.name.clone()).collect::<Vec<_>>()
    });
    let note = move || match names.read().len() {
        _ if loader.with(|_| ()).is_none() => None,
        0 if tables.read().is_empty() => {
            Some(format!("No tables in {} yet.", workspace.env().label()))
        }
        0 => Some("No matches.".into()),
        found => (found > MAX_LISTED).then(|| "Filter to see the other tables.".into()),
    };
    view! {
        <aside class="query-tables wide-only" aria-label="Tables">
            <div class="search">
                <Icon glyph=Glyph::Search />
                <TextInput
                    value=filter
                    placeholder="Filter tables"
                    attr:aria-label="Filter tables"
                />
            </div>
            <div class="query-tree">
                <h2 class="truncate">{workspace.env().schema(&workspace.name())}</h2>
                <ProblemBox problem=Signal::derive(move || loader.problem()) />
                <ul>
                    <For
                        each=move || names.get().into_iter().take(MAX_LISTED)
                        key=String::clone
                        let:name
                    >
                        <TableItem name tables sql />
                    </For>
                </ul>
                {move || note().map(|note| view! { <p class="muted">{note}</p> })}
            </div>
        </aside>
    }
}

#[component]
fn TableItem(name: String, tables: Memo<Vec<TableDefinition>>, sql: CodeText) -> impl IntoView {
    let name = StoredValue::new(name);
    let open = RwSignal::new(false);
    let columns = move || {
        let tables = tables.read();
        let table = tables.iter().find(|table| table.name == *name.read_value())?;
        let plain = table.columns.iter().map(|column| column_item(column, false, sql));
        let partitions =
            table.partition_columns.iter().map(|column| column_item(column, true, sql));
        Some(view! { <ul>{plain.chain(partitions).collect_view()}</ul> })
    };
    view! {
        <li>
            <div class="query-tree-row">
                <button
                    type="button"
                    class="query-tree-fold"
                    aria-label=format!("Columns of {}", name.get_value())
                    aria-expanded=move || open.get().to_string()
                    on:click=move |_| open.set(!open.get())
                >
                    <Icon glyph=Glyph::ChevronRight />
                </button>
                <button
                    type="button"
                    title=name.get_value()
                    on:click=move |_| sql.insert(&name.get_value())
                >
                    <Icon glyph=Glyph::Table />
                    <span class="truncate">{name.get_value()}</span>
                </button>
            </div>
            {move || open.get().then(columns)}
        </li>
    }
}

fn column_item(column: &Column, is_partition: bool, sql: CodeText) -> impl IntoView + use<> {
    let spelling = column.sql_name();
    let kind = if is_partition { "partition".into() } else { column.column_type.to_string() };
    view! {
        <li class="query-tree-row">
            <button
                type="button"
                title=column.comment.clone()
                on:click=move |_| sql.insert(&spelling)
            >
                <span class="truncate spacer">{column.name.clone()}</span>
                <small>{kind}</small>
            </button>
        </li>
    }
}
