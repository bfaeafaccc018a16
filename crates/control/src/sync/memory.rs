//! The columns that a source had when a job first ran.
//!
//! A node carries its own. A job that comes as JSON has none, so the server keeps them for it.

use headrace_api::{
    Env, Result, Uuid,
    job::{Place, SyncWork},
    problem::OrInternal,
    source::SourceColumn,
    sync::Reader,
};

use crate::{
    store::{Db, Json},
    vault::digest,
};

/// Names the pairing of a database's table with a target. A change of either starts afresh.
fn key(SyncWork { job, from, table, .. }: &SyncWork) -> Result<Option<String>> {
    let source = match from {
        Place::Source(source) => source,
        Place::Shards(sources) if !sources.is_empty() => &sources[0],
        _ => return Ok(None),
    };
    if matches!(job.reader, Reader::File(_)) {
        return Ok(None);
    }
    let (reads, target) =
        ((source.connection.to_string(), job.reader.object()), &job.writer.target);
    let writes = (target.source(), target.object(), &job.writer.columns, table);
    Ok(Some(digest(&serde_json::to_string(&(reads, writes)).or_internal()?)))
}

pub(crate) async fn recall(
    db: &mut Db,
    workspace: Uuid,
    env: Env,
    work: &SyncWork,
) -> Result<Vec<SourceColumn>> {
    let known = sql!(
        "SELECT columns FROM source_columns WHERE workspace_id = $1 AND env = $2 AND pairing = $3",
        workspace,
        env,
        key(work)?,
    );
    Ok(known.value(db).await?.map_or_else(Vec::new, |Json(columns)| columns))
}

/// Keeps what a run found, unless it ran against columns that were known already.
pub(crate) async fn remember(
    db: &mut Db,
    workspace: Uuid,
    env: Env,
    work: &SyncWork,
    columns: &[SourceColumn],
) -> Result<()> {
    let is_news = work.job.source_columns.is_empty() && !columns.is_empty();
    let Some(key) = key(work)?.filter(|_| is_news) else { return Ok(()) };
    sql!(
        "INSERT INTO source_columns (workspace_id, env, pairing, columns) VALUES ($1, $2, $3, $4)
         ON CONFLICT (workspace_id, env, pairing) DO UPDATE SET columns = $4",
        workspace,
        env,
        key,
        Json(columns),
    )
    .run(db)
    .await
    .map(drop)
}
