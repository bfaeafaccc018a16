//! Writes a table again under a new definition.

use headrace_api::{
    Problem, Result,
    job::{TableSnapshot, TableWrite},
    problem::OrInternal,
    run::Progress,
    table::TableDefinition,
};
use headrace_warehouse::Rewrite;

use crate::Context;

pub(crate) async fn run(
    context: &Context,
    snapshot: TableSnapshot,
    definition: TableDefinition,
) -> Result<TableWrite> {
    let Context { job, storage, timezone, host, stop, .. } = context.clone();
    let work = move || {
        let rewrite = Rewrite {
            storage: &storage,
            job,
            zone: timezone,
            snapshot: &snapshot,
            definition: &definition,
        };
        rewrite.run(|rows| {
            host.advance(Progress { rows_read: rows, rows_written: rows, bytes_read: 0 });
            if stop.is_cancelled() { Err(Problem::cancelled()) } else { Ok(()) }
        })
    };
    tokio::task::spawn_blocking(work).await.or_internal()?
}
