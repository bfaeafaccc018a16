//! Picking tables out of thousands.

use headrace_api::{
    stream::{ListedTable, SourceCatalog, SourceTable},
    words::{count, grouped},
};
use leptos::prelude::*;

use super::{Picker, Reason};
use crate::{
    pages::catalog::{no_match, search_box},
    ui::{Badge, Bound, Checkbox, Glyph, IconButton, Pager, Paging, Select, Tone},
};

/// Ticks or unticks tables. A shard stays in its group.
fn set(picker: Picker, mut tables: Vec<SourceTable>, wanted: bool) {
    picker.reasons.with_untracked(|reasons| {
        tables.retain(|table| match reasons.get(table) {
            Some(Reason::Shard(_)) => false,
            reason => reason.is_some() != wanted,
        });
    });
    picker.edit(|choice, own| {
        for table in &tables {
            match wanted {
                true => choice.take_in(own, table, picker.takes),
                false => choice.leave_out(own, table, picker.takes),
            }
        }
    });
}

pub fn view(
    picker: Picker,
    catalog: Signal<SourceCatalog>,
    databases: Memo<Vec<String>>,
) -> AnyView {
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
        move || found.read().iter().all(|it| picker.reasons.read().contains_key(&it.name)),
        move |wanted| {
            set(picker, Vec::from_iter(found.get().into_iter().map(|it| it.name)), wanted)
        },
    );
    let all_label =
        Signal::derive(move || format!("Select all {}", grouped(found.read().len() as u64)));
    let item = move |table| item(picker, table, database);
    view! {
        <section class="card stream-picker" aria-label="Tables at the source">
            <header>
                {search_box(filter.into(), "Filter tables", "Filter")}
                <Select value=database options attr:aria-label="Database" />
                <IconButton
                    icon=Glyph::Refresh
                    label="List the tables again"
                    busy=Signal::derive(move || picker.catalog.pending())
                    on:click=move |_| picker.catalog.refetch()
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
    picker: Picker,
    ListedTable { name, rows }: ListedTable,
    database: RwSignal<Option<String>>,
) -> AnyView {
    let name = StoredValue::new(name);
    let reason = Memo::new(move |_| picker.reasons.read().get(&*name.read_value()).cloned());
    let checked = Bound::new(
        move || reason.read().is_some(),
        move |wanted| set(picker, vec![name.get_value()], wanted),
    );
    let label = Signal::derive(move || match *database.read() {
        Some(_) => name.read_value().table.clone(),
        None => name.read_value().to_string(),
    });
    let disabled = Signal::derive(move || matches!(*reason.read(), Some(Reason::Shard(_))));
    let badge = move || {
        let (tone, text) = match reason.get()? {
            Reason::Named => return None,
            Reason::Matched => (Tone::Neutral, "Pattern".to_owned()),
            Reason::Shard(group) => (Tone::Accent, format!("Shard of {group}")),
        };
        Some(view! { <Badge tone>{text}</Badge> })
    };
    view! {
        <li>
            <Checkbox checked label disabled />
            {badge}
            <span class="caption number">
                {rows.map(|rows| format!("≈ {}", count(rows, "row")))}
            </span>
        </li>
    }
    .into_any()
}
