//! The rules that hold for all tables: which rows, under which names, and for how long.

use headrace_api::{
    Problem, Result,
    database_sync::{DatabaseSync, IncrementRule, MAX_CONNECTIONS},
    table::PartitionPart,
    words::grouped,
};
use leptos::prelude::*;

use super::{DatabaseForm, facts::partition_text};
use crate::{
    pages::{
        studio::{CheckedField, as_names, optional, text_of, whole_number},
        sync::start::{Answer, Rows},
    },
    ui::{Bound, Card, Checkbox, Field, Glyph, Icon, Segmented, Select, TextInput},
};

const DAILY: &str = "dt=${bizdate}";
const EXAMPLES: usize = 8;

pub fn view(form: DatabaseForm) -> AnyView {
    view! {
        <div class="stream-choice">
            <div class="stack">{rows(form.sync)} {storage(form.sync)} {reading(form.sync)}</div>
            {examples(form)}
        </div>
    }
    .into_any()
}

fn rows(sync: Bound<DatabaseSync>) -> AnyView {
    let answer = Memo::new(move |_| Rows::of(sync.get().increment.as_ref()));
    let value =
        Bound::new(move || answer.get(), move |rows: Rows| sync.update(|it| rows.apply(it)));
    let options: Vec<_> = Rows::ALL.iter().map(|&it| (it, it.card().title.to_owned())).collect();
    let rule = Bound::new(
        move || sync.get().increment.unwrap_or_default(),
        move |rule: IncrementRule| sync.update(|it| it.increment = Some(rule)),
    );
    let overlap = move |text: String| {
        whole_number(&text).map(|seconds| rule.update(|it| it.overlap_seconds = seconds.into()))
    };
    view! {
        <Card title="Which rows">
            <div class="card-body stack sync-rows">
                <Segmented label="Which rows" value options />
                <Show
                    when=move || answer.get() != Rows::All
                    fallback=|| {
                        view! {
                            <p class="muted">"Each run replaces a table's rows in one step."</p>
                        }
                    }
                >
                    <div class="field-row">
                        <Field
                            label="Columns that tell a change"
                            name="increment.columns"
                            help="A table uses the first that it has, and is merged by its key. One without either is loaded whole."
                        >
                            <TextInput
                                value=as_names(rule.field(|it| &mut it.columns))
                                mono=true
                                placeholder="updated_at"
                            />
                        </Field>
                        <CheckedField
                            label="Overlap in seconds"
                            saved=Signal::derive(move || rule.get().overlap_seconds.to_string())
                            apply=overlap
                            help=Some(
                                "How far back a run looks for transactions that committed late.",
                            )
                        />
                    </div>
                </Show>
            </div>
        </Card>
    }
    .into_any()
}

fn read_partition(text: &str) -> Result<Vec<PartitionPart>> {
    let part = |text: &str| {
        let (column, value) = text.split_once('=')?;
        Some(PartitionPart { column: column.trim().into(), value: value.trim().into() })
    };
    text.split(',').map(part).collect::<Option<_>>().ok_or_else(|| {
        Problem::invalid(format!("Write a column and its value, such as `{DAILY}`."))
    })
}

fn storage(sync: Bound<DatabaseSync>) -> AnyView {
    let partition = sync.field(|it| &mut it.partition);
    let is_partitioned = Bound::new(
        move || !partition.get().is_empty(),
        move |on| partition.set(read_partition(DAILY).ok().filter(|_| on).unwrap_or_default()),
    );
    let days = sync.field(|it| &mut it.lifecycle_days);
    view! {
        <Card title="In the warehouse">
            <div class="card-body stack">
                <div class="field-row">
                    <Field
                        label="Table names"
                        name="naming"
                        help="From `{table}`, `{database}` and `{source}`, such as `ods_{table}`."
                    >
                        <TextInput value=sync.field(|it| &mut it.naming) mono=true />
                    </Field>
                    <CheckedField
                        label="Lifecycle in days"
                        saved=Signal::derive(move || text_of(days.get()))
                        apply=move |text: String| {
                            optional(&text, whole_number).map(|it| days.set(it))
                        }
                        placeholder="For ever"
                        help=Some("Data that has not changed for this long is removed.")
                    />
                </div>
                <Checkbox
                    checked=is_partitioned
                    label="Partition the tables"
                    help="Each business date then keeps its own rows."
                />
                <Show when=move || is_partitioned.get()>
                    <CheckedField
                        label="Partition"
                        saved=Signal::derive(move || partition_text(&partition.get()))
                        apply=move |text: String| read_partition(&text).map(|it| partition.set(it))
                        help=Some("The one that a run writes. Commas part its levels.")
                    />
                </Show>
            </div>
        </Card>
    }
    .into_any()
}

fn reading(sync: Bound<DatabaseSync>) -> AnyView {
    let connections: Vec<_> = (1..=MAX_CONNECTIONS).map(|it| (it, it.to_string())).collect();
    let (replace, zero_dates) =
        (sync.field(|it| &mut it.replace_existing), sync.field(|it| &mut it.zero_dates_as_null));
    view! {
        <details class="advanced" open=replace.get_untracked() || zero_dates.get_untracked()>
            <summary>"More settings"</summary>
            <div class="stack">
                <Field
                    label="Connections"
                    name="connections"
                    help="The most that are open to a data source at once. All tables share them."
                >
                    <Select value=sync.field(|it| &mut it.connections) options=connections />
                </Field>
                <Checkbox
                    checked=replace
                    label="Take over tables that are there"
                    help="A warehouse table of the same name then loses the rows that it has from elsewhere."
                />
                <Checkbox checked=zero_dates label="Read the date 0000-00-00 as NULL" />
            </div>
        </details>
    }
    .into_any()
}

/// The first tables' names, as they are typed.
fn examples(DatabaseForm { picker, checked, .. }: DatabaseForm) -> AnyView {
    let names = Memo::new(move |last: Option<&Vec<(String, String)>>| {
        let picks =
            checked.get().ok().and_then(|sync| picker.catalog.with(|it| sync.pick(it).ok())?);
        let names =
            picks.map(|it| it.tables.iter().map(|it| (it.label(), it.target.clone())).collect());
        names.or_else(|| last.cloned()).unwrap_or_default()
    });
    let line = |(from, target): &(String, String)| {
        view! {
            <li>
                <code class="muted">{from.clone()}</code>
                <Icon glyph=Glyph::ArrowRight />
                <code>{target.clone()}</code>
            </li>
        }
    };
    let more = move || {
        let more = names.read().len().checked_sub(EXAMPLES).filter(|more| *more > 0)?;
        Some(view! { <li class="caption">{format!("and {} more", grouped(more as u64))}</li> })
    };
    view! {
        <Card title="Names" description="Tables and columns that come later follow the same rules.">
            <ul class="card-body sync-names">
                {move || names.read().iter().take(EXAMPLES).map(line).collect_view()} {more}
            </ul>
        </Card>
    }
    .into_any()
}
