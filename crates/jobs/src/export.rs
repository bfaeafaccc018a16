//! Writes a finished query's rows as a file.

use headrace_api::{
    Result, Uuid,
    problem::OrInternal,
    query::{ExportFormat, StatementResult},
};
use headrace_warehouse::export::Export;
use tokio::task::spawn_blocking;

use crate::Context;

pub(crate) async fn run(
    context: &Context,
    query: Uuid,
    result: StatementResult,
    format: ExportFormat,
) -> Result<()> {
    let Context { storage, timezone: zone, stop, .. } = context.clone();
    let export = Export { storage: (*storage).clone(), query, result, zone, stop };
    spawn_blocking(move || export.write(format)).await.or_internal()?
}
