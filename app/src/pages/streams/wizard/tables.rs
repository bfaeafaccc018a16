//! Picking tables out of thousands.

use headrace_api::{
    stream::{ListedTable, SourceCatalog, SourceTable},
    words::{count, grouped},
};
use leptos::prelude::*;

use super::{
    Form, patterns,
    rules::{leave_out, matches, take_in},
};
use crate::{
    pages::catalog::{no_match, search_box},
    ui::{Badge, Bound, Checkbox, Glyph, IconButton, Live, Pager, Paging, Select},
};

pub fn view(form: Form) -> AnyView {
    let content = move |catalog: Signal<SourceCatalog>| {
        let databases = Memo::new(move |_| {
            let catalog = catalog.read();
            let mut names: Vec<_> = catalog.tables.iter().map(|it| &it.name.database).collect();
            names.dedup();
            names.retain(|name| **name != catalog.own);
            Some(&catalog.own)
                .filter(|own| !own.is_empty())
                .into_iter()
                .chain(names)
                .cloned()
                .collect::<Vec<_>>()
        });
        view! {
            <div class="stream-choice">
                {picker(form, catalog, databases)} {patterns::view(form, catalog, databases)}
            </div>
        }
    };
    view! { <Live of=form.catalog children=content /> }.into_any()
}

/// Ticks or unticks tables.
fn set(form: Form, tables: &[SourceTable], wanted: bool) {
    let changing: Vec<_> =
        tables.iter().filter(|it| form.selection(it).is_some() != wanted).collect();
    let change = if wanted { take_in } else { leave_out };
    form.edit(|definition, own| changing.into_iter().for_each(|it| change(definition, own, it)));
}

fn picker(form: Form, catalog: Signal<SourceCatalog>, databases: Memo<Vec<String>>) -> AnyView {
    let filter = RwSignal::new(String::new());
    // Absent for all of them.
    let database = RwSignal::new(databases.read().first().cloned());
    let options = Signal::derive(move || {
        let named = databases.get().into_iter().map(|name| (Some(name.clone()), name));
        named.chain([(None, "All databases".into())]).collect::<Vec<_>>()
    });
    let found = Memo::new(move |_| {
        let (words, database) = (filter.read().trim().to_lowercase(), database.get());
        let fits = |ListedTable { name, .. }: &&ListedTable| {
            database.as_ref().is_none_or(|it| *it == name.database)
                && name.table.to_lowercase().contains(&words)
        };
        catalog.read().tables.iter().filter(fits).cloned().collect::<Vec<_>>()
    });
    let paging = Paging::new(move || found.read().len());
    Effect::watch(move || found.track(), move |_, _, _| paging.reveal(0), false);
    let all = Bound::new(
        move || found.read().iter().all(|it| form.selection(&it.name).is_some()),
        move |wanted| set(form, &Vec::from_iter(found.get().into_iter().map(|it| it.name)), wanted),
    );
    let all_label =
        Signal::derive(move || format!("Select all {}", grouped(found.read().len() as u64)));
    let item = move |table| item(form, table, database);
    view! {
        <section class="card stream-picker" aria-label="Tables at the source">
            <header>
                {search_box(filter.into(), "Filter tables", "Filter")}
                <Select value=database options attr:aria-label="Database" />
                <IconButton
                    icon=Glyph::Refresh
                    label="List the tables again"
                    busy=Signal::derive(move || form.catalog.pending())
                    on:click=move |_| form.catalog.refetch()
                />
            </header>
            <Show
                when=move || !found.read().is_empty()
                fallback=move || no_match("No table matches", filter.into())
            >
                <div class="row stream-all">
                    <Checkbox checked=all label=all_label />
                    <Pager paging />
                </div>
                <ul>
                    <For
                        each=move || found.read()[paging.shown()].to_vec()
                        key=|it| it.name.clone()
                        children=item
                    />
                </ul>
            </Show>
        </section>
    }
    .into_any()
}

fn item(
    form: Form,
    ListedTable { name, rows }: ListedTable,
    database: RwSignal<Option<String>>,
) -> AnyView {
    let name = StoredValue::new(name);
    let checked = Bound::new(
        move || form.selection(&name.read_value()).is_some(),
        move |wanted| set(form, &[name.get_value()], wanted),
    );
    let label = Signal::derive(move || match *database.read() {
        Some(_) => name.read_value().table.clone(),
        None => name.read_value().to_string(),
    });
    let is_matched = move || {
        let (own, draft) = (form.own.read(), form.draft.read());
        draft.definition.patterns.iter().any(|it| matches(it, &own, &name.read_value()))
    };
    view! {
        <li>
            <Checkbox checked label />
            <Show when=is_matched>
                <Badge>"Pattern"</Badge>
            </Show>
            <span class="caption number">
                {rows.map(|rows| format!("≈ {}", count(rows, "row")))}
            </span>
        </li>
    }
    .into_any()
}
