//! A committed table, to read: its figures, its columns and its DDL.

use headrace_api::{
    table::{Column, Table, TableDefinition, TablePair},
    words::{grouped, size},
};
use leptos::prelude::*;

use super::{captured::is_derived, lifecycle, standing};
use crate::{
    editor::{CodeEditor, CodeText},
    pages::access::column_marks,
    ui::{Badge, Card, CopyButton, Deadline, Pager, Paging, RelativeTime, Tone, use_workspace},
};

#[component]
pub fn Facts(pair: TablePair, table: Table) -> impl IntoView {
    let (is_view, mut facts) = (table.definition.view.is_some(), Vec::new());
    let is_partitioned = !table.definition.partition_columns.is_empty();
    let has_files = !is_view && !is_derived(&table);
    if is_view {
        facts.push(("Kind", "View".into_any()));
    } else {
        facts.push(("Rows", grouped(table.rows).into_any()));
        facts.extend(has_files.then(|| ("Size", size(table.bytes).into_any())));
        facts.extend(is_partitioned.then(|| ("Partitions", grouped(table.partitions).into_any())));
        facts.push(match (table.expires_at, is_partitioned) {
            (Some(at), true) => ("Next partition expires", view! { <Deadline at /> }.into_any()),
            (Some(at), false) => ("Expires", view! { <Deadline at /> }.into_any()),
            (None, _) if table.lifecycle_disabled => ("Expires", "Lifecycle off".into_any()),
            (None, _) if table.definition.lifecycle_days.is_some() => ("Expires", "–".into_any()),
            (None, _) => ("Expires", "Never".into_any()),
        });
    }
    facts.extend([
        ("Updated", view! { <RelativeTime at=table.updated_at /> }.into_any()),
        ("Created by", table.created_by.into_any()),
        ("Definition", standing(&pair, use_workspace().env())),
    ]);
    facts.extend(has_files.then(|| ("Delta folder", folder(pair.warehouse, table.id.to_string()))));
    let fact = |(label, value): (&'static str, AnyView)| {
        view! {
            <div>
                <dt>{label}</dt>
                <dd>{value}</dd>
            </div>
        }
    };
    view! { <dl class="table-facts">{facts.into_iter().map(fact).collect_view()}</dl> }.into_any()
}

fn folder(bucket: Option<String>, id: String) -> AnyView {
    let (name, title) = match bucket {
        Some(bucket) => (format!("{bucket}/{id}"), format!("{bucket}/{id}")),
        None => (id.clone(), format!("warehouse/{id}, in the data directory")),
    };
    let shown = name.clone();
    view! {
        <code class="table-folder truncate" title=title>
            {shown}
        </code>
        <CopyButton text=name label="Copy the folder's name" />
    }
    .into_any()
}

#[component]
pub fn ColumnList(table: Table) -> impl IntoView {
    let (lifecycle, table) = (lifecycle(&table), table.definition);
    let (plain, total) = (table.columns.len(), table.all_columns().count());
    let paging = Paging::new(move || total);
    let row = move |(index, column): (usize, Column)| {
        let mark = match (index >= plain, column.not_null) {
            (true, _) => Some((Tone::Accent, "Partition")),
            (_, true) => Some((Tone::Neutral, "Not null")),
            _ => None,
        };
        let marks = column_marks(column.name.clone());
        view! {
            <tr>
                <td class="column-number">{index + 1}</td>
                <td>
                    <code>{column.name}</code>
                </td>
                <td>
                    <div class="row">
                        <code class="muted">{column.column_type.to_string()}</code>
                        {mark.map(|(tone, text)| view! { <Badge tone>{text}</Badge> })}
                        {marks}
                    </div>
                </td>
                <td class="column-comment">{column.comment}</td>
            </tr>
        }
    };
    let rows = move || {
        let shown = paging.shown();
        table
            .all_columns()
            .cloned()
            .enumerate()
            .take(shown.end)
            .skip(shown.start)
            .map(row)
            .collect_view()
    };
    view! {
        <Card title="Columns" description=lifecycle actions=move || view! { <Pager paging /> }>
            <table class="list">
                <thead>
                    <tr>
                        <th class="column-number">"#"</th>
                        <th>"Name"</th>
                        <th>"Type"</th>
                        <th>"Comment"</th>
                    </tr>
                </thead>
                <tbody>{rows}</tbody>
            </table>
        </Card>
    }
    .into_any()
}

#[component]
pub fn Ddl(table: TableDefinition) -> impl IntoView {
    let sql = CodeText::new(table.to_ddl());
    view! {
        <Card
            title=format!("As committed to {}", use_workspace().env().label())
            actions=move || view! { <CopyButton text=sql.text label="Copy the DDL" /> }
        >
            <CodeEditor code=sql label="Committed DDL" read_only=true />
        </Card>
    }
    .into_any()
}
