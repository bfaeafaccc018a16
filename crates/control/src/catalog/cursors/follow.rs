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

/// Call it when the table's next version gives `undone` the rows that they had before `version`.
/// A cursor goes back with them if all that it has brought since lies there.
pub(in crate::catalog) async fn follow_undo(
    db: &mut Db,
    permit: &Permit,
    table: &Entry,
    version: u64,
    undone: &Partitions,
) -> Result<()> {
    const OWN: &str = "FROM cursors WHERE table_id = $1 AND name = $2";
    for Record { cursor, .. } in current(db, table.id).await? {
        let loaded = sql!(
            "SELECT DISTINCT partition_values FROM partition_changes
             WHERE table_id = $1 AND version IN (SELECT version {OWN} AND version >= $3)",
            table.id,
            cursor.name,
            version
        );
        let loaded = partitions::listed(db, loaded).await?;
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

fn doubted(cursor: &StoredCursor) -> Option<CursorState> {
    cursor.reached().map(|state| CursorState { standing: Standing::Doubtful, ..state.clone() })
}
