//! The list of a workspace's tables.

use std::collections::HashMap;

use headrace_api::{
    Env,
    access::Permission,
    explore::{Search, TableHit},
    table::{Column, ListTables, Table, TableDefinition, TablePair},
    words::{count, grouped, size},
};
use leptos::prelude::*;

use super::{captured, dropped, functions, no_match, search_box, standing};
use crate::{
    client::use_load,
    pages::access::TableMarks,
    ui::{
        Badge, Bound, Deadline, Empty, Glyph, Icon, LinkButton, Live, PageHeader, Pager, Paging,
        RelativeTime, Tabs, Variant, use_url_state, use_workspace,
    },
};

const MAX_COLUMNS_NAMED: usize = 3;
/// Each as the URL names it, with its label.
const TABS: [(Option<&str>, &str); 3] =
    [(None, "Tables"), (Some("functions"), "Functions"), (Some("dropped"), "Recently dropped")];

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
    let url = use_url_state();
    let in_url = url.value::<String>("tab");
    let tab = Memo::new(move |_| {
        TABS.into_iter().find(|(name, _)| *name == in_url.read().as_deref()).unwrap_or(TABS[0])
    });
    let value = Bound::new(
        move || tab.get().0,
        move |name: Option<&str>| url.replace([("tab", name.map(String::from))]),
    );
    let options = TABS.map(|(name, label)| (name, label.to_owned())).to_vec();
    let panel = move || match tab.get().0 {
        Some("functions") => untrack(functions::view),
        Some(_) => untrack(dropped::view),
        None => view! { <Live of=tables children=content /> }.into_any(),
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
            <Tabs label="Parts of the catalog" value options />
            <div role="tabpanel" aria-label=move || tab.get().1>
                {panel}
            </div>
        </div>
    }
    .into_any()
}

#[component]
fn Tables(pairs: Signal<Vec<TablePair>>) -> impl IntoView {
    let (env, marks) = (use_workspace().env(), TableMarks::load());
    let url = use_url_state();
    let in_url = url.value::<String>("q");
    let filter = RwSignal::new(in_url.get_untracked().unwrap_or_default());
    // The sidebar's link to this page clears the filter.
    Effect::new(move || _ = in_url.read().is_none().then(|| filter.set(String::new())));
    let found = Memo::new(move |_| {
        let pairs = pairs.read();
        let tables =
            pairs.iter().flat_map(|pair| [pair.in_env(env), pair.dev.as_ref(), pair.prod.as_ref()]);
        Search::new(&filter.read()).among(tables.flatten().map(|table| &table.definition))
    });
    let paging = Paging::new(move || found.read().len());
    let set_filter = move |text: String| {
        filter.set(text.clone());
        url.replace([("q", Some(text).filter(|text| !text.is_empty()))]);
        paging.reveal(0);
    };
    let words = Bound::new(move || filter.get(), set_filter);
    let rows = move || {
        let (shown, pairs) = (paging.shown(), pairs.read());
        let by_name: HashMap<_, _> = pairs.iter().map(|pair| (&pair.name, pair)).collect();
        let row = |hit: &TableHit| Some(table_row(by_name.get(&hit.name)?, hit, marks));
        found.read()[shown].iter().map(row).collect_view()
    };
    view! {
        <div class="card catalog">
            <header>
                {search_box(words, "Search tables", "Search names, columns and comments")}
                <Pager paging />
            </header>
            <Show
                when=move || !found.read().is_empty()
                fallback=move || no_match("No table matches", words)
            >
                <table class="list" aria-label="Tables">
                    <thead>
                        <tr>
                            <th>"Table"</th>
                            <th class="wide-only">"Definition"</th>
                            <th class="number">"Rows"</th>
                            <th class="number wide-only">"Size"</th>
                            <th class="number wide-only">"Partitions"</th>
                            <th class="number wide-only">"Updated"</th>
                            <th class="number wide-only">"Expires"</th>
                        </tr>
                    </thead>
                    <tbody>{rows}</tbody>
                </table>
            </Show>
        </div>
    }
    .into_any()
}

/// The columns in which a search found something.
fn found_columns(columns: &[Column]) -> AnyView {
    let named =
        columns.iter().take(MAX_COLUMNS_NAMED).cloned().map(|Column { name, comment, .. }| {
            view! {
                <span>
                    <code>{name}</code>
                    {comment}
                </span>
            }
        });
    let more = columns.len().checked_sub(MAX_COLUMNS_NAMED).filter(|&more| more > 0);
    let (named, more) = (named.collect_view(), more.map(|more| format!("and {more} more")));
    view! { <p class="caption truncate found-columns">{named} {more}</p> }.into_any()
}

fn table_row(pair: &TablePair, hit: &TableHit, marks: TableMarks) -> AnyView {
    let workspace = use_workspace();
    let env = workspace.env();
    let is_view = nearest(pair, env).is_some_and(|table| table.view.is_some());
    let (comment, columns) =
        (hit.comment.clone(), (!hit.columns.is_empty()).then(|| found_columns(&hit.columns)));
    let (table, facet) = (pair.in_env(env), captured::of(pair, env).map(|it| it.facet));
    let (glyph, mark) = match facet {
        Some(facet) => (Glyph::Stream, Some(captured::mark(facet))),
        None if is_view => (Glyph::Eye, Some("View")),
        None => (Glyph::Table, None),
    };
    let figure = |of: fn(&Table) -> Option<String>| {
        table.filter(|_| !is_view).and_then(of).unwrap_or("–".into())
    };
    let partitions = figure(|table| {
        (!table.definition.partition_columns.is_empty()).then(|| grouped(table.partitions))
    });
    let bytes = figure(|table| (!captured::is_derived(table)).then(|| size(table.bytes)));
    let expiry = match table.map(|table| (table.expires_at, &table.definition)) {
        Some((Some(at), table)) if table.partition_columns.is_empty() => {
            view! { <Deadline at /> }.into_any()
        }
        Some((Some(_), TableDefinition { lifecycle_days: Some(days), .. })) => {
            format!("Partitions, after {days} d").into_any()
        }
        _ => "–".into_any(),
    };
    view! {
        <tr class:elsewhere=table.is_none()>
            <td class="catalog-name">
                <div class="row">
                    <Icon glyph />
                    <div class="truncate">
                        <a class="row-link" href=workspace.href_to("catalog", &pair.name)>
                            {pair.name.clone()}
                        </a>
                        {mark.map(|mark| view! { <Badge>{mark}</Badge> })}
                        {marks.of(pair.name.clone())}
                        <p class="caption truncate">{comment}</p>
                        {columns}
                    </div>
                </div>
            </td>
            <td class="catalog-standing">{standing(pair, env)}</td>
            <td class="number">{figure(|table| Some(grouped(table.rows)))}</td>
            <td class="number wide-only">{bytes}</td>
            <td class="number wide-only">{partitions}</td>
            <td class="number wide-only muted">
                {table.map(|table| table.updated_at).map(|at| view! { <RelativeTime at /> })}
            </td>
            <td class="number wide-only muted">{expiry}</td>
        </tr>
    }
    .into_any()
}
