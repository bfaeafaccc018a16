//! The columns that had a masked column's names before it. Their values are in past versions, in
//! dropped tables that can be brought back, and in all that was derived from them.

use std::collections::BTreeSet;

use headrace_api::{Result, Timestamp, Uuid, table::TableDefinition};

use crate::store::{Db, Row};

/// Each with its table, in both environments. Those that a table still has are not among them.
pub(super) async fn of(
    db: &mut Db,
    workspace: Uuid,
    table: &str,
    column: Uuid,
) -> Result<BTreeSet<(Uuid, Uuid)>> {
    let found = sql!(
        "SELECT table_id, past.definition AS past, tables.definition AS latest, dropped_at
         FROM tables JOIN table_versions past ON table_id = tables.id
         WHERE workspace_id = $1 AND name = $2 AND past.definition IS NOT NULL",
        workspace,
        table
    );
    let read = |row: &Row| -> Result<(Uuid, TableDefinition, Option<TableDefinition>)> {
        let is_live = row.get::<Option<Timestamp>>("dropped_at")?.is_none();
        let latest = is_live.then(|| row.json("latest")).transpose()?;
        Ok((row.get("table_id")?, row.json("past")?, latest))
    };
    let mut versions = found.all(db, read).await?;
    versions.retain(|(_, past, _)| past.view.is_none());
    let own = versions.iter().flat_map(|(_, past, _)| &past.columns);
    let names = BTreeSet::from_iter(own.filter(|it| it.id == Some(column)).map(|it| &it.name));
    let mut found = BTreeSet::new();
    for (table, past, latest) in &versions {
        let lives_on = |id| latest.iter().flat_map(|it| it.all_columns()).any(|it| it.id == id);
        let named = past.columns.iter().filter(|it| names.contains(&it.name) && !lives_on(it.id));
        found.extend(named.filter_map(|it| Some((*table, it.id?))));
    }
    Ok(found)
}
