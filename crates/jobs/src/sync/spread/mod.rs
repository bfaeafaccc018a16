//! A sync whose reading is shared among the workers of its group.
//!
//! The job itself is the lead. It recruits parts, which are jobs on other workers, and reads a
//! share like each of them. A part stages its files under the lead's name and sends all else to
//! the lead, which alone counts, judges and commits. If a part is lost, all start over.

mod gather;
mod host;
mod lead;
mod messages;
mod part;
mod post;
mod relay;

pub use gather::Own;
use headrace_api::{
    Problem, ProblemKind, Result,
    job::{LogEntry, Output, Place, SyncWork},
    sync::{ExecuteMode, MAX_CONCURRENCY, NewRows, Reader, Store, WarehouseTarget},
};
use headrace_connect::Team;
pub use host::TeamHost;
pub use lead::Lead;
pub use part::run as run_part;
pub use relay::Relay;

use super::{
    forget_attempt,
    read::{most_splits, needs_order},
    target,
};
use crate::Context;

/// After this many lost parts, the job goes on alone.
const MOST_LOSSES: usize = 3;

/// One of the processes that read for a job.
#[derive(Clone)]
pub struct Member {
    pub team: Team,
    pub worker: String,
    /// A part's way to the lead.
    pub relay: Option<Relay>,
}

impl Member {
    /// The job's concurrency is that of all members together.
    pub fn readers(&self, concurrency: Option<u32>, memory_limit: u64) -> usize {
        let share = concurrency.unwrap_or(MAX_CONCURRENCY) as usize / self.team.size;
        most_splits(concurrency, memory_limit).min(share).max(1)
    }
}

/// Why a team's attempt has come to nothing, though the job may yet succeed.
#[derive(Clone, Copy, PartialEq)]
enum Setback {
    /// One worker has to do it all.
    Undivided,
    PartLost,
}

/// Whether the job is to be spread. If it asks for that in vain, its log says why.
pub fn is_spread(context: &Context, work: &SyncWork) -> bool {
    work.job.channel.execute_mode == ExecuteMode::Distribute
        && obstacle(work).inspect(|reason| say_alone(context, reason)).is_none()
}

fn obstacle(SyncWork { job, from, .. }: &SyncWork) -> Option<&'static str> {
    let is_shared = matches!(from, Place::Source(_) | Place::Shards(_));
    let picks_files = job.increment.as_ref().is_some_and(|it| matches!(it.rule, NewRows::Files(_)));
    Some(match &job.reader {
        _ if job.writer.target.warehouse().is_none() => {
            "Only a warehouse table takes the rows of several workers in one commit."
        }
        _ if job.channel.concurrency == Some(1) => "Its concurrency is 1.",
        _ if needs_order(job) => "A merge has to read its files in order.",
        Reader::File(it) if picks_files && it.store == Store::Http => {
            "Every worker would have to fetch all the files, to tell which are new."
        }
        Reader::Mysql(it) | Reader::Postgres(it) if it.has_query() => "A query can't be divided.",
        Reader::File(_) | Reader::Mysql(_) | Reader::Postgres(_) if is_shared => return None,
        _ => "Workers share only MySQL, PostgreSQL, and files on S3 or over HTTP.",
    })
}

fn say_alone(context: &Context, reason: &str) {
    context.host.log(LogEntry::info(format!("The job runs on one worker. {reason}")));
}

/// One attempt at the job, with as many workers as are free.
pub async fn to_table(
    context: &Context,
    work: &SyncWork,
    target: &WarehouseTarget,
) -> Result<Output> {
    let mut losses = 0;
    let reason = loop {
        let Some(lead) = Lead::muster(context, work).await? else {
            break "No other worker of its group has a free slot.".into();
        };
        let problem = match target::to_table(context, work, target, Some(&lead)).await {
            Err(problem) => problem,
            output => return output,
        };
        let setback = lead.dismiss().await;
        if problem.kind == ProblemKind::Cancelled || setback.is_none() {
            return Err(problem);
        }
        forget_attempt(context)?;
        if setback == Some(Setback::Undivided) {
            break problem.message;
        }
        context.host.log(LogEntry::warn(format!("{} Starting over.", problem.message)));
        losses += 1;
        if losses == MOST_LOSSES {
            break format!("It has lost a worker {MOST_LOSSES} times.");
        }
    };
    say_alone(context, &reason);
    target::to_table(context, work, target, None).await
}

fn out_of_turn() -> Problem {
    Problem::internal("a worker's message has come out of turn")
}
