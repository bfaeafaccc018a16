//! The fields that each kind of rule has.

use headrace_api::{
    quality::{Measure, RuleKind},
    table::{ListTables, TableDefinition},
};
use leptos::prelude::*;

use super::{Subject, draft::Draft};
use crate::{
    client::use_load,
    ui::{Bound, Checkbox, ColumnTicks, Field, ProblemBox, Select, TextArea, TextInput},
};

type TextField = fn(&mut Draft) -> &mut String;

pub(super) fn of_kind(kind: RuleKind, subject: Subject, draft: Bound<Draft>) -> AnyView {
    let names = subject.table.with_value(column_names);
    let column = || column(names.clone(), draft);
    let ticks = |help| {
        let (names, chosen) = (names.clone(), draft.field(|it| &mut it.columns));
        view! { <ColumnTicks label="Columns" help names chosen /> }.into_any()
    };
    let bounds = |help| {
        let min = text("At least", "min", help, draft, |it| &mut it.min);
        pair(min, text("At most", "max", "", draft, |it| &mut it.max))
    };
    let mut fields = match kind {
        RuleKind::RowCount => vec![bounds("Rows in each written partition.")],
        RuleKind::NotNull => vec![column()],
        RuleKind::Unique => vec![ticks("No two rows of a partition agree in all of them.")],
        RuleKind::Range => vec![column(), bounds("As a result shows the values.")],
        RuleKind::AcceptedValues => {
            let checked = draft.field(|it| &mut it.accepts_empty);
            let empty = view! { <Checkbox checked label="The empty string too" /> }.into_any();
            let values = draft.field(|it| &mut it.values);
            vec![column(), area("Values", "values", "One on each line.", values), empty]
        }
        RuleKind::Pattern => {
            let help = "A regular expression, which the whole value has to match.";
            vec![column(), text("Pattern", "pattern", help, draft, |it| &mut it.pattern)]
        }
        RuleKind::Reference => vec![ticks("In the order of ticking."), reference(subject, draft)],
        RuleKind::Change => change(names.clone(), draft),
        RuleKind::Sql => {
            let help = "The table's name stands for the written partitions. Return the offending \
                        rows or, with a bound below, one number.";
            vec![area("Query", "query", help, draft.field(|it| &mut it.query)), bounds("")]
        }
    };
    if kind.counts_offenders() {
        let help = "The percentage of a partition's rows that may offend. None, if left empty.";
        fields.push(text("Tolerance", "tolerance", help, draft, |it| &mut it.tolerance));
    }
    fields.into_any()
}

fn column_names(table: &TableDefinition) -> Vec<String> {
    table.all_columns().map(|column| column.name.clone()).collect()
}

fn pair(left: AnyView, right: AnyView) -> AnyView {
    view! { <div class="rule-pair">{left} {right}</div> }.into_any()
}

fn text(
    label: &'static str,
    name: &'static str,
    help: &'static str,
    draft: Bound<Draft>,
    field: TextField,
) -> AnyView {
    let help = Some(help.to_owned()).filter(|help| !help.is_empty());
    view! {
        <Field label name help>
            <TextInput value=draft.field(field) mono=true />
        </Field>
    }
    .into_any()
}

fn area(
    label: &'static str,
    name: &'static str,
    help: &'static str,
    value: Bound<String>,
) -> AnyView {
    view! {
        <Field label name help>
            <TextArea value rows=5 mono=true />
        </Field>
    }
    .into_any()
}

fn column(names: Vec<String>, draft: Bound<Draft>) -> AnyView {
    let options = Vec::from_iter(names.into_iter().map(|name| (name.clone(), name)));
    view! {
        <Field label="Column" name="column">
            <Select value=draft.field(|it| &mut it.column) options />
        </Field>
    }
    .into_any()
}

fn reference(Subject { workspace, .. }: Subject, draft: Bound<Draft>) -> AnyView {
    let pairs = use_load(move || ListTables { workspace: workspace.name() });
    let tables = Memo::new(move |_| {
        let pairs = pairs.get().into_iter().flatten();
        Vec::from_iter(pairs.filter_map(|pair| Some(pair.dev?.definition)))
    });
    let options = Signal::derive(move || {
        tables.read().iter().map(|table| (table.name.clone(), table.name.clone())).collect()
    });
    let chosen = Memo::new(move |_| draft.get().table);
    let choose = move |table| draft.update(|it| (it.table, it.table_columns) = (table, Vec::new()));
    let ticks = move || {
        let names = tables.read().iter().find(|it| it.name == *chosen.read()).map(column_names)?;
        let chosen = draft.field(|it| &mut it.table_columns);
        Some(view! { <ColumnTicks label="Its columns" names chosen /> })
    };
    view! {
        <Field label="Found in" name="table">
            <Select value=Bound::new(move || chosen.get(), choose) options />
        </Field>
        <ProblemBox problem=Signal::derive(move || pairs.problem()) />
        {ticks}
    }
    .into_any()
}

fn change(names: Vec<String>, draft: Bound<Draft>) -> Vec<AnyView> {
    let measures =
        [(Measure::Rows, "The number of rows"), (Measure::Sum, "A sum"), (Measure::Mean, "A mean")];
    let options = Vec::from(measures.map(|(measure, label)| (measure, label.to_owned())));
    let is_of_column = Memo::new(move |_| draft.get().measure != Measure::Rows);
    let measure = view! {
        <Field label="Measure" name="measure">
            <Select value=draft.field(|it| &mut it.measure) options />
        </Field>
        {move || is_of_column.get().then(|| column(names.clone(), draft))}
    };
    let checked = draft.field(|it| &mut it.average);
    vec![
        measure.into_any(),
        text("Days back", "days", "", draft, |it| &mut it.days),
        view! { <Checkbox checked label="Against the mean of all those days" /> }.into_any(),
        pair(
            text("Drops by at most (%)", "max_drop", "", draft, |it| &mut it.max_drop),
            text("Rises by at most (%)", "max_rise", "", draft, |it| &mut it.max_rise),
        ),
    ]
}
