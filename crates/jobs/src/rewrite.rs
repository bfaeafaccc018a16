//! Writes a table again under a new definition.

use std::cell::Cell;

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
        let done = Cell::new(0);
        rewrite.run(|more| {
            let rows = done.get() + more;
            done.set(rows);
            host.progress(Progress { rows_read: rows, rows_written: rows, ..Progress::default() });
            if stop.is_cancelled() { Err(Problem::cancelled()) } else { Ok(()) }
        })
    };
    tokio::task::spawn_blocking(work).await.or_internal()?
}
