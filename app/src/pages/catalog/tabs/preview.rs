//! A table's first rows.

use headrace_api::table::TableDefinition;
use leptos::prelude::*;

use super::{
    Subject, first_rows_sql,
    partition_choice::{PartitionChoice, Preset},
    rows::Rows,
};
use crate::ui::Card;

pub fn view(subject: Subject, table: TableDefinition) -> AnyView {
    let choice = PartitionChoice::new(subject, &table, Preset::Latest);
    let rows = Rows::new(Memo::new(move |_| {
        Some(first_rows_sql(&table, &choice.chosen.get()?.map(|it| it.values).unwrap_or_default()))
    }));
    let description = Signal::derive(move || rows.extent());
    view! {
        <Card title="Preview" description actions=move || (choice.picker(), rows.query_link())>
            {choice.problem()}
            {rows.grid(None)}
        </Card>
    }
    .into_any()
}
