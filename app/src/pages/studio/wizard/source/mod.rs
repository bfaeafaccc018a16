//! The first step: what to read.

mod connector;
mod database;
mod file;
mod increment;
mod shards;

use headrace_api::{
    connector::ConnectorReader,
    source::SourceKind,
    sync::{DatabaseReader, Reader, Store, WarehouseReader},
    words::count,
};
use leptos::prelude::*;

use self::{
    connector::ConnectorFields, database::DatabaseFields, file::FileFields,
    increment::IncrementFields,
};
use super::{
    Step,
    controls::{ListField, TextField, part},
    form::JobForm,
    place::{Place, PlaceField, switch_kind},
    preview::PreviewPane,
    words::{DAILY, named_options},
};
use crate::ui::{Bound, Field, Fields, Glyph, GroupField, Notice, Select, Tone};

const FILTER_HELP: &str = "A SQL condition without `WHERE`. Leave it empty to read every row.";

#[component]
pub fn SourceStep(form: JobForm) -> impl IntoView {
    let place = Memo::new(move |_| place_of(&form.job.read().reader));
    let set_aside = StoredValue::new(Vec::new());
    let choose = move |place: Option<Place>| {
        let Some(place) = place else { return };
        let sources = form.sources.get_untracked().unwrap_or_default();
        let source = sources.iter().find(|source| source.name == place.source_name());
        let kind = source.map_or("", |source| source.kind_name());
        form.change(|job| move_to(place, kind, &mut job.reader, &mut set_aside.write_value()));
    };
    let fields = move || {
        let place = place.get();
        untrack(|| match (place, form.job.get().reader) {
            (None, _) => ().into_any(),
            (_, Reader::Mysql(_) | Reader::Postgres(_)) => {
                view! { <DatabaseFields form /> }.into_any()
            }
            (_, Reader::File(reader)) => {
                view! { <FileFields form store=reader.store /> }.into_any()
            }
            (_, Reader::Connector(_)) => view! { <ConnectorFields form /> }.into_any(),
            (_, Reader::Warehouse(_)) => view! { <WarehouseFields form /> }.into_any(),
            (_, Reader::Stream(stream)) => {
                let text = format!(
                    "Each reader makes up {} of {}. To change them, switch to JSON.",
                    count(stream.rows_per_reader, "row"),
                    count(stream.columns.len() as u64, "column"),
                );
                view! { <Notice tone=Tone::Neutral glyph=Glyph::Info text /> }.into_any()
            }
        })
    };
    view! {
        <div class="wizard-split">
            <Fields problem=form.problem_signal(Step::Source) keep_focus=true>
                <PlaceField
                    form
                    label="Read from"
                    name="reader.source"
                    value=Bound::new(move || place.get(), choose)
                    takes=|_| true
                    others=&[Place::Uploads, Place::Folder, Place::Warehouse]
                />
                <GroupField value=form.group />
                {fields}
                <Show when=move || !matches!(place.get(), None | Some(Place::Stream))>
                    <IncrementFields form />
                </Show>
            </Fields>
            <PreviewPane form />
        </div>
    }
}

fn place_of(reader: &Reader) -> Option<Place> {
    match (reader.source(), reader) {
        (Some(("", _)), _) => None,
        (Some((name, kind)), _) => Some(Place::Source(name.into(), kind)),
        (None, Reader::File(file)) if file.store == Store::Uploads => Some(Place::Uploads),
        (None, Reader::File(_)) => Some(Place::Folder),
        (None, Reader::Warehouse(_)) => Some(Place::Warehouse),
        (None, _) => Some(Place::Stream),
    }
}

fn move_to(place: Place, kind_name: &str, reader: &mut Reader, set_aside: &mut Vec<Reader>) {
    let blank = match place {
        Place::Source(_, SourceKind::Mysql) => Reader::Mysql(DatabaseReader::default()),
        Place::Source(_, SourceKind::Postgres) => Reader::Postgres(DatabaseReader::default()),
        Place::Source(_, SourceKind::Connector) => Reader::Connector(ConnectorReader::default()),
        Place::Source(..) | Place::Uploads | Place::Folder => Reader::File(Box::default()),
        Place::Warehouse => Reader::Warehouse(WarehouseReader::default()),
        Place::Stream => return,
    };
    switch_kind(reader, blank, set_aside);
    match reader {
        Reader::Mysql(reader) | Reader::Postgres(reader) => reader.source = place.source_name(),
        Reader::File(reader) => {
            (reader.store, reader.source) = (place.store(), place.source_name())
        }
        Reader::Connector(reader) => {
            if reader.connector != kind_name {
                *reader = ConnectorReader { connector: kind_name.into(), ..Default::default() };
            }
            reader.source = place.source_name();
        }
        Reader::Warehouse(_) | Reader::Stream(_) => {}
    }
}

#[component]
fn WarehouseFields(form: JobForm) -> impl IntoView {
    let reader = form.bind(|job| match &mut job.reader {
        Reader::Warehouse(reader) => Some(reader),
        _ => None,
    });
    let levels =
        move |table: &str| form.target.definition(table).unwrap_or_default().partition_columns;
    let choose = move |table: String| {
        let today = levels(&table).first().map(|level| format!("{}={DAILY}", level.name));
        let partitions = Vec::from_iter(today);
        reader.set(WarehouseReader { table, partitions, ..reader.get_untracked() });
    };
    let table = Bound::new(move || reader.get().table, choose);
    let names = Memo::new(move |_| named_options(form.target.table_names(), table.get()));
    let partitions = part(reader, |reader| &mut reader.partitions);
    view! {
        <Field label="Table" name="reader.table">
            <Select value=table options=names />
        </Field>
        <Show when=move || !levels(&table.get()).is_empty() || !partitions.get().is_empty()>
            <ListField
                form
                label="Partition"
                name="reader.partitions"
                items=partitions
                more="Add a partition"
                help="Such as `dt=${bizdate}` or `dt=2027*,site=eu`."
            />
        </Show>
        <TextField
            label="Filter"
            name="reader.filter"
            value=part(reader, |reader| &mut reader.filter)
            placeholder="status = 'paid'"
            help=FILTER_HELP
        />
    }
}
