//! Reads only what is new to a run, and works out the cursor that commits with the rows.
//!
//! A database is asked for a little more than is wanted, and any other source for all its rows.
//! Which of them count is always decided here.

mod condition;
mod cursor;
mod digest;
mod files;
mod seen;
mod sieve;
mod tracker;
mod window;

use std::sync::Arc;

use headrace_api::{
    Problem, Result,
    cursor::{CursorKind, CursorState, Standing, StoredCursor},
    job::{Intent, LogEntry, Place, SyncWork, TableName},
    problem::OrInternal,
    sync::{FirstRun, Increment, NewRows, Reader, WriteMode},
    table::Column,
    words::count,
};
use headrace_connect::{Parallelism, Scan, Source, Team};
use serde_json::json;
use tokio::task::spawn_blocking;

pub use self::tracker::Tracked;
use self::{seen::Entry, tracker::Tracker};
use crate::Context;

const COLUMN: &str = "increment.rule.column";

/// One attempt's look at its source.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub context: &'a Context,
    pub work: &'a SyncWork,
    pub source: &'a dyn Source,
    pub most: Parallelism,
    pub expected: &'a [Column],
    /// Those with whom this process shares the reading.
    pub team: Option<&'a Team>,
}

/// How the cursor moves, once every split has been read to its end.
pub enum Advance {
    /// The job keeps none.
    None,
    To(CursorState, Vec<Entry>),
    After(Arc<Tracker>),
}

/// What a run goes on from.
struct Start<'a> {
    /// Absent if the run has to read all rows.
    state: Option<&'a CursorState>,
    /// Whether this is a first run that leaves out what is there already.
    skips_past: bool,
    /// Without positions.
    next: CursorState,
}

impl<'a> Run<'a> {
    pub async fn scan(self) -> Result<(Scan, Advance)> {
        let job = &self.work.job;
        let Some(increment) = &job.increment else {
            return Ok((self.read(&job.reader).await?, Advance::None));
        };
        let start = self.start(increment)?;
        if self.team.is_none_or(Team::is_lead) {
            self.check_first_append(increment).await?;
        }
        match &increment.rule {
            NewRows::Cursor(rule) => cursor::scan(self, rule, start).await,
            NewRows::Window(rule) => window::scan(self, rule, start).await,
            NewRows::Files(rule) => files::scan(self, rule, start).await,
        }
    }

    async fn read(self, reader: &Reader) -> Result<Scan> {
        match self.team {
            Some(team) => self.source.scan_share(reader, self.most, self.expected, team).await,
            None => self.source.scan(reader, self.most, self.expected).await,
        }
    }

    fn mode(self) -> Option<WriteMode> {
        self.work.job.writer.target.warehouse().map(|target| target.mode)
    }

    /// Rows that no cursor accounts for may be the very ones that a first run would append. A job
    /// that names its cursor says that it shares the table.
    async fn check_first_append(self, increment: &Increment) -> Result<()> {
        let adds_everything = self.mode() == Some(WriteMode::Append)
            && increment.first_run == FirstRun::Everything
            && self.work.cursor.as_ref().is_none_or(|cursor| cursor.state.is_none());
        let is_unasked = adds_everything && increment.name.trim().is_empty();
        let Some(table) = self.work.table.as_ref().filter(|_| is_unasked) else { return Ok(()) };
        let name = &table.definition.name;
        let wanted = TableName { schema: table.schema.clone(), table: name.clone() };
        match self.context.host.describe(wanted, Intent::Write, None).await?.now.rows {
            0 => Ok(()),
            rows => Err(Problem::conflict(format!(
                "`{name}` has {} already. This first run would append all of the source's, and \
                 could double them.",
                count(rows, "row")
            ))
            .fix(
                "Truncate the table, or merge by key. If its rows come from elsewhere, set a \
                 `name` in the job's increment.",
            )
            .field("increment")),
        }
    }

    /// A cursor that may not fit is given up where reading everything again does no harm.
    fn start(self, increment: &Increment) -> Result<Start<'a>> {
        let kind = match increment.rule {
            NewRows::Cursor(_) => CursorKind::Column,
            NewRows::Window(_) => CursorKind::Window,
            NewRows::Files(_) => CursorKind::Files,
        };
        let scope = if kind == CursorKind::Files { String::new() } else { scope(self.work) };
        let next = CursorState {
            overwrites: self.mode() == Some(WriteMode::Overwrite),
            ..CursorState::new(kind, Standing::Of(scope), self.mode() == Some(WriteMode::Append))
        };
        let stored = self.work.cursor.as_ref();
        let Some((name, state)) = stored.and_then(|it| Some((&it.name, it.reached()?))) else {
            let skips_past = increment.first_run == FirstRun::ChangesOnly;
            return Ok(Start { state: None, skips_past, next });
        };
        let table = self.work.job.writer.target.object();
        let column = increment.column().unwrap_or_default();
        let own_name =
            "If this is a second job that writes the table, set a `name` in its increment.";
        let keep = format!("run `headrace cursor reset {table} --keep`");
        let (cause, fix) = match &state.standing {
            _ if state.kind != kind || !sieve::names(column, &state.column) => {
                ("was made for another rule or column", format!("{own_name} Otherwise reset it."))
            }
            _ if kind == CursorKind::Window && state.overwrites != next.overwrites => (
                "was made for another write mode",
                "Go back to that mode, merge by key, or truncate the table.".into(),
            ),
            Standing::Doubtful if self.mode() != Some(WriteMode::Overwrite) => (
                "may no longer fit the table, whose rows were replaced",
                format!("If the table has just the rows up to it, {keep}. Otherwise truncate it."),
            ),
            Standing::Of(_) if state.standing != next.standing => (
                "was made with another connection, filter or query",
                format!("{own_name} To go on from where it is, {keep}."),
            ),
            _ => return Ok(Start { state: Some(state), skips_past: false, next }),
        };
        let message = format!("The cursor `{name}` of `{table}` {cause}.");
        if self.mode() != Some(WriteMode::Merge) {
            return Err(Problem::conflict(format!(
                "{message} Going on could lose or double rows."
            ))
            .fix(fix)
            .field("increment"));
        }
        self.context.host.log(LogEntry::warn(format!("{message} All rows are merged again.")));
        Ok(Start { state: None, skips_past: false, next })
    }
}

impl Advance {
    /// What a part has seen that its lead's cursor depends on.
    pub fn hand_over(&self) -> Result<Option<Tracked>> {
        match self {
            Self::After(tracker) => tracker.hand_over().map(Some),
            _ => Ok(None),
        }
    }

    /// As `Tracker::take_in`.
    pub fn take_in(&self, tracked: Option<Tracked>) -> Result<bool> {
        match (self, tracked) {
            (Self::After(tracker), Some(tracked)) => tracker.take_in(tracked),
            (Self::None | Self::To(..), None) => Ok(true),
            _ => Err(Problem::internal("a part follows another cursor than its lead")),
        }
    }

    /// The cursor for the job's write. What it remembers is on disk by then.
    pub async fn finish(
        self,
        context: &Context,
        work: &SyncWork,
    ) -> Result<Option<Box<StoredCursor>>> {
        let (Some(name), Some(table)) = (work.job.cursor_name(), &work.table) else {
            return Ok(None);
        };
        let read = work.cursor.clone().unwrap_or(StoredCursor { name, revision: 0, state: None });
        let (context, table) = (context.clone(), table.id);
        let finish = move || {
            let (mut state, entries) = match self {
                Self::None => return Ok(None),
                Self::To(state, entries) => (state, entries),
                Self::After(tracker) => tracker.finish(&*context.host)?,
            };
            let before = read.state.as_ref().and_then(|state| state.seen.as_ref());
            state.seen = seen::write(&context, table, entries, before)?;
            Ok(Some(Box::new(StoredCursor { state: Some(state), ..read })))
        };
        spawn_blocking(finish).await.or_internal()?
    }
}

/// Stands for all that decides which rows the job sees. Each shard has a position of its own.
fn scope(work: &SyncWork) -> String {
    let address = match &work.from {
        Place::Source(source) => source.connection.to_string(),
        _ => String::new(),
    };
    let choice = match &work.job.reader {
        Reader::Mysql(it) | Reader::Postgres(it) => {
            json!([it.table, it.filter.trim(), it.query.trim()])
        }
        Reader::Warehouse(it) => json!([it.table, it.partitions, it.filter.trim()]),
        Reader::Connector(it) => json!([it.table, it.settings, it.params]),
        Reader::File(it) => json!([it.paths, it.format.sheet, it.format.partitions]),
        Reader::Stream(_) => json!([]),
    };
    format!("{:016x}", digest::of_bytes(format!("{address}{choice}").as_bytes()))
}
