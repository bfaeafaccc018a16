//! A sync job in a few lines.

use headrace_api::{
    sync::{Channel, DirtyLimit, FileFormat, NewRows, Reader, SyncJob, Target},
    words::{count, grouped, size},
};
use leptos::prelude::*;

use super::words::{delimiter_words, file_type_label, load_mode_label, write_mode_label};
use crate::pages::sync::sets_in_words;

/// A term and its value. One without a value is left out.
type Line = (&'static str, String);

#[component]
pub fn JobSummary(job: SyncJob) -> impl IntoView {
    let mapped = match job.writer.listed().count() {
        0 => "All columns, in order".into(),
        columns => count(columns as u64, "column"),
    };
    let steps = (!job.steps.is_empty()).then(|| job.steps.len().to_string());
    let middle = vec![("Mapping", mapped), ("Steps", steps.unwrap_or_default())];
    let new_rows = job.increment.as_ref().map(|increment| match &increment.rule {
        NewRows::Cursor(rule) => format!("By the cursor {}", rule.column),
        NewRows::Window(rule) => format!("By a window of {}", rule.column),
        NewRows::Files(_) => "New files".into(),
    });
    let new_rows = vec![("Increment", new_rows.unwrap_or_default())];
    let lines =
        [reading(&job.reader), new_rows, writing(&job.writer.target), middle, pace(&job.channel)];
    summary_lines(lines.concat())
}

pub fn summary_lines(lines: Vec<Line>) -> AnyView {
    let line = |(term, value): Line| {
        view! {
            <div>
                <dt>{term}</dt>
                <dd>{value}</dd>
            </div>
        }
    };
    let lines = lines.into_iter().filter(|(_, value)| !value.is_empty());
    view! { <dl class="job-summary">{lines.map(line).collect_view()}</dl> }.into_any()
}

fn reading(reader: &Reader) -> Vec<Line> {
    let place = reader.source().map_or(reader.label(), |(name, _)| name);
    let details = match reader.clone() {
        Reader::Mysql(read) | Reader::Postgres(read) if read.has_query() => {
            vec![("Query", read.query)]
        }
        Reader::Mysql(read) | Reader::Postgres(read) if !read.shards.is_empty() => {
            vec![("Shards", sets_in_words(&read.shards)), ("Filter", read.filter)]
        }
        Reader::Mysql(read) | Reader::Postgres(read) => {
            vec![("Table", read.table), ("Split key", read.split_key), ("Filter", read.filter)]
        }
        Reader::File(read) => {
            let files = match read.paths.len() {
                0 | 1 => reader.object().to_owned(),
                paths => format!("{} and {} more", reader.object(), paths - 1),
            };
            vec![("File", files), ("Format", layout(&read.format))]
        }
        Reader::Warehouse(read) => vec![
            ("Table", read.table),
            ("Partitions", read.partitions.join("; ")),
            ("Filter", read.filter),
        ],
        Reader::Connector(read) => vec![("Reads", read.table)],
        Reader::Stream(read) => vec![("Rows", read.rows_per_reader.to_string())],
    };
    [vec![("Source", place.to_owned())], details].concat()
}

fn writing(target: &Target) -> Vec<Line> {
    let place = target.source().map_or(target.label(), |(name, _)| name).to_owned();
    let object = ("Target", target.object().to_owned());
    match target {
        Target::Warehouse(table) => {
            let fixed =
                table.partition.iter().map(|part| format!("{}={}", part.column, part.value));
            let rest = table.dynamic_partitions.then(|| "from the rows".to_owned());
            let partition = fixed.chain(rest).collect::<Vec<_>>().join(", ");
            vec![object, ("Partition", partition), ("Mode", write_mode_label(table.mode).into())]
        }
        Target::Mysql(table) | Target::Postgres(table) => {
            vec![("Destination", place), object, ("Mode", load_mode_label(table.mode).into())]
        }
        Target::File(file) => {
            vec![("Destination", place), object, ("Written as", layout(&file.format))]
        }
        Target::Stream(_) => vec![("Destination", place)],
    }
}

fn layout(format: &FileFormat) -> String {
    let file_type = file_type_label(format.file_type);
    if format.file_type.is_delimited() {
        format!("{file_type}, split at {}", delimiter_words(&format.delimiter))
    } else {
        file_type.to_owned()
    }
}

fn pace(channel: &Channel) -> Vec<Line> {
    let rates =
        [channel.bytes_per_second.map(size), channel.rows_per_second.map(|n| count(n, "row"))];
    let rates: Vec<_> = rates.into_iter().flatten().map(|rate| format!("{rate}/s")).collect();
    let dirty = match channel.dirty_limit {
        DirtyLimit::Rows(0) => String::new(),
        DirtyLimit::Rows(rows) => format!("Up to {}", grouped(rows)),
        DirtyLimit::Share(share) => format!("Up to {}%", (share * 100.0) as f32),
    };
    vec![
        ("Concurrency", channel.concurrency.map(|n| n.to_string()).unwrap_or_default()),
        ("Rate limit", rates.join(", ")),
        ("Dirty rows", dirty),
    ]
}
