//! The list of a workspace's tables.

use headrace_api::{
    Env,
    access::Permission,
    table::{Column, ListTables, Table, TableDefinition, TablePair},
    words::{count, grouped, size},
};
use leptos::prelude::*;

use super::standing;
use crate::{
    client::use_load,
    ui::{
        Bound, Button, Empty, Glyph, Icon, LinkButton, Live, PageHeader, Pager, Paging,
        RelativeTime, TextInput, Variant, use_url_state, use_workspace,
    },
};

/// Where a filter's text is in a table.
pub enum Found<'a> {
    NameOrComment,
    Column(&'a Column),
}

pub fn find_in_table<'a>(table: &'a TableDefinition, filter: &str) -> Option<Found<'a>> {
    let filter = filter.trim().to_lowercase();
    let holds = |texts: [&str; 2]| texts.iter().any(|text| text.to_lowercase().contains(&filter));
    if holds([&table.name, &table.comment]) {
        return Some(Found::NameOrComment);
    }
    table.all_columns().find(|column| holds([&column.name, &column.comment])).map(Found::Column)
}

/// This environment's definition, or else the other's.
fn nearest(pair: &TablePair, env: Env) -> Option<&TableDefinition> {
    Some(&pair.in_env(env).or(pair.dev.as_ref()).or(pair.prod.as_ref())?.definition)
}

#[component]
pub fn CatalogPage() -> impl IntoView {
    let workspace = use_workspace();
    let tables = use_load(move || ListTables { workspace: workspace.name() });
    let summary = Signal::derive(move || {
        tables.with(|pairs| {
            let here: Vec<_> =
                pairs.iter().filter_map(|pair| pair.in_env(workspace.env())).collect();
            let (tables, bytes) = (here.len() as u64, here.iter().map(|table| table.bytes).sum());
            format!("{} in {}, {}", count(tables, "table"), workspace.env().label(), size(bytes))
        })
    });
    let content = move |pairs: Signal<Vec<TablePair>>| {
        let none = || {
            view! {
                <div class="card">
                    <Empty
                        icon=Glyph::Table
                        title="No tables yet"
                        description="Define one column by column, or paste its CREATE TABLE statement."
                    />
                </div>
            }
        };
        view! {
            <Show when=move || !pairs.read().is_empty() fallback=none>
                <Tables pairs />
            </Show>
        }
    };
    view! {
        <div class="page">
            <PageHeader title="Catalog" description=summary>
                <LinkButton
                    href=workspace.href_in(Env::Dev, "new-table")
                    variant=Variant::Primary
                    icon=Glyph::Plus
                    needs=Permission::Develop
                >
                    {if workspace.env() == Env::Dev {
                        "New table"
                    } else {
                        "New table in development"
                    }}
                </LinkButton>
            </PageHeader>
            <Live of=tables children=content />
        </div>
    }
}

#[component]
fn Tables(pairs: Signal<Vec<TablePair>>) -> impl IntoView {
    let env = use_workspace().env();
    let url = use_url_state();
    let in_url = url.value::<String>("q");
    let filter = RwSignal::new(in_url.get_untracked().unwrap_or_default());
    // The sidebar's link to this page clears the filter.
    Effect::new(move || _ = in_url.read().is_none().then(|| filter.set(String::new())));
    let found = Memo::new(move |_| {
        let (pairs, filter) = (pairs.read(), filter.read());
        let matches = |pair: &&TablePair| {
            nearest(pair, env).and_then(|t| find_in_table(t, &filter)).is_some()
        };
        pairs.iter().filter(matches).cloned().collect::<Vec<_>>()
    });
    let paging = Paging::new(move || found.read().len());
    let set_filter = move |text: String| {
        filter.set(text.clone());
        url.replace([("q", Some(text).filter(|text| !text.is_empty()))]);
        paging.reveal(0);
    };
    let rows = move || {
        let (shown, filter) = (paging.shown(), filter.get());
        found.read()[shown].iter().map(|pair| table_row(pair, &filter)).collect_view()
    };
    let no_match = move || {
        view! {
            <Empty icon=Glyph::Search title="No table matches">
                <Button on:click=move |_| set_filter(String::new())>"Clear the filter"</Button>
            </Empty>
        }
    };
    view! {
        <div class="card catalog">
            <header>
                <div class="search">
                    <Icon glyph=Glyph::Search />
                    <TextInput
                        value=Bound::new(move || filter.get(), set_filter)
                        placeholder="Filter by name, column or comment"
                        attr:aria-label="Filter tables"
                    />
                </div>
                <Pager paging />
            </header>
            <Show when=move || !found.read().is_empty() fallback=no_match>
                <table class="list" aria-label="Tables">
                    <thead>
                        <tr>
                            <th>"Table"</th>
                            <th class="wide-only">"Definition"</th>
                            <th class="number">"Rows"</th>
                            <th class="number wide-only">"Size"</th>
                            <th class="number wide-only">"Partitions"</th>
                            <th class="number wide-only">"Updated"</th>
                        </tr>
                    </thead>
                    <tbody>{rows}</tbody>
                </table>
            </Show>
        </div>
    }
}

fn table_row(pair: &TablePair, filter: &str) -> AnyView {
    let workspace = use_workspace();
    let env = workspace.env();
    let note = nearest(pair, env).map(|table| match find_in_table(table, filter) {
        Some(Found::Column(Column { name, comment, .. })) => format!("Column {name} {comment}"),
        _ => table.comment.clone(),
    });
    let table = pair.in_env(env);
    let figure = |of: fn(&Table) -> Option<String>| table.and_then(of).unwrap_or("–".into());
    let partitions = figure(|table| {
        (!table.definition.partition_columns.is_empty()).then(|| grouped(table.partitions))
    });
    view! {
        <tr class:elsewhere=table.is_none()>
            <td class="catalog-name">
                <div class="row">
                    <Icon glyph=Glyph::Table />
                    <div class="truncate">
                        <a class="row-link" href=workspace.href_to("catalog", &pair.name)>
                            {pair.name.clone()}
                        </a>
                        <p class="caption truncate">{note}</p>
                    </div>
                </div>
            </td>
            <td class="catalog-standing">{standing(pair, env)}</td>
            <td class="number">{figure(|table| Some(grouped(table.rows)))}</td>
            <td class="number wide-only">{figure(|table| Some(size(table.bytes)))}</td>
            <td class="number wide-only">{partitions}</td>
            <td class="number wide-only muted">
                {table.map(|table| table.updated_at).map(|at| view! { <RelativeTime at /> })}
            </td>
        </tr>
    }
    .into_any()
}
