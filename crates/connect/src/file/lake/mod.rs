//! Tables that lie as many Parquet files, which needn't all have the same columns.

mod ahead;
pub mod delta;
pub mod folders;
mod read;

use std::thread;

use headrace_api::{Problem, Result, job::LogEntry, source::SourceColumn};

use self::delta::Deletions;
use super::{Files, parquet::Naming};
use crate::Team;

/// Requests for small files mostly wait, so there are more of them than cores.
const REQUESTS_AT_ONCE: usize = 8;

pub struct Lake {
    /// The data files, of which there may be none.
    files: Files,
    /// One for each file.
    parts: Vec<Part>,
    columns: Vec<LakeColumn>,
    /// How many of the columns a job reads that lists none.
    width: usize,
    /// Whether a log declares the columns. Otherwise they were gathered from the files.
    is_declared: bool,
    /// What is read, such as "version 3 of the Delta table `sales`".
    title: String,
    notes: Vec<LogEntry>,
}

impl Lake {
    /// As `Files::deal`.
    pub async fn deal(&mut self, team: &Team) -> Result<()> {
        self.files.deal(team, &self.title).await
    }
}

struct LakeColumn {
    described: SourceColumn,
    /// Its name in the files, and among a part's values.
    stored: String,
    naming: Naming,
    /// Why it can't be read.
    refusal: Option<Problem>,
}

impl From<SourceColumn> for LakeColumn {
    fn from(described: SourceColumn) -> Self {
        Self { stored: described.name.clone(), described, naming: Naming::AsStored, refusal: None }
    }
}

/// What is known of a file from outside it.
struct Part {
    /// Those of its partition, as text.
    values: Vec<(String, Option<String>)>,
    deletions: Option<Deletions>,
}

/// Does blocking work on several items at once, and keeps their order.
fn side_by_side<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    thread::scope(|scope| {
        let work = &work;
        let shares = items.chunks(items.len().div_ceil(REQUESTS_AT_ONCE).max(1));
        let threads: Vec<_> = shares
            .map(|share| scope.spawn(move || share.iter().map(work).collect::<Result<Vec<R>>>()))
            .collect();
        let mut results = Vec::with_capacity(items.len());
        for thread in threads {
            results.extend(thread.join().map_err(|_| panicked())??);
        }
        Ok(results)
    })
}

fn panicked() -> Problem {
    Problem::internal("a thread that opens files has panicked")
}
