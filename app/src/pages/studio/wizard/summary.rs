//! A sync job in a few lines.

use headrace_api::{
    sync::{FileType, Reader, SyncJob},
    words::count,
};
use leptos::prelude::*;

use super::{destination::mode_label, source::file_type_label};

#[component]
pub fn JobSummary(job: SyncJob) -> impl IntoView {
    let SyncJob { reader, writer, concurrency } = job;
    let mut lines = vec![("Source", reader.source().to_owned())];
    match &reader {
        Reader::Mysql(mysql) => lines.extend([
            ("Table", mysql.table.clone()),
            ("Split key", mysql.split_key.clone()),
            ("Filter", mysql.filter.clone()),
        ]),
        Reader::HttpFile(file) => {
            let format = match file.format.file_type {
                FileType::Lines => file_type_label(FileType::Lines).to_owned(),
                split => {
                    format!("{}, split at “{}”", file_type_label(split), file.format.delimiter)
                }
            };
            lines.extend([("File", reader.object().to_owned()), ("Format", format)]);
        }
    }
    let parts: Vec<_> =
        writer.partition.iter().map(|part| format!("{}={}", part.column, part.value)).collect();
    let mapped = match writer.columns.len() {
        0 => "All columns, in order".into(),
        columns => count(columns as u64, "column"),
    };
    lines.extend([
        ("Target", writer.table),
        ("Partition", parts.join("/")),
        ("Mode", mode_label(writer.mode).into()),
        ("Mapping", mapped),
        ("Concurrency", concurrency.map(|readers| readers.to_string()).unwrap_or_default()),
    ]);
    let line = |(term, value): (&'static str, String)| {
        (!value.is_empty()).then(|| {
            view! {
                <div>
                    <dt>{term}</dt>
                    <dd>{value}</dd>
                </div>
            }
        })
    };
    view! { <dl class="job-summary">{lines.into_iter().map(line).collect_view()}</dl> }
}
