//! The target's columns, beside the form.

use headrace_api::{source::SourceColumn, table::Column};
use leptos::prelude::*;

use crate::{
    pages::studio::wizard::{form::JobForm, target::Shape},
    ui::{Badge, Skeleton},
};

#[derive(Clone, Default, PartialEq)]
struct Row {
    name: String,
    type_label: String,
    mark: Option<&'static str>,
    comment: String,
}

impl Row {
    fn of_table(column: Column, is_partition: bool) -> Self {
        let Column { name, column_type, not_null, comment, .. } = column;
        let mark = if is_partition { Some("Partition") } else { not_null.then_some("NOT NULL") };
        Self { name, type_label: column_type.to_string(), mark, comment }
    }

    fn of_source(
        SourceColumn { name, source_type, primary_key, comment, .. }: SourceColumn,
    ) -> Self {
        Self { name, type_label: source_type, mark: primary_key.then_some("Key"), comment }
    }
}

#[component]
pub fn TargetColumns(form: JobForm) -> impl IntoView {
    let target = form.target;
    let rows = Memo::new(move |_| match (target.table.get(), target.remote.get()) {
        (Some(table), _) => {
            let levels =
                table.partition_columns.into_iter().map(|level| Row::of_table(level, true));
            table
                .columns
                .into_iter()
                .map(|column| Row::of_table(column, false))
                .chain(levels)
                .collect()
        }
        (None, Some(table)) => table.columns.into_iter().map(Row::of_source).collect(),
        (None, None) if target.shape.get() == Shape::Any => {
            let name = |name: &str| Row { name: name.into(), ..Row::default() };
            form.job.read().writer.listed().map(name).collect()
        }
        (None, None) => Vec::new(),
    });
    let note = Memo::new(move |_| match *target.shape.read() {
        Shape::Any => "It gets the columns that you map in the next step.",
        _ if form.job.read().writer.target.warehouse().is_none() => {
            "The table's columns appear here once it is chosen."
        }
        _ if form.preview.columns.read().is_none() => {
            "Choose a table. Once the source can be read, you can also create one for it."
        }
        _ => "Choose a table, or create one from the source's columns.",
    });
    let row = |Row { name, type_label, mark, comment }| {
        view! {
            <tr>
                <td>{name}</td>
                <td>{type_label} {mark.map(|mark| view! { <Badge>{mark}</Badge> })}</td>
                <td class="preview-comment">{comment}</td>
            </tr>
        }
    };
    let body = move || match rows.get() {
        _ if target.remote.pending() => view! { <Skeleton /> }.into_any(),
        rows if rows.is_empty() => view! { <p class="preview-note">{note}</p> }.into_any(),
        rows => {
            let has_types = rows.iter().any(|row| !row.type_label.is_empty());
            let has_comments = rows.iter().any(|row| !row.comment.is_empty());
            view! {
                <table>
                    <thead>
                        <tr>
                            <th>"Name"</th>
                            <th>{has_types.then_some("Type")}</th>
                            <th>{has_comments.then_some("Comment")}</th>
                        </tr>
                    </thead>
                    <tbody>{rows.into_iter().map(row).collect_view()}</tbody>
                </table>
            }
            .into_any()
        }
    };
    view! {
        <section class="preview" aria-label="Target columns">
            <header>
                <h3>"Columns"</h3>
            </header>
            <div class="preview-body" tabindex="0">
                {body}
            </div>
        </section>
    }
}
