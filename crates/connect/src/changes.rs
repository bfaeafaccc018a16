//! What a connector promises that can follow a database's log.

use std::time::Instant;

use arrow::array::BooleanArray;
use async_trait::async_trait;
use headrace_api::{
    Problem, Result, Timestamp, Uuid,
    connector::FormValues,
    job::{Bookmark, LogEntry, OpenSource},
    shards::Shard,
    source::{Connection, SourceColumn},
    stream::{Precheck, Selection, SourceCatalog},
};

use crate::{Cells, Control, Parallelism, Scan, mysql::Mysql, postgres::Postgres, registry};

/// A portion ends at the first transaction boundary after this many bytes of rows.
pub(crate) const PORTION_BYTES: usize = 4 << 20;
/// And at this many, inside a transaction.
pub(crate) const MOST_PORTION_BYTES: usize = 8 << 20;

/// `settings` are what the source's connector asks of a stream. Nothing is contacted yet.
pub fn open(
    source: &OpenSource,
    settings: &FormValues,
    control: Control,
) -> Result<Box<dyn ChangeSource>> {
    crate::choose_tls_provider();
    let OpenSource { name, connection, credentials, .. } = source.clone();
    match connection {
        Connection::Mysql(_) | Connection::Postgres(_) if !settings.is_empty() => {
            Err(Problem::invalid(format!("A stream that reads `{name}` takes no settings."))
                .fix("Leave them out. Those of a delivery are given with `stream deliver`.")
                .field("settings"))
        }
        Connection::Mysql(at) => Ok(Box::new(Mysql::new(name, at, credentials, control))),
        Connection::Postgres(at) => Ok(Box::new(Postgres::new(name, at, credentials, control))),
        Connection::Connector(at) => {
            registry::find(&at.connector)?.follow(source, settings, control)
        }
        other => Err(no_log(&name, other.kind_name())),
    }
}

pub(crate) fn no_log(name: &str, kind: &str) -> Problem {
    Problem::invalid(format!("`{name}` is of the kind {kind}, which has no log."))
        .fix("Choose a database or a message queue, or read it with a batch sync.")
        .field("source")
}

/// A problem's kind is `Interrupted` if starting over from the last bookmark may help.
#[async_trait]
pub trait ChangeSource: Send + Sync {
    /// True for a queue, which has no snapshot and forgets its oldest changes. Its tables have keys,
    /// and are copied only while they are not live. A copy has no splits: all that the queue retains
    /// comes again, to be applied to the rows that the warehouse has. An old row may be unknown.
    fn replays(&self) -> bool {
        false
    }

    async fn catalog(&self) -> Result<SourceCatalog>;

    /// Reports every obstacle at once, and changes nothing. `subscription` is the stream's own.
    async fn precheck(&self, tables: &[Selection], subscription: Option<Uuid>) -> Result<Precheck>;

    /// Reads on from a bookmark, for those of its tables that are in `keep`. It fails rather than
    /// skip anything. Without a bookmark it starts afresh at the present, with no table.
    async fn subscribe(
        &self,
        subscription: Uuid,
        from: Option<&Bookmark>,
        keep: &[Uuid],
    ) -> Result<Box<dyn ChangeReader>>;

    /// The bytes of log that the source has to keep for a stream that stands at this bookmark.
    async fn retained(&self, subscription: Uuid, at: &Bookmark) -> Result<Option<u64>>;

    /// Removes what `subscribe` and `follow` have made at the source, as far as it is there.
    async fn unsubscribe(&self, subscription: Uuid) -> Result<()>;
}

/// Gives each change of each followed table once, in commit order, in the types of a batch read.
///
/// A table is known by an id that the caller chooses. `follow`, `copy` and `leave` are called only
/// at a boundary. No call may be dropped halfway, and after an error of `read` the reader is spent.
/// A `Throttled` problem of `follow` or `copy` means not yet: read on, and call it again later.
#[async_trait]
pub trait ChangeReader: Send {
    /// Returns at a boundary once `until` has come, a probe is passed or the portion is full.
    /// Inside a transaction it returns only a full portion.
    async fn read(&mut self, until: Instant) -> Result<Portion>;

    /// Like `read`, but stops short of a transaction later than `horizon`, and gives its time. A
    /// reader that can't tell times ahead ignores the horizon.
    async fn read_through(
        &mut self,
        until: Instant,
        _horizon: Option<Timestamp>,
    ) -> Result<(Portion, Option<Timestamp>)> {
        Ok((self.read(until).await?, None))
    }

    /// Notes the source's clock, and then the end of its log. Probes are numbered from 1.
    async fn probe(&mut self) -> Result<Probe>;

    /// Tells a source that `replays` the columns that a table has, before it is followed again.
    fn recall(&mut self, _table: Uuid, _columns: Vec<SourceColumn>) {}

    /// Starts to give the changes that the source commits from now on, however far behind the
    /// reader is. A problem that is not `Interrupted` is this table's alone.
    async fn follow(&mut self, table: Uuid, selection: &Selection) -> Result<Followed>;

    /// Prepares to read a followed table's rows, without holding up the source's writers. Its
    /// columns are the source's of now, and a problem that is not `Interrupted` is the table's.
    ///
    /// Take a probe once the splits are read. At each boundary past it, the source's state is the
    /// rows read, and then the transactions from this call on that are not `in_copy`: applied by
    /// key if the table has one, and otherwise as a multiset.
    async fn copy(&mut self, table: Uuid, most: Parallelism) -> Result<Scan>;

    /// Like `copy`, but the rows are those of one moment during this call, however late they are
    /// read. True if they have exactly the transactions that are `in_copy`, and no others.
    async fn snapshot(&mut self, table: Uuid) -> Result<(Scan, bool)> {
        Ok((self.copy(table, Parallelism::up_to(1)).await?, true))
    }

    /// Ends the changes of a table, if it is followed.
    async fn leave(&mut self, table: Uuid) -> Result<()>;

    /// Lets the source forget its log up to a bookmark that is safely stored. It also keeps the
    /// connection alive while the caller is too busy to read.
    async fn acknowledge(&mut self, stored: &Bookmark) -> Result<()>;
}

#[derive(Debug, Clone, Copy)]
pub struct Probe {
    pub number: u64,
    /// By the source's clock.
    pub at: Timestamp,
}

#[derive(Debug, Clone)]
pub struct Followed {
    /// Without those that are left out. Those marked as the primary key identify a row.
    pub columns: Vec<SourceColumn>,
    /// By the source's clock. Every later commit is given.
    pub at: Timestamp,
}

#[derive(Debug, Default)]
pub struct Portion {
    /// Each table's are in order.
    pub changes: Vec<(Uuid, Change)>,
    /// Absent if the portion ends inside a transaction.
    pub boundary: Option<Boundary>,
    pub notes: Vec<LogEntry>,
}

#[derive(Debug, Clone)]
pub struct Boundary {
    /// It has the schemas in the reader's first boundary, and whenever they have changed.
    pub bookmark: Bookmark,
    /// The last probe that it has passed, or 0.
    pub probe: u64,
    /// The latest time of a passed probe or of any transaction, in whatever table.
    pub at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Transaction {
    /// Rises with each one since the reader was opened.
    pub number: u64,
    /// Its commit time by the source's clock, and never before that of an earlier boundary,
    /// transaction or passed probe.
    pub at: Timestamp,
    /// Whether the table's latest copy has its effect already.
    pub in_copy: bool,
}

#[derive(Debug, Clone)]
pub enum Change {
    Rows(Rows),
    Truncate(Transaction),
    /// One shard of a merged table is truncated. Its rows are those with its origin.
    Clear(Transaction, Shard),
    Reshape(Reshape),
    /// The table is no longer followed. Its rows of this transaction are void.
    Stop(Transaction, Problem),
}

/// An update is two rows, the old and then the new, which always come in one `Rows`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowKind {
    Insert,
    Before,
    After,
    Delete,
}

#[derive(Debug, Clone)]
pub struct Rows {
    pub kinds: Vec<RowKind>,
    /// Each with how many of the rows are its, in order.
    pub transactions: Vec<(Transaction, usize)>,
    pub columns: Vec<Cells>,
    /// Empty, or for each column the rows whose value the source has left out, if any. An old row
    /// then has the value that is stored for its key, and a new row that of its old row. Neither
    /// a key's value nor one of a table without a key is ever left out.
    pub absent: Vec<Option<BooleanArray>>,
}

/// A change of columns or of the key that leaves every value as it was.
#[derive(Debug, Clone)]
pub struct Reshape {
    pub transaction: Transaction,
    pub columns: Vec<SourceColumn>,
    /// One for each column.
    pub origins: Vec<ColumnOrigin>,
    /// The source has copied the rows, as in a table swap, and the log doesn't prove them equal.
    pub is_doubtful: bool,
}

#[derive(Debug, Clone)]
pub enum ColumnOrigin {
    /// The column that had this index. Its type `widens` to the new one.
    Kept(usize),
    /// With the one value that all existing rows have.
    Added(Cells),
}
