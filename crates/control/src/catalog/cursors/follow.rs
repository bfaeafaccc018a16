//! What becomes of a table's cursors when something else than their syncs changes its rows.

use headrace_api::{
    Result,
    cursor::{CursorState, Standing, StoredCursor},
    history::Operation,
};

use super::{Record, current, store};
use crate::{
    access::Permit,
    catalog::{
        Entry,
        partitions::{self, Partitions},
        revision::Revision,
    },
    store::Db,
};

const OWN: &str = "FROM cursors WHERE table_id = $1 AND name = $2";

/// Call it when the table's next version removes every file. An emptied table is loaded again from
/// the start, unless its lifecycle emptied it. What an overwrite has put there, nobody knows.
pub(in crate::catalog) async fn follow_removal(
    db: &mut Db,
    permit: &Permit,
    table: &Entry,
    revision: &Revision<'_>,
    rows_added: u64,
) -> Result<()> {
    let operation = revision.operation;
    let is_emptied =
        rows_added == 0 && !matches!(operation, Operation::Expire | Operation::Restore);
    if table.captured.is_some() || (!is_emptied && operation != Operation::Overwrite) {
        return Ok(());
    }
    for Record { cursor, .. } in current(db, table.id).await? {
        if revision.cursor.is_none_or(|own| own.name != cursor.name) {
            let state = doubted(&cursor).filter(|_| !is_emptied);
            store(db, permit, table.id, &cursor, state.as_ref(), table.versions).await?;
        }
    }
    Ok(())
}

/// Call it when the table's next version overwrites some partitions. Where a cursor appends, that
/// may bring rows from beyond it, unless it is computed from the table itself.
pub(in crate::catalog) async fn follow_overwrite(
    db: &mut Db,
    permit: &Permit,
    table: &Entry,
    revision: &Revision<'_>,
) -> Result<()> {
    if revision.read_version.is_some() {
        return Ok(());
    }
    for Record { cursor, .. } in current(db, table.id).await? {
        let is_foreign = revision.cursor.is_none_or(|own| own.name != cursor.name);
        if is_foreign
            && cursor.reached().is_some_and(|state| state.appends)
            && !loaded_since(db, table, &cursor, 0).await?.is_disjoint(&revision.written)
        {
            store(db, permit, table.id, &cursor, doubted(&cursor).as_ref(), table.versions).await?;
        }
    }
    Ok(())
}

/// Call it when the table's next version gives `undone` the rows that they had before `version`.
/// A cursor goes back with them if all that it has brought since lies there.
pub(in crate::catalog) async fn follow_undo(
    db: &mut Db,
    permit: &Permit,
    table: &Entry,
    version: u64,
    undone: &Partitions,
) -> Result<()> {
    for Record { cursor, .. } in current(db, table.id).await? {
        let loaded = loaded_since(db, table, &cursor, version).await?;
        if loaded.is_disjoint(undone) {
            continue;
        }
        let state = if loaded.is_subset(undone) {
            let before = sql!(
                "SELECT * {OWN} AND version < $3 ORDER BY revision DESC LIMIT 1",
                table.id,
                cursor.name,
                version
            );
            before.first(db, Record::from_row).await?.and_then(|record| record.cursor.state)
        } else {
            doubted(&cursor)
        };
        store(db, permit, table.id, &cursor, state.as_ref(), table.versions).await?;
    }
    Ok(())
}

/// The partitions that changed together with the cursor, from `version` on.
async fn loaded_since(
    db: &mut Db,
    table: &Entry,
    cursor: &StoredCursor,
    version: u64,
) -> Result<Partitions> {
    let loaded = sql!(
        "SELECT DISTINCT partition_values FROM partition_changes
         WHERE table_id = $1 AND version IN (SELECT version {OWN} AND version >= $3)",
        table.id,
        cursor.name,
        version
    );
    partitions::listed(db, loaded).await
}

fn doubted(cursor: &StoredCursor) -> Option<CursorState> {
    cursor.reached().map(|state| CursorState { standing: Standing::Doubtful, ..state.clone() })
}
