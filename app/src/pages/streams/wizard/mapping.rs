//! Each table's names in the warehouse, and the columns that are left out.

use headrace_api::{
    Env,
    capture::Facet,
    source::SourceColumn,
    stream::{
        Precheck, PrecheckStream, Selection, SourceTable, StreamDefinition, TableChoice,
        default_target,
    },
    words::count,
};
use leptos::prelude::*;

use super::Form;
use crate::{
    client::use_load,
    pages::{
        catalog::{no_match, search_box},
        sync::sets_in_words,
    },
    ui::{
        Badge, Bound, Button, Card, Checkbox, Dialog, Empty, Field, Glyph, Icon, IconButton, Live,
        Loaded, Notice, Pager, Paging, TextInput, Tone, Variant,
    },
};

pub fn view(form: Form) -> AnyView {
    view! { <Live of=form.picker.catalog children=move |_| list(form) /> }.into_any()
}

fn list(form: Form) -> AnyView {
    let (filter, opened) = (RwSignal::new(String::new()), RwSignal::new(None));
    let found = Memo::new(move |_| {
        let (words, all) = (filter.read().trim().to_lowercase(), form.selections.read());
        let tables = all.iter().map(|it| &it.from);
        tables
            .filter(|it| it.to_string().to_lowercase().contains(&words))
            .cloned()
            .collect::<Vec<_>>()
    });
    let paging = Paging::new(move || found.read().len());
    let actions =
        move || (search_box(filter.into(), "Filter tables", "Filter"), view! { <Pager paging /> });
    let nothing = move || match form.selections.read().is_empty() {
        true => view! { <Empty icon=Glyph::Table title="No table is chosen or matched yet" /> }
            .into_any(),
        false => no_match("No table matches", filter.into()),
    };
    let description =
        "Each table gets four names: its state, its first snapshot, its changes and its history.";
    view! {
        <Card title="Names and columns" description actions>
            <Show when=move || !found.read().is_empty() fallback=nothing>
                <ul class="stream-mapping">
                    <For
                        each=move || found.read()[paging.shown()].to_vec()
                        key=SourceTable::clone
                        children=move |from| match untrack(|| form.selection(&from)) {
                            Some(group) if !group.shards.is_empty() => group_row(&group),
                            _ => row(form, from, opened),
                        }
                    />
                </ul>
            </Show>
        </Card>
        {move || opened.get().map(|table| untrack(|| columns_dialog(form, table, opened)))}
    }
    .into_any()
}

fn use_selection(form: Form, from: SourceTable) -> Memo<Selection> {
    let gone = Selection { from, target: String::new(), exclude: Vec::new(), shards: Vec::new() };
    Memo::new(move |_| form.selection(&gone.from).unwrap_or_else(|| gone.clone()))
}

fn four_names(target: &str) -> AnyView {
    let name = |facet: &Facet| view! { <code>{facet.name(target)}</code> };
    Facet::ALL.iter().map(name).collect_view().into_any()
}

/// A group of shards is named where it is described.
fn group_row(Selection { target, shards, .. }: &Selection) -> AnyView {
    view! {
        <li class="stream-merged" aria-label=target.clone()>
            <div class="stream-from">
                <strong>{sets_in_words(shards)}</strong>
                <p class="caption">"Shards"</p>
            </div>
            <Icon glyph=Glyph::ArrowRight />
            <p class="stream-names caption">{four_names(target)}</p>
        </li>
    }
    .into_any()
}

fn row(form: Form, from: SourceTable, opened: RwSignal<Option<SourceTable>>) -> AnyView {
    let (name, database, placeholder) =
        (from.table.clone(), from.database.clone(), default_target(&from.table));
    let (label, now) = (from.to_string(), use_selection(form, from));
    let value = Bound::new(
        move || now.read().target.clone(),
        move |text| {
            let selection = now.get();
            form.picker
                .edit(|choice, own| choice.entry(own, &selection.from, "").target = Some(text));
        },
    );
    let field = Signal::derive(move || {
        let at = form.picker.choice.read().position(&form.picker.own.read(), &now.read().from)?;
        Some(format!("tables.{at}"))
    });
    let names = move || {
        let Selection { from, target, .. } = now.get();
        let target = Some(target.trim().to_lowercase()).filter(|it| !it.is_empty());
        let target = target.unwrap_or_else(|| default_target(&from.table));
        four_names(&target)
    };
    let columns = move || match now.read().exclude.len() {
        0 => "All columns".into(),
        some => format!("{} left out", count(some as u64, "column")),
    };
    let target_label = format!("Name of {name} in the warehouse");
    let remove = format!("Remove {name}");
    view! {
        <li aria-label=label>
            <div class="stream-from">
                <strong>{name}</strong>
                <p class="caption">{database}</p>
            </div>
            <Icon glyph=Glyph::ArrowRight />
            <Field label=target_label name=field hide_label=true>
                <TextInput value mono=true placeholder />
            </Field>
            <Button attr:aria-haspopup="dialog" on:click=move |_| opened.set(Some(now.get().from))>
                {columns}
            </Button>
            <IconButton
                icon=Glyph::X
                label=remove
                on:click=move |_| form.picker.leave_out(&now.get().from)
            />
            <p class="stream-names caption">{names}</p>
        </li>
    }
    .into_any()
}

fn columns_dialog(
    form: Form,
    table: SourceTable,
    opened: RwSignal<Option<SourceTable>>,
) -> AnyView {
    let title = format!("Columns of {}", table.table);
    // A precheck of this table alone tells its columns.
    let choice = TableChoice {
        database: table.database.clone(),
        table: table.table.clone(),
        target: Some("t".into()),
        exclude: Vec::new(),
    };
    let StreamDefinition { source, settings, .. } = form.draft.read().definition.clone();
    let definition =
        StreamDefinition { source, settings, tables: vec![choice], ..Default::default() };
    let request = PrecheckStream {
        workspace: form.workspace.name(),
        env: Env::Dev,
        definition,
        stream: None,
    };
    let (found, now) = (use_load(move || request.clone()), use_selection(form, table));
    let list = move |found: Precheck| {
        let reasons = Vec::from_iter(found.failures().map(|it| it.detail.clone())).join(" ");
        let Some(mut columns) = found.tables.into_iter().next().map(|it| it.columns) else {
            let text = format!("Its columns can't be read. {reasons}");
            return view! { <Notice tone=Tone::Warn glyph=Glyph::Warning text /> }.into_any();
        };
        // One that the source has lost stays in view, so that it can be taken off the list.
        let mut lost = now.get().exclude;
        lost.retain(|name| columns.iter().all(|it| it.name != *name));
        columns
            .extend(lost.into_iter().map(|name| SourceColumn::new(name, "", Default::default())));
        let items = columns.into_iter().map(|it| column(form, now, it)).collect_view();
        view! { <ul class="dependents stream-columns">{items}</ul> }.into_any()
    };
    view! {
        <Dialog title on_close=move || opened.set(None)>
            <p class="muted">"A column that is not ticked never reaches the warehouse."</p>
            <Loaded of=found children=list />
            <div class="form-actions">
                <Button variant=Variant::Primary on:click=move |_| opened.set(None)>
                    "Done"
                </Button>
            </div>
        </Dialog>
    }
    .into_any()
}

fn column(form: Form, table: Memo<Selection>, column: SourceColumn) -> AnyView {
    let SourceColumn { name, source_type, column_type, primary_key, .. } = column;
    let (label, name) = (name.clone(), StoredValue::new(name));
    let keep = move |kept: bool| {
        let selection = table.get();
        form.picker.edit(|choice, own| {
            let exclude = &mut choice.entry(own, &selection.from, &selection.target).exclude;
            exclude.retain(|other| *other != *name.read_value());
            exclude.extend((!kept).then(|| name.get_value()));
        });
    };
    let checked = Bound::new(move || !table.read().exclude.contains(&name.read_value()), keep);
    let types = match source_type.is_empty() {
        true => "Not at the source".into(),
        false => format!("{source_type} → {column_type}"),
    };
    view! {
        <li>
            <Checkbox checked label disabled=Signal::derive(move || primary_key && checked.get()) />
            {primary_key.then(|| view! { <Badge>"Key"</Badge> })}
            <span class="caption">{types}</span>
        </li>
    }
    .into_any()
}
