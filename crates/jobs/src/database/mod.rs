//! A whole-database sync: one batch sync for each table, on a bounded number of connections.

mod board;
mod host;
mod origin;
mod table;

use std::{cmp::Reverse, fs};

use futures::{StreamExt, stream};
use headrace_api::{
    Problem, ProblemKind, Result,
    database_sync::{CopyOrigin, Pick, Picks},
    job::{Agenda, DatabaseWork, EnrolCopies, LogEntry},
    words::{count, grouped},
};
use headrace_connect::Control;
pub use host::DatabaseHost;
pub use origin::survey;

use self::{board::Board, origin::Database, table::Table};
use crate::{
    Context,
    sync::{PATIENCE, disk_failed, most_splits},
};

/// A table with fewer rows is not worth several readers.
const LARGE_ROWS: u64 = 200_000;
/// After so many tables in a row that could not reach the source, the rest are not tried.
const MOST_UNREACHABLE: usize = 8;
/// How many failed tables the job's own problem names.
const NAMED: usize = 10;

/// Each table that failed, by its name at the source.
type Failures = Vec<(String, Problem)>;

pub async fn run(context: &Context, work: &DatabaseWork) -> Result<()> {
    let host = context.host.clone().for_databases();
    let host = host.ok_or_else(|| Problem::internal("this host commits no database's tables"))?;
    let scratch = context.storage.scratch(context.job);
    fs::create_dir_all(scratch).map_err(|error| disk_failed("the job's own folder", error))?;
    let control = Control { stop: context.stop.clone(), patience: PATIENCE };
    let database = Database::open(work, control).await?;
    let Picks { tables: picks, unmatched, working_copies } = database.picks()?;
    for problem in unmatched {
        if picks.is_empty() {
            return Err(problem);
        }
        host.log(LogEntry::warn(problem.message));
    }
    for name in working_copies {
        host.log(LogEntry::warn(format!(
            "`{name}` is left out, since it is named like the working copy of a schema change. \
             Name it without wildcards to copy it."
        )));
    }
    let request = EnrolCopies { sync: work.sync.clone(), picks: picks.clone() };
    let Agenda { to_copy, landed, refused, is_first_run } = host.enrol_copies(request).await?;
    let tables: Vec<_> = to_copy.iter().map(|&index| &picks[index]).collect();
    if landed > 0 {
        let (landed, left) = (count(landed, "table"), grouped(tables.len() as u64));
        host.log(LogEntry::info(format!("Landed in earlier attempts: {landed}. Left: {left}.")));
    }
    let changes_only = work.sync.increment.as_ref().is_some_and(|rule| rule.changes_only);
    let board = Board::new(host, &tables);
    let copier = Copier {
        context,
        database: &database,
        board: &board,
        skips_old_rows: changes_only && is_first_run,
    };
    let mut failures = refused;
    tokio::select! {
        copied = copier.copy_all(tables, &mut failures) => copied?,
        never = board.keep_reporting() => match never {},
    }
    verdict(failures, picks.len())
}

struct Copier<'a> {
    context: &'a Context,
    database: &'a Database<'a>,
    board: &'a Board,
    /// A table that appears later has only rows that are new since the first run.
    skips_old_rows: bool,
}

impl Copier<'_> {
    /// Groups of shards, and tables that would outlast all the others, come first and have the
    /// connections to themselves. The rest have one each, the largest first.
    async fn copy_all(&self, mut tables: Vec<&Pick>, failures: &mut Failures) -> Result<()> {
        let (connections, memory) =
            (self.database.work.sync.connections, self.context.memory_limit);
        // MySQL's readers need one more, for the lock under which they start their snapshot.
        let readers = (most_splits(None, memory) as u32).min(connections - 1).max(1);
        let all_rows: u64 = tables.iter().filter_map(|pick| pick.rows).sum();
        let large = LARGE_ROWS.max(all_rows / u64::from(readers));
        tables.sort_by_key(|pick| Reverse(pick.rows));
        let (large, small) = tables.into_iter().partition(|pick| match pick.origin {
            CopyOrigin::Shards(_) => true,
            CopyOrigin::Table(_) => readers > 1 && pick.rows >= Some(large),
        });
        self.copy(large, 1, readers, failures).await?;
        self.copy(small, most_splits(Some(connections), memory), 1, failures).await
    }

    async fn copy(
        &self,
        tables: Vec<&Pick>,
        at_once: usize,
        readers: u32,
        failures: &mut Failures,
    ) -> Result<()> {
        let Self { context, database, board, skips_old_rows } = *self;
        // Lets the tables that are under way come to their end, and starts no more.
        let closing = context.stop.child_token();
        let copies = tables.into_iter().map(|pick| {
            let (table, closing) =
                (Table { database, board, pick, readers, skips_old_rows }, &closing);
            async move {
                let outcome =
                    if closing.is_cancelled() { Ok(None) } else { table.copy(context).await };
                (pick, outcome)
            }
        });
        let mut ended = stream::iter(Vec::from_iter(copies)).buffer_unordered(at_once);
        let (mut unreachable, mut fatal) = (0, None);
        while let Some((pick, outcome)) = ended.next().await {
            match outcome {
                Ok(None) => unreachable = 0,
                Ok(Some(problem)) => {
                    let is_gone =
                        matches!(problem.kind, ProblemKind::Interrupted | ProblemKind::Unavailable);
                    unreachable = if is_gone { unreachable + 1 } else { 0 };
                    if unreachable == MOST_UNREACHABLE {
                        let message = format!("{} No more tables are tried.", problem.message);
                        fatal.get_or_insert(Problem { message, ..problem.clone() });
                    }
                    failures.push((pick.label(), problem));
                }
                Err(problem) => fatal = fatal.or(Some(problem)),
            }
            if fatal.is_some() {
                closing.cancel();
            }
        }
        fatal.or_else(|| closing.is_cancelled().then(Problem::cancelled)).map_or(Ok(()), Err)
    }
}

fn verdict(mut failures: Failures, tables: usize) -> Result<()> {
    failures.sort_by(|a, b| a.0.cmp(&b.0));
    let Some((_, first)) = failures.first() else { return Ok(()) };
    let names = failures.iter().take(NAMED).map(|(name, _)| format!("`{name}`"));
    let more = (failures.len() > NAMED).then(|| "…".into());
    let names = Vec::from_iter(names.chain(more)).join(", ");
    let (failed, all) = (grouped(failures.len() as u64), count(tables as u64, "table"));
    let rerun = "A rerun copies only the tables that have not landed.";
    Err(Problem {
        message: format!("{failed} of {all} failed: {names}. {}", first.message),
        fix: Some(first.fix.as_ref().map_or(rerun.into(), |fix| format!("{fix} {rerun}"))),
        ..first.clone()
    })
}
