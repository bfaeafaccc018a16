//! Reading a MySQL or PostgreSQL table, shards or query.

use std::mem::swap;

use headrace_api::{
    shards::ShardSet,
    sync::{DatabaseReader, Reader},
};
use leptos::prelude::*;

use super::{FILTER_HELP, shards::ShardsFields};
use crate::{
    pages::studio::wizard::{
        controls::{Advanced, ListField, TextField, part},
        form::JobForm,
        place::TableField,
        words::named_options,
    },
    ui::{Bound, Field, Segmented, Select, TextArea},
};

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Table,
    Shards,
    Query,
}

impl Reading {
    /// Exchanges the part that says what it reads.
    fn swap(self, one: &mut DatabaseReader, other: &mut DatabaseReader) {
        match self {
            Self::Table => {}
            // Beside shards, the table's name would be their title.
            Self::Shards => {
                swap(&mut one.shards, &mut other.shards);
                swap(&mut one.table, &mut other.table);
            }
            Self::Query => swap(&mut one.query, &mut other.query),
        }
    }
}

#[component]
pub fn DatabaseFields(form: JobForm) -> impl IntoView {
    let reader = form.bind(|job| match &mut job.reader {
        Reader::Mysql(reader) | Reader::Postgres(reader) => Some(reader),
        _ => None,
    });
    let query = part(reader, |reader| &mut reader.query);
    let (wants_query, set_aside) =
        (RwSignal::new(false), StoredValue::new(DatabaseReader::default()));
    let reading = Memo::new(move |_| match reader.get() {
        reader if wants_query.get() || reader.has_query() => Reading::Query,
        reader if !reader.shards.is_empty() => Reading::Shards,
        _ => Reading::Table,
    });
    // What was typed for a way of reading comes back with it.
    let switch = move |to: Reading| {
        let (from, mut now) = (reading.get_untracked(), reader.get_untracked());
        if to == from {
            return;
        }
        set_aside.update_value(|kept| [from, to].iter().for_each(|it| it.swap(&mut now, kept)));
        if to == Reading::Shards && now.shards.is_empty() {
            now.shards.push(ShardSet::default());
        }
        wants_query.set(to == Reading::Query);
        reader.set(now);
    };
    let typed_query = Bound::new(
        move || query.get(),
        move |text| {
            wants_query.set(true);
            query.set(text);
        },
    );
    let fields = move || {
        match reading.get() {
            Reading::Table => return untrack(|| view! { <TableFields form reader /> }.into_any()),
            Reading::Shards => return untrack(|| view! { <ShardsFields reader /> }.into_any()),
            Reading::Query => {}
        }
        // A job without a query lacks a table.
        let name = move || {
            Some(if reader.get().has_query() { "reader.query" } else { "reader.table" }.to_owned())
        };
        view! {
            <Field
                label="SQL query"
                name=Signal::derive(name)
                help="One `SELECT`, which may hold `${bizdate}`. One connection reads it."
            >
                <TextArea
                    value=typed_query
                    mono=true
                    rows=9
                    placeholder="SELECT id, total\nFROM orders\nWHERE day = '${bizdate}'"
                />
            </Field>
        }
        .into_any()
    };
    let readings =
        [(Reading::Table, "A table"), (Reading::Shards, "Shards"), (Reading::Query, "A query")];
    let readings = readings.map(|(reading, label)| (reading, label.to_owned())).to_vec();
    let session_sql = part(reader, |reader| &mut reader.session_sql);
    view! {
        <Segmented
            label="Rows to read"
            value=Bound::new(move || reading.get(), switch)
            options=readings
        />
        {fields}
        <Advanced is_set=!session_sql.get_untracked().is_empty()>
            <ListField
                form
                label="Session statement"
                name="reader.session_sql"
                items=session_sql
                more="Add a statement"
                help="A `SET` that each connection runs first."
            />
        </Advanced>
    }
}

#[component]
fn TableFields(form: JobForm, reader: Bound<DatabaseReader>) -> impl IntoView {
    let table = Bound::new(
        move || reader.get().table,
        move |table| {
            reader.set(DatabaseReader {
                table,
                split_key: String::new(),
                ..reader.get_untracked()
            });
        },
    );
    let split_key = part(reader, |reader| &mut reader.split_key);
    let keys = Memo::new(move |_| {
        let columns = form.preview.columns.get().unwrap_or_default();
        let default = match columns.iter().find(|column| column.primary_key) {
            Some(key) => format!("Primary key ({})", key.name),
            None => "Automatic".into(),
        };
        let names = columns.into_iter().map(|column| column.name).collect();
        [vec![(String::new(), default)], named_options(names, split_key.get())].concat()
    });
    view! {
        <TableField
            form
            label="Table"
            name="reader.table"
            source=part(reader, |reader| &mut reader.source)
            value=table
        />
        <TextField
            label="Filter"
            name="reader.filter"
            value=part(reader, |reader| &mut reader.filter)
            placeholder="updated_at >= '${bizdate}'"
            help=FILTER_HELP
        />
        <Field
            label="Split key"
            name="reader.split_key"
            help="A large table is read in parallel, by ranges of this column."
        >
            <Select value=split_key options=keys />
        </Field>
    }
}
