//! Finds the present rows of a captured table, for a sync to read.

use headrace_api::{
    Problem, Result,
    capture::{Captured, Facet},
    job::{CaptureMoment, TableRef, TableSnapshot, TableState},
    problem::OrInternal,
};
use headrace_warehouse::capture::{State, Survivors, Workbench};
use tokio::task::spawn_blocking;

use crate::Context;

/// The snapshot has the rows' columns, and no files.
pub async fn open(
    context: &Context,
    TableState { table, version, .. }: &TableState,
    Captured { id, facet, target, .. }: &Captured,
) -> Result<(TableSnapshot, Survivors)> {
    if *facet != Facet::State {
        let name = table.full_name();
        let message = format!("`{name}` is a captured table's {facet}, which a sync can't read.");
        return Err(Problem::invalid(message).fix(format!(
            "Read `{target}`, or store these rows in a table with INSERT OVERWRITE and read that."
        )));
    }
    let files = context.host.read_capture(*id, *facet, CaptureMoment::Latest).await?;
    let definition = files.shapes.definition(*id, target, *facet, files.partition_by);
    let (table, version) = (TableRef { definition, ..table.clone() }, *version);
    let state = State::of(&Workbench::new(&context.storage, context.job, &context.stop), &files);
    let survivors = spawn_blocking(move || state.survivors()).await.or_internal()??;
    Ok((
        TableSnapshot {
            table,
            version,
            partitions: Vec::new(),
            files: Vec::new(),
            sight: files.sight,
        },
        survivors,
    ))
}
