//! Reading a MySQL or PostgreSQL table or query.

use headrace_api::sync::{DatabaseReader, Reader};
use leptos::prelude::*;

use super::FILTER_HELP;
use crate::{
    pages::studio::wizard::{
        controls::{Advanced, ListField, TextField, part},
        form::JobForm,
        place::TableField,
        words::named_options,
    },
    ui::{Bound, Field, Segmented, Select, TextArea},
};

#[component]
pub fn DatabaseFields(form: JobForm) -> impl IntoView {
    let reader = form.bind(|job| match &mut job.reader {
        Reader::Mysql(reader) | Reader::Postgres(reader) => Some(reader),
        _ => None,
    });
    let query = part(reader, |reader| &mut reader.query);
    let (wants_query, set_aside) = (RwSignal::new(false), StoredValue::new(String::new()));
    let is_query = Memo::new(move |_| wants_query.get() || reader.get().has_query());
    let switch = move |to_query: bool| {
        if to_query != is_query.get_untracked() {
            wants_query.set(to_query);
            let other = set_aside.get_value();
            set_aside.set_value(query.get_untracked());
            query.set(if to_query { other } else { String::new() });
        }
    };
    let typed_query = Bound::new(
        move || query.get(),
        move |text| {
            wants_query.set(true);
            query.set(text);
        },
    );
    let fields = move || {
        if !is_query.get() {
            return untrack(|| view! { <TableFields form reader /> }.into_any());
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
    let session_sql = part(reader, |reader| &mut reader.session_sql);
    view! {
        <Segmented
            label="Rows to read"
            value=Bound::new(move || is_query.get(), switch)
            options=vec![(false, "A table".to_owned()), (true, "A query".to_owned())]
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
