//! A batch sync: read, declared types, steps, conversion, target. It writes all its rows or none.

mod conversion;
mod declared;
mod dirty;
mod drift;
pub mod flat;
mod increment;
mod lane;
mod lineage;
mod mapping;
mod pace;
mod pairing;
mod past_limit;
mod preview;
mod read;
mod rows;
mod spread;
mod steps;
mod tally;
mod target;
mod zero_dates;

use std::{fmt::Display, fs, io, time::Duration};

use headrace_api::{
    Problem, ProblemKind, Result,
    job::{LogEntry, Output, SyncWork},
    run::Progress,
    sync::{DEFAULT_RETRIES, Target},
    words::duration,
};
pub use lane::Converter;
pub use lineage::trace;
pub use pace::Pace;
pub use preview::{preview_job, preview_source};
pub use read::{in_reader, most_splits, on_threads};
pub use rows::{shortened, text_at};
pub use spread::{TeamHost, run_part};

use crate::Context;

/// A filter that no index serves can keep a large table silent for long.
pub const PATIENCE: Duration = Duration::from_secs(30 * 60);
/// Before each retry. The last holds for all further ones.
const PAUSE_MILLIS: [u64; 5] = [500, 2000, 5000, 15_000, 30_000];

pub async fn run(context: &Context, work: &SyncWork) -> Result<Output> {
    let retries = work.job.channel.retries.unwrap_or(DEFAULT_RETRIES) as usize;
    let (mut retry, is_spread) = (0, spread::is_spread(context, work));
    loop {
        let mut is_committing = false;
        let outcome = match &work.job.writer.target {
            Target::Warehouse(target) if is_spread => spread::to_table(context, work, target).await,
            Target::Warehouse(target) => target::to_table(context, work, target, None).await,
            Target::Stream(target) => target::to_stream(context, work, target).await,
            _ => target::to_system(context, work, &mut is_committing).await,
        };
        let cause = match outcome {
            Err(Problem { kind: ProblemKind::Interrupted, message, .. })
                if retry < retries && !is_committing =>
            {
                message
            }
            outcome => return outcome,
        };
        let pause = PAUSE_MILLIS[retry.min(PAUSE_MILLIS.len() - 1)];
        retry += 1;
        context.host.log(LogEntry::warn(format!(
            "{cause} Starting over in {} (retry {retry} of {retries}).",
            duration(pause)
        )));
        forget_attempt(context)?;
        let pause = tokio::time::sleep(Duration::from_millis(pause));
        context.stop.run_until_cancelled(pause).await.ok_or_else(Problem::cancelled)?;
    }
}

/// A failed attempt has already removed what it staged.
fn forget_attempt(context: &Context) -> Result<()> {
    context.host.progress(Progress::default());
    match fs::remove_file(&context.dirty_rows) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(disk_failed("the job's dirty rows", error))
        }
        _ => Ok(()),
    }
}

pub fn disk_failed(what: &str, error: impl Display) -> Problem {
    Problem::internal(format!("can't keep {what}: {error}."))
        .fix("Check the free space and the permissions of the data directory.")
}
