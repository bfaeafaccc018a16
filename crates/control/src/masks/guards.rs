//! What someone who sees a column masked may not do: lose its clear values, or learn of them from
//! whether a change succeeds.

use headrace_api::{
    Problem, Result, Uuid,
    job::{Replace, TableWrite},
    lineage::Dataset,
    table::{Column, TableDefinition},
};

use super::{holding_for, listed, reaching};
use crate::{access::Permit, catalog::Entry, store::Db};

/// Refuses to have stored rows found and written again.
pub(crate) async fn check_rewrite(db: &mut Db, permit: &Permit, table: &Entry) -> Result<()> {
    let masks = holding_for(db, permit, table).await?;
    if masks.is_empty() {
        return Ok(());
    }
    Err(Problem::forbidden(format!(
        "You see {} of `{}` masked, so you can't update, delete, merge or rewrite its rows.",
        listed(masks.keys()),
        table.definition.name
    ))
    .fix("Load it afresh, change its columns in the catalog, or ask an admin of the workspace."))
}

/// Refuses a change of a masked column that only some values would pass.
pub(crate) async fn check_redefinition(
    db: &mut Db,
    permit: &Permit,
    table: &Entry,
    after: &TableDefinition,
) -> Result<()> {
    let masks = holding_for(db, permit, table).await?;
    let is_tried = |old: &&Column| {
        let narrows = |new: &Column| {
            !old.column_type.fits_in(&new.column_type) || (new.not_null && !old.not_null)
        };
        masks.contains_key(&old.name)
            && after.all_columns().any(|it| it.id == old.id && narrows(it))
    };
    match table.definition.all_columns().find(is_tried) {
        None => Ok(()),
        Some(Column { name, .. }) => Err(Problem::forbidden(format!(
            "You see `{name}` masked, so you can't give it a type or a rule that its values might not fit."
        ))
        .fix("Ask an admin of the workspace to commit this change.")),
    }
}

/// Refuses an overwrite with values that were read masked from the same table, also by way of another.
pub(crate) async fn check_write(db: &mut Db, permit: &Permit, write: &TableWrite) -> Result<()> {
    if write.replace == Replace::Nothing || reaching(db, write.table).await?.is_empty() {
        return Ok(());
    }
    for inflow in &write.lineage {
        let Dataset::Table { id, .. } = inflow.from else { continue };
        let Some(from) = Entry::load(db, id).await? else { continue };
        // A column that fills itself has no edge.
        let is_read = |column: &Column| {
            id == write.table || inflow.edges.iter().any(|it| it.from.id == column.id)
        };
        check_write_back(db, permit, &from, write.table, is_read).await?;
    }
    Ok(())
}

pub(super) async fn check_write_back(
    db: &mut Db,
    permit: &Permit,
    from: &Entry,
    target: Uuid,
    is_read: impl Fn(&Column) -> bool,
) -> Result<()> {
    let (masks, reaches) = (holding_for(db, permit, from).await?, reaching(db, from.id).await?);
    let returns = |column: &&Column| {
        let origins = reaches.iter().filter(|it| Some(it.column) == column.id);
        let is_targets = origins.map(|it| it.origin.0).chain([from.id]).any(|it| it == target);
        is_targets && masks.contains_key(&column.name) && is_read(column)
    };
    match from.definition.all_columns().find(returns) {
        None => Ok(()),
        Some(Column { name, .. }) => Err(Problem::forbidden(format!(
            "You see `{}.{name}` masked, so this would put masked values in place of the clear ones.",
            from.definition.name
        ))
        .fix("Nothing was written. Write to another table, or ask an admin of the workspace.")),
    }
}
