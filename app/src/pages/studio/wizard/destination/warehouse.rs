//! Writing a table of the warehouse.

use headrace_api::{
    sync::{Target, WarehouseTarget, WriteMode},
    table::{Column, PartitionPart, TableDefinition},
};
use leptos::prelude::*;

use crate::{
    pages::studio::wizard::{
        controls::{Advanced, TextField, as_names, part},
        create_table::CreateTableButton,
        findings::{fixed_value, is_dynamic, partition_value, stray_partition},
        form::JobForm,
        words::{DAILY, labelled, named_options, write_mode_label},
    },
    ui::{Bound, Button, Checkbox, Field, ProblemBox, Segmented, Select, TextInput},
};

/// Makes `table` the target. Each of its partition columns that is not taken `from_rows` keeps
/// the value it has, or gets `${bizdate}`.
pub fn fit_partition(
    target: &mut WarehouseTarget,
    table: &TableDefinition,
    from_rows: &dyn Fn(&Column) -> bool,
) {
    let part = |level: &Column| PartitionPart {
        column: level.name.clone(),
        value: fixed_value(target, level).unwrap_or(DAILY).into(),
    };
    let levels = &table.partition_columns;
    target.partition = levels.iter().filter(|level| !from_rows(level)).map(part).collect();
    target.dynamic_partitions = target.partition.len() < levels.len();
    target.table.clone_from(&table.name);
}

#[component]
pub fn WarehouseFields(form: JobForm) -> impl IntoView {
    let target = form.bind(|job| match &mut job.writer.target {
        Target::Warehouse(target) => Some(target),
        _ => None,
    });
    let choose = move |name: String| {
        let Some(table) = form.target.definition(&name) else { return };
        let (mut chosen, job) = (target.get_untracked(), form.job.get_untracked());
        fit_partition(&mut chosen, &table, &|level| is_dynamic(&job, level));
        target.set(chosen);
    };
    let table = Bound::new(move || target.get().table, choose);
    let names = Memo::new(move |_| named_options(form.target.table_names(), table.get()));
    let levels = Memo::new(move |_| form.target.table.get().unwrap_or_default().partition_columns);
    let partition = move || {
        let field = |(index, column)| view! { <PartitionField form target index column /> };
        let levels = levels.get();
        untrack(|| levels.into_iter().enumerate().map(field).collect_view())
    };
    let has_stray_parts = move || {
        form.target
            .table
            .get()
            .is_some_and(|table| stray_partition(&form.job.read(), &table).is_some())
    };
    let mode = part(target, |target| &mut target.mode);
    let mode_help = Signal::derive(move || {
        let (job, levels) = (form.job.get(), levels.get());
        match mode.get() {
            WriteMode::Merge if levels.iter().any(|level| !is_dynamic(&job, level)) => {
                "Each row replaces the one with its key in the partition, or is added."
            }
            WriteMode::Merge => "Each row replaces the one with its key, or is added.",
            WriteMode::Append if !job.repeats_rows() => "Adds the new rows, each of them once.",
            WriteMode::Append => "Adds to what is there, so running twice writes the rows twice.",
            _ if levels.is_empty() => {
                "Replaces all the table's rows in one step. A failed run leaves them as they were."
            }
            _ if levels.iter().any(|level| is_dynamic(&job, level)) => {
                "Replaces the partitions that get rows, in one step. The others stay."
            }
            _ => "Replaces the partition in one step. A failed run leaves it as it was.",
        }
        .to_owned()
    });
    let key = as_names(part(target, |target| &mut target.key));
    let empty_as_null = part(target, |target| &mut target.empty_as_null);
    view! {
        <div class="target-table">
            <Field label="Target table" name="writer.target.table">
                <Select value=table options=names />
            </Field>
            <CreateTableButton form />
        </div>
        <ProblemBox
            problem=Signal::derive(move || form.target.tables.problem())
            on_retry=move || form.target.tables.refetch()
        />
        {partition}
        <Show when=has_stray_parts>
            <Button on:click=move |_| choose(
                table.get(),
            )>"Drop the partition columns that are gone"</Button>
        </Show>
        <Field label="Write mode" name="writer.target.mode" help=mode_help>
            <Segmented
                label="Write mode"
                value=mode
                options=labelled(WriteMode::ALL, write_mode_label)
            />
        </Field>
        <Show when=move || mode.get() == WriteMode::Merge || !key.get().is_empty()>
            <TextField
                label="Key"
                name="writer.target.key"
                value=key
                placeholder="The source's primary key"
                help="The target's columns that tell rows apart, with commas between them."
            />
        </Show>
        <Advanced is_set=empty_as_null.get_untracked()>
            <Checkbox checked=empty_as_null label="Write empty strings as NULL" />
        </Advanced>
    }
}

#[component]
fn PartitionField(
    form: JobForm,
    target: Bound<WarehouseTarget>,
    index: usize,
    column: Column,
) -> impl IntoView {
    let (label, choice_label) =
        (format!("Partition {}", column.name), format!("Values of partition {}", column.name));
    let column = StoredValue::new(column);
    let from_rows = Memo::new(move |_| is_dynamic(&form.job.read(), &column.read_value()));
    // No value stands for "from the rows".
    let set = move |value: Option<String>| {
        let (Some(table), job) = (form.target.table.get_untracked(), form.job.get_untracked())
        else {
            return;
        };
        let (mut changed, own) = (target.get_untracked(), column.get_value());
        fit_partition(&mut changed, &table, &|level| {
            if *level == own { value.is_none() } else { is_dynamic(&job, level) }
        });
        if let (Some(part), Some(value)) =
            (changed.partition.iter_mut().find(|p| p.column == own.name), value)
        {
            part.value = value;
            form.unpair(&own.name);
        }
        target.set(changed);
    };
    let value = Bound::new(
        move || fixed_value(&target.get(), &column.read_value()).unwrap_or_default().to_owned(),
        move |value| set(Some(value)),
    );
    let choice =
        Bound::new(move || from_rows.get(), move |rows: bool| set((!rows).then(|| DAILY.into())));
    let choices = vec![(false, "Fixed value".to_owned()), (true, "From the rows".to_owned())];
    let help = Signal::derive(move || {
        let column = column.get_value();
        match partition_value(&form.job.read(), &column, &form.params.read()) {
            _ if from_rows.get() => format!(
                "Each row goes to the partition of its `{}`, which is mapped like any column.",
                column.name
            ),
            Ok(value) => format!("Now writes to `{}={value}`.", column.name),
            Err(problem) => problem.message,
        }
    });
    view! {
        <div class="wizard-choice">
            <Field label name=format!("writer.target.partition.{index}") help>
                <TextInput value mono=true disabled=from_rows />
            </Field>
            <Select value=choice options=choices attr:aria-label=choice_label />
        </div>
    }
}
