//! A committed table, to read: its figures, its columns and its DDL.

use headrace_api::{
    table::{Column, Table, TableDefinition, TablePair},
    words::{count, grouped, size},
};
use leptos::prelude::*;

use super::standing;
use crate::{
    editor::{CodeEditor, CodeText},
    ui::{Badge, Card, CopyButton, Pager, Paging, RelativeTime, Tone, use_workspace},
};

#[component]
pub fn Facts(pair: TablePair, table: Table) -> impl IntoView {
    let is_partitioned = !table.definition.partition_columns.is_empty();
    let partitions = if is_partitioned { grouped(table.partitions) } else { "–".into() };
    let folder = table.id.to_string();
    let (shown, title) = (folder.clone(), format!("warehouse/{folder}, in the data directory"));
    view! {
        <dl class="table-facts">
            <div>
                <dt>"Rows"</dt>
                <dd>{grouped(table.rows)}</dd>
            </div>
            <div>
                <dt>"Size"</dt>
                <dd>{size(table.bytes)}</dd>
            </div>
            <div>
                <dt>"Partitions"</dt>
                <dd>{partitions}</dd>
            </div>
            <div>
                <dt>"Updated"</dt>
                <dd>
                    <RelativeTime at=table.updated_at />
                </dd>
            </div>
            <div>
                <dt>"Definition"</dt>
                <dd>{standing(&pair, use_workspace().env())}</dd>
            </div>
            <div class="table-folder">
                <dt>{format!("Delta folder, version {}", table.version)}</dt>
                <dd>
                    <code class="truncate" title=title>
                        {shown}
                    </code>
                    <CopyButton text=folder label="Copy the folder's name" />
                </dd>
            </div>
        </dl>
    }
}

#[component]
pub fn ColumnList(table: TableDefinition) -> impl IntoView {
    let lifecycle = table.lifecycle_days.map(|days| {
        format!("Lifecycle of {}. Recorded only: nothing expires yet.", count(days.into(), "day"))
    });
    let (plain, total) = (table.columns.len(), table.all_columns().count());
    let paging = Paging::new(move || total);
    let row = move |(index, column): (usize, Column)| {
        let mark = match (index >= plain, column.not_null) {
            (true, _) => Some((Tone::Accent, "Partition")),
            (_, true) => Some((Tone::Neutral, "Not null")),
            _ => None,
        };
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
}
