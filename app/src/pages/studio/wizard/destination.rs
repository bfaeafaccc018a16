//! The second step: where to write.

use headrace_api::{
    params::BIZDATE,
    sync::{WriteMode, Writer},
    table::{Column, PartitionPart, TableDefinition},
};
use leptos::prelude::*;

use super::{Step, findings::partition_value, form::JobForm, source::named_options};
use crate::ui::{
    Badge, Bound, Button, Checkbox, Field, Fields, ProblemBox, Segmented, Select, TextInput,
};

pub fn mode_label(mode: WriteMode) -> &'static str {
    match mode {
        WriteMode::Overwrite => "Insert Overwrite",
        WriteMode::Append => "Insert Into",
    }
}

/// Gives each of the table's partition columns, and no other, the value it has or `${bizdate}`.
fn fit_partition(writer: &mut Writer, table: &TableDefinition) {
    let part = |Column { name, .. }: &Column| {
        let known = writer.partition.iter().find(|part| part.column.to_lowercase() == *name);
        let value = known.map_or(format!("${{{BIZDATE}}}"), |part| part.value.clone());
        PartitionPart { column: name.clone(), value }
    };
    writer.partition = table.partition_columns.iter().map(part).collect();
}

#[component]
pub fn DestinationStep(form: JobForm) -> impl IntoView {
    let tables = Memo::new(move |_| {
        let tables = form.tables.get().into_iter().flatten().filter_map(|table| table.dev);
        tables.map(|table| table.definition).collect::<Vec<_>>()
    });
    let choose = move |name: String| {
        if let Some(table) = tables.get().iter().find(|table| table.name == name) {
            form.change(|job| {
                job.writer.table = name;
                fit_partition(&mut job.writer, table);
            });
        }
    };
    let table = Bound::new(move || form.job.read().writer.table.clone(), choose);
    let names = Memo::new(move |_| {
        named_options(tables.get().into_iter().map(|table| table.name), table.get())
    });
    let levels = Memo::new(move |_| {
        form.target.get().map(|table| table.partition_columns).unwrap_or_default()
    });
    let partition = move || {
        let field = |(index, column)| view! { <PartitionField form index column /> };
        levels.get().into_iter().enumerate().map(field).collect_view()
    };
    let has_stray_parts = move || {
        form.target.read().is_some() && form.job.read().writer.partition.len() > levels.read().len()
    };
    let mode = form.bind(|job| Some(&mut job.writer.mode));
    let modes: Vec<_> =
        WriteMode::ALL.iter().map(|&mode| (mode, mode_label(mode).to_owned())).collect();
    let mode_help = Signal::derive(move || match (mode.get(), levels.read().is_empty()) {
        (WriteMode::Append, _) => {
            "Adds to what is there, so running twice writes the rows twice.".to_owned()
        }
        (_, true) => {
            "Replaces all the table's rows in one step. A failed run leaves them as they were."
                .to_owned()
        }
        (_, false) => {
            "Replaces the partition in one step. A failed run leaves it as it was.".to_owned()
        }
    });
    let empty_as_null = form.bind(|job| Some(&mut job.writer.empty_as_null));
    view! {
        <div class="wizard-split">
            <Fields problem=form.problem_signal(Step::Destination)>
                <Field label="Target table" name="writer.table">
                    <Select value=table options=names />
                </Field>
                <ProblemBox
                    problem=Signal::derive(move || form.tables.problem())
                    on_retry=move || form.tables.refetch()
                />
                <Show when=move || form.tables.with(|_| tables.read().is_empty()) == Some(true)>
                    <p class="muted">
                        "Development has no table yet. "
                        <a href=form.bench.workspace.href("catalog")>"Create one"</a>
                    </p>
                </Show>
                {partition}
                <Show when=has_stray_parts>
                    <Button on:click=move |_| choose(
                        table.get().to_lowercase(),
                    )>"Drop the partition columns that are gone"</Button>
                </Show>
                <Field label="Write mode" name="writer.mode" help=mode_help>
                    <Segmented label="Write mode" value=mode options=modes />
                </Field>
                <Checkbox checked=empty_as_null label="Write empty strings as NULL" />
            </Fields>
            <TargetColumns target=form.target />
        </div>
    }
}

#[component]
fn PartitionField(form: JobForm, index: usize, column: Column) -> impl IntoView {
    let label = format!("Partition {}", column.name);
    let column = StoredValue::new(column);
    let value = Bound::new(
        move || {
            let mut parts = form.job.get().writer.partition.into_iter();
            parts
                .find(|part| part.column.to_lowercase() == column.read_value().name)
                .unwrap_or_default()
                .value
        },
        move |value| {
            let Some(table) = form.target.get_untracked() else { return };
            form.change(|job| {
                fit_partition(&mut job.writer, &table);
                job.writer.partition[index].value = value;
            });
        },
    );
    let help = Signal::derive(move || {
        let column = column.get_value();
        let value = partition_value(&form.job.read().writer, &column, &form.params.read());
        value.map_or_else(
            |problem| problem.message,
            |value| format!("Now writes to `{}={value}`.", column.name),
        )
    });
    view! {
        <Field label name=format!("writer.partition.{index}") help>
            <TextInput value mono=true />
        </Field>
    }
}

#[component]
fn TargetColumns(target: Memo<Option<TableDefinition>>) -> impl IntoView {
    let row = |column: Column, is_partition: bool| {
        let mark =
            if is_partition { Some("Partition") } else { column.not_null.then_some("NOT NULL") };
        view! {
            <tr>
                <td>{column.name}</td>
                <td>
                    {column.column_type.to_string()}
                    {mark.map(|mark| view! { <Badge>{mark}</Badge> })}
                </td>
                <td class="preview-comment">{column.comment}</td>
            </tr>
        }
    };
    let body = move || {
        match target.get() {
        None => view! { <p class="preview-note">"The table's columns appear here once it is chosen."</p> }.into_any(),
        Some(TableDefinition { columns, partition_columns, .. }) => {
            let rows = columns.into_iter().map(|column| row(column, false));
            let rows = rows.chain(partition_columns.into_iter().map(|column| row(column, true)));
            view! {
                <table>
                    <thead>
                        <tr>
                            <th>"Name"</th>
                            <th>"Type"</th>
                            <th>"Comment"</th>
                        </tr>
                    </thead>
                    <tbody>{rows.collect_view()}</tbody>
                </table>
            }
            .into_any()
        }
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
