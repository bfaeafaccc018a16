//! Opens what a job reads: a connector, or one of the two sources that need no other system.

mod captured;
mod generated;
mod partitions;
mod stream;
mod warehouse;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use arrow::array::{Array, ArrayRef};
use headrace_api::{
    Problem, ProblemKind, Result,
    job::{LogEntry, OpenSource, Place, TableRef},
    source::Connection,
    sync::{Channel, Reader},
};
use headrace_connect::{Batch, Control, Origin, Source};

use crate::Context;

pub struct Opened {
    pub source: Arc<dyn Source>,
    /// A warehouse table, and the version that is read.
    pub table: Option<(TableRef, u64)>,
}

pub async fn open(
    context: &Context,
    place: Place,
    reader: &Reader,
    channel: &Channel,
    exported: &headrace_api::mask::Masking,
    control: &Control,
) -> Result<Opened> {
    if let Reader::Mysql(reader) | Reader::Postgres(reader) = reader {
        check_database(&place, &reader.database)?;
    }
    if let Some(source) = context.source.clone() {
        return Ok(Opened { source, table: None });
    }
    let (source, table): (Box<dyn Source>, _) = match (reader, place) {
        (Reader::Stream(_), _) => {
            let readers = channel.concurrency.unwrap_or(1).into();
            (Box::new(stream::Stream { readers, zone: context.timezone }), None)
        }
        (Reader::Warehouse(reader), Place::Warehouse { schema }) => {
            let table = warehouse::Table::open(context, reader.name_in(&schema), exported).await;
            let table = table.map_err(|it| it.field("table"))?;
            let read = (table.snapshot.table.clone(), table.snapshot.version);
            (Box::new(table), Some(read))
        }
        (_, Place::Uploads(files)) if let Some(open) = context.host.uploads() => {
            (headrace_connect::open_uploads(files, open, control.clone()), None)
        }
        (_, place) => (headrace_connect::open(&place, control.clone())?, None),
    };
    Ok(Opened { source: source.into(), table })
}

/// Another database than the one that a job has `named` may have tables of the same names.
pub fn check_database(place: &Place, named: &str) -> Result<()> {
    let source = match place {
        Place::Source(source) => Some(&**source),
        Place::Shards(sources) => sources.first(),
        _ => None,
    };
    if let Some(source) = source
        && let Connection::Mysql(server) | Connection::Postgres(server) = &source.connection
        && !named.is_empty()
        && server.database != named
    {
        let (name, database) = (&source.name, &server.database);
        return Err(Problem::invalid(format!(
            "The job names the database `{named}`, but the data source `{name}` connects to \
             `{database}`."
        ))
        .fix("Choose a data source for it, or remove `selectedDatabase` from the job's JSON.")
        .field("source"));
    }
    Ok(())
}

/// Tries a data source's addresses in turn, until one answers.
pub async fn first_answer<T, F: Future<Output = Result<T>>>(
    context: &Context,
    place: &Place,
    ask: impl Fn(Place) -> F,
) -> Result<T> {
    let mut outcome = ask(place.clone()).await;
    let Place::Source(source) = place else { return outcome };
    for connection in source.alternatives.iter().cloned() {
        match &outcome {
            Err(Problem {
                kind: ProblemKind::Interrupted | ProblemKind::Unavailable,
                message,
                ..
            }) => {
                context.host.log(LogEntry::warn(format!("{message} Trying the next address.")));
            }
            _ => break,
        }
        outcome = ask(OpenSource { connection, ..(**source).clone() }.into()).await;
    }
    outcome
}

/// Numbers rows in the order in which a scan's splits come by them.
#[derive(Default)]
struct Numbering(AtomicU64);

impl Numbering {
    fn batch(&self, columns: Vec<ArrayRef>, rows: usize) -> Batch {
        let bytes = columns.iter().filter_map(|it| it.to_data().get_slice_memory_size().ok()).sum();
        let origin = Origin::RowsFrom(self.0.fetch_add(rows as u64, Relaxed) + 1);
        let columns = columns.into_iter().map(Into::into).collect();
        Batch { columns, rows, bytes, origin, rejects: Vec::new() }
    }
}

fn wrong_reader() -> Problem {
    Problem::internal("a reader and its source are of different kinds")
}
