//! Keeping each table's Delta log level with the catalog, which is the truth.

use headrace_api::{Problem, Result, Uuid, job::TableCommit, problem::OrInternal};
use tokio::task::JoinSet;

use super::{Entry, definitions, files, history::Record};
use crate::{Control, store::Db, upkeep::UPKEEP, warehouse::on_files};

/// How many versions lie between checkpoints. A table of many files waits a little longer, as its
/// checkpoints are large.
const CHECKPOINT_AFTER: &str = "100 + file_count / 100";

/// How many tables' entries are written at once. Their time goes in waiting for the disk or the store.
const WRITERS: usize = 16;

/// The entries that a table's log lacks, in order.
async fn missing(db: &mut Db, table: &Entry) -> Result<Vec<TableCommit>> {
    let mut missing = Vec::new();
    for version in table.logged_versions..table.versions {
        let mut commit = header(db, table, version).await?;
        for (column, list) in [("added_in", &mut commit.added), ("removed_in", &mut commit.removed)]
        {
            let files = sql!(
                "SELECT * FROM files WHERE table_id = $1 AND {column} = $2 ORDER BY place",
                table.id,
                version
            );
            *list = files.all(db, files::from_row).await?;
        }
        missing.push(commit);
    }
    Ok(missing)
}

/// Writes the entries that these tables' logs lack, and syncs them to disk. A log that can't be
/// written holds up no other.
async fn catch_up(control: &Control, ids: &[Uuid]) -> Result<()> {
    let (mut writers, mut written) = (JoinSet::new(), Vec::new());
    let mut db = control.store.read().await?;
    for table in Entry::load_many(&mut db, ids).await? {
        let (missing, control) = (missing(&mut db, &table).await?, control.clone());
        if missing.is_empty() {
            continue;
        }
        if writers.len() == WRITERS {
            written.extend(writers.join_next().await.transpose().or_internal()?);
        }
        writers.spawn_blocking(move || {
            missing
                .iter()
                .try_for_each(|commit| control.settings.tables.write_log_entry(commit))?;
            Result::<_>::Ok((table.id, table.versions))
        });
    }
    drop(db);
    written.extend(writers.join_all().await);
    if written.iter().any(Result::is_ok) {
        let mut db = control.store.write_unsynced().await?;
        for (id, logged) in written.iter().flatten() {
            sql!(
                "UPDATE tables SET logged_versions = $2 WHERE id = $1 AND logged_versions < $2",
                id,
                logged
            )
            .run(&mut db)
            .await?;
        }
        db.commit().await?;
    }
    written.into_iter().try_for_each(|outcome| outcome.map(drop))
}

/// The commit stands whether or not its entries can be written now, and upkeep tries again.
pub(crate) async fn catch_up_together(control: &Control, tables: &[Uuid]) -> Option<Problem> {
    if tables.is_empty() {
        return None;
    }
    let problem = catch_up(control, tables).await.err()?;
    tracing::warn!("A Delta log is behind the catalog: {problem}");
    Some(problem)
}

pub(crate) async fn catch_up_or_warn(control: &Control, table: Uuid) -> Option<Problem> {
    catch_up_together(control, &[table]).await
}

pub(crate) async fn catch_up_all(control: &Control) -> Result<()> {
    let behind = sql!("SELECT id FROM tables WHERE logged_versions < versions")
        .column(&mut *control.store.read().await?)
        .await?;
    for table in behind {
        catch_up_or_warn(control, table).await;
    }
    Ok(())
}

/// Sums up each log that has grown long, so that other engines need not replay it.
pub(crate) async fn checkpoint_all(control: &Control) -> Result<()> {
    let long = sql!(
        "SELECT id FROM tables WHERE logged_versions - checkpointed_versions >= {CHECKPOINT_AFTER}"
    )
    .column(&mut *control.store.read().await?)
    .await?;
    let mut outcome = Ok(());
    for table in long {
        outcome = outcome.and(checkpoint(control, table).await);
    }
    outcome
}

async fn checkpoint(control: &Control, id: Uuid) -> Result<()> {
    let mut db = control.store.read().await?;
    let Some(table) = Entry::load(&mut db, id).await? else { return Ok(()) };
    let version = table.logged_versions - 1;
    let mut state = header(&mut db, &table, version).await?;
    state.added = files::all(&mut db, id, version).await?;
    drop(db);
    if table.has_delta_log() {
        on_files(control, move |files| files.write_checkpoint(&state)).await?;
    }
    let mut db = control.store.write_unsynced().await?;
    sql!("UPDATE tables SET checkpointed_versions = $2 WHERE id = $1", id, version + 1)
        .run(&mut db)
        .await?;
    db.commit().await
}

/// A commit that so far names no file.
async fn header(db: &mut Db, table: &Entry, version: u64) -> Result<TableCommit> {
    let record = Record::find(db, table, version).await?;
    Ok(TableCommit {
        table: table.id,
        version,
        at: record.version.at,
        user: record.version.user.unwrap_or_else(|| UPKEEP.into()),
        operation: record.version.operation,
        definition: definitions::at(db, table.id, version).await?,
        defines: record.defines,
        added: Vec::new(),
        removed: Vec::new(),
    })
}
