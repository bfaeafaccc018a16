//! Reading many tables of one shape as one.

use headrace_api::sync::DatabaseReader;
use leptos::prelude::*;

use super::FILTER_HELP;
use crate::{
    pages::{studio::wizard::controls::TextField, sync::ShardFields},
    ui::{Bound, Checkbox},
};

#[component]
pub fn ShardsFields(reader: Bound<DatabaseReader>) -> impl IntoView {
    let with_origin = Bound::new(
        move || !reader.get().without_origin,
        move |wanted: bool| reader.update(|it| it.without_origin = !wanted),
    );
    view! {
        <ShardFields
            source=Memo::new(move |_| reader.get().source)
            sets=reader.field(|it| &mut it.shards)
            path="reader.shards"
        />
        <Checkbox
            checked=with_origin
            label="Add columns for each row's origin"
            help="With them, equal keys in two shards stay two rows."
        />
        <TextField
            label="Filter"
            name="reader.filter"
            value=reader.field(|it| &mut it.filter)
            placeholder="status = 'paid'"
            help=FILTER_HELP
        />
    }
}
