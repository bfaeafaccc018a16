//! What a system promises that takes a stream's changes.

pub(crate) mod database;
pub(crate) mod layout;
mod net;
pub(crate) mod tables;
mod writing;

use std::time::Duration;

use arrow::array::ArrayRef;
use async_trait::async_trait;
use futures::stream::BoxStream;
use headrace_api::{
    Problem, Result,
    capture::{Shape, Shapes},
    job::{DeliveredTable, OpenSource},
    source::Connection,
    stream::{Delivery, StreamCheck},
};

use crate::{Control, changes::RowKind, mysql::Mysql, postgres::Postgres, registry};

/// A database says nothing while it alters a large table. TCP notices if it is gone.
const DATABASE_PATIENCE: Duration = Duration::from_secs(24 * 3600);

/// Nothing is contacted yet.
pub fn open(
    target: &OpenSource,
    delivery: &Delivery,
    control: Control,
) -> Result<Box<dyn ChangeSink>> {
    crate::choose_tls_provider();
    let OpenSource { name, connection, credentials, .. } = target.clone();
    let patient = Control { patience: DATABASE_PATIENCE, ..control.clone() };
    let database = delivery.database.clone();
    let refuse = |what: &str, field: &str| {
        let message = format!("A delivery to `{}` takes no {what}.", target.name);
        Err(Problem::invalid(message).fix("Leave that out.").field(field))
    };
    match connection {
        Connection::Mysql(_) | Connection::Postgres(_) if !delivery.settings.is_empty() => {
            refuse("settings", "settings")
        }
        Connection::Mysql(at) => Ok(Mysql::new(name, at, credentials, patient).sink(database)),
        Connection::Postgres(at) => {
            Ok(Postgres::new(name, at, credentials, patient).sink(database))
        }
        Connection::Connector(_) if !database.is_empty() => refuse("database", "database"),
        Connection::Connector(at) => {
            registry::find(&at.connector)?.receive(target, &delivery.settings, control)
        }
        other => Err(takes_no_changes(&name, other.kind_name())),
    }
}

pub(crate) fn takes_no_changes(name: &str, kind: &str) -> Problem {
    Problem::invalid(format!("`{name}` is of the kind {kind}, which takes no changes."))
        .fix("Deliver to MySQL, PostgreSQL or a message queue.")
        .field("target")
}

/// As after the warehouse was restored from a backup.
pub fn is_ahead(table: &str) -> Problem {
    Problem::conflict(format!("The target has changes of `{table}` that the warehouse lacks."))
        .fix("Drop it there, so that it is loaded afresh, or give the delivery another prefix.")
}

/// The target alone knows how far it is, so a sink may be dropped at any moment. After an error it
/// is spent, and a new one asks for the positions. A problem's kind is `Interrupted` if that may help.
#[async_trait]
pub trait ChangeSink: Send {
    /// True for a queue, which starts from a table's base and gets each change ever since, in the
    /// shape that it had. Otherwise a table starts from its present state, and all rows come in
    /// its last shape.
    fn keeps_history(&self) -> bool;

    /// Reports every obstacle at once, and changes nothing. A table that isn't captured yet has
    /// the nil id.
    async fn precheck(&mut self, tables: &[DeliveredTable]) -> Result<Vec<StreamCheck>>;

    /// For each table the `to` of its last parcel that the target has whole, if any. It is called
    /// before the first parcel, when the tables change, and now and then.
    async fn positions(&mut self, tables: &[DeliveredTable]) -> Result<Vec<Option<i64>>>;

    /// Writes the parcels, which are of different tables, and stores each one's `to`. Together they
    /// hold whole transactions of the source. After a failure the same rows come again, and maybe
    /// more: either nothing of a failed call may show, or the sink has to pass over what does.
    async fn deliver(&mut self, parcels: Vec<Parcel>) -> Result<()>;
}

/// What takes one table from one record id to another. It may have no rows.
pub struct Parcel {
    pub table: DeliveredTable,
    /// All up to `to`.
    pub shapes: Shapes,
    /// The position that the target has.
    pub from: Option<i64>,
    pub to: i64,
    /// The rows are inserts that make the whole state at `to`, in place of what the target has.
    /// They all have the record id `to`. A base's come in the same order each time.
    pub is_snapshot: bool,
    /// The columns that were added after `from` with a value for the rows that were there: each
    /// one's index in the last shape, and that value.
    pub fills: Vec<(usize, ArrayRef)>,
    /// In the order of their record ids. Nothing is read until it is polled.
    pub rows: BoxStream<'static, Result<ChangeRows>>,
}

impl Parcel {
    pub fn shape(&self) -> &Shape {
        &self.shapes.0[self.shapes.0.len() - 1]
    }
}

/// At least one row. An update's two share a record id, and are never parted.
#[derive(Debug, Clone)]
pub struct ChangeRows {
    /// An index into the parcel's shapes.
    pub shape: usize,
    pub kinds: Vec<RowKind>,
    pub records: Vec<i64>,
    /// Commit times, in microseconds since 1970.
    pub times: Vec<i64>,
    /// In the order and the types of the shape, but with nested values as JSON text.
    pub columns: Vec<ArrayRef>,
}
