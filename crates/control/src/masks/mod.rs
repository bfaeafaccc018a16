//! Which columns are masked, and how. Who sees them clear all the same is for `grants` to say.

mod authors;
pub(crate) mod deliveries;
pub mod exports;
mod forerunners;
mod guards;
mod inheritance;
pub mod listing;
pub(crate) mod scripts;
pub mod setting;
pub(crate) mod syncs;
mod writes;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use authors::key;
pub(crate) use guards::{check_redefinition, check_rewrite, check_write};
use headrace_api::{
    Env, ProblemKind, Result, Secret, Uuid, mask::MaskMethod, table::TableDefinition, words::joined,
};
pub(crate) use inheritance::{follow_definition, follow_link};
pub(crate) use writes::{follow_rename, follow_write};

use crate::{
    Control,
    access::Permit,
    catalog::Entry,
    grants,
    store::{Db, Row},
};

/// A mask as it reaches a column.
#[derive(Debug, Clone, Copy)]
struct Reach {
    table: Uuid,
    column: Uuid,
    /// The table and the column on which it was set.
    origin: (Uuid, Uuid),
    mask: Uuid,
    method: MaskMethod,
    is_own: bool,
    is_lifted: bool,
}

/// All that reach a table's columns, dropped ones too.
async fn reaching(db: &mut Db, table: Uuid) -> Result<Vec<Reach>> {
    reaching_where(db, "table_id = $1", table).await
}

async fn reaching_in(db: &mut Db, workspace: Uuid) -> Result<Vec<Reach>> {
    let live = "table_id IN (SELECT id FROM tables WHERE workspace_id = $1 AND dropped_at IS NULL)";
    reaching_where(db, live, workspace).await
}

async fn reaching_where(db: &mut Db, condition: &'static str, id: Uuid) -> Result<Vec<Reach>> {
    let found = sql!(
        "SELECT table_id, column_id, table_id AS origin_table, column_id AS origin_column, mask_id,
           method, CAST(1 AS BIGINT) AS own, CAST(0 AS BIGINT) AS lifts
         FROM masks WHERE {condition}
         UNION ALL
         SELECT table_id, column_id, origin_table, origin_column, mask_id, method, 0,
           (SELECT COUNT(*) FROM lifted_masks l WHERE l.table_id = i.table_id
              AND l.column_id = i.column_id AND l.mask_id = i.mask_id)
         FROM inherited_masks i WHERE {condition}",
        id
    );
    let reach = |row: &Row| {
        Ok(Reach {
            table: row.get("table_id")?,
            column: row.get("column_id")?,
            origin: (row.get("origin_table")?, row.get("origin_column")?),
            mask: row.get("mask_id")?,
            method: row.get("method")?,
            is_own: row.get("own")?,
            is_lifted: row.get("lifts")?,
        })
    };
    found.all(db, reach).await
}

/// By column. Its own mask takes the place of those that it inherits.
fn in_force(all: &[Reach]) -> BTreeMap<Uuid, Vec<Reach>> {
    let mut held = BTreeMap::<Uuid, Vec<Reach>>::new();
    for reach in all.iter().filter(|it| !it.is_own && !it.is_lifted) {
        held.entry(reach.column).or_default().push(*reach);
    }
    held.extend(all.iter().filter(|it| it.is_own).map(|it| (it.column, vec![*it])));
    held
}

fn strictest(reaches: &[Reach]) -> MaskMethod {
    reaches.iter().map(|it| it.method).reduce(MaskMethod::and).unwrap_or(MaskMethod::Null)
}

/// The columns whose mask in force is a hash.
fn hashed(all: &[Reach]) -> BTreeSet<Uuid> {
    let held = in_force(all).into_iter();
    held.filter(|(_, reaches)| strictest(reaches) == MaskMethod::Hash).map(|it| it.0).collect()
}

/// The masks of a table, by the names that its columns have in `definition`, which may be a past one.
pub(crate) async fn of_table(
    db: &mut Db,
    table: &Entry,
    definition: &TableDefinition,
) -> Result<BTreeMap<String, MaskMethod>> {
    let held = in_force(&reaching(db, table.id).await?);
    let methods = authors::methods(db, table, &held).await?;
    let masked = definition.all_columns().filter_map(|column| {
        let method = methods.get(&column.id?)?.fitted(&column.column_type);
        Some((column.name.clone(), method))
    });
    Ok(masked.collect())
}

/// Those of a table's masks that hold for a member. For one who may not read it, all do.
async fn holding_for(
    db: &mut Db,
    permit: &Permit,
    table: &Entry,
) -> Result<BTreeMap<String, MaskMethod>> {
    let mut masks = of_table(db, table, &table.definition).await?;
    if !masks.is_empty() {
        match grants::sight(db, permit, table).await {
            Ok(sight) => masks.retain(|column, _| sight.withholds(column)),
            Err(problem) if problem.kind == ProblemKind::Internal => return Err(problem),
            Err(_) => {}
        }
    }
    Ok(masks)
}

/// Whether a workspace has, or has had, a masked column.
pub(crate) async fn any_in(db: &mut Db, workspace: Uuid) -> Result<bool> {
    let found = sql!(
        "SELECT table_id FROM masks WHERE workspace_id = $1
         UNION ALL SELECT table_id FROM inherited_masks JOIN tables ON tables.id = table_id
         WHERE workspace_id = $1 LIMIT 1",
        workspace
    );
    Ok(found.value::<Uuid>(db).await?.is_some())
}

fn key_for(control: &Control, purpose: &str, workspace: Uuid, env: Env) -> Result<Secret> {
    control.vault.derive(&format!("mask/{purpose}/{workspace}/{env}"))
}

/// Such as "`email` and `phone`".
fn listed<'a>(columns: impl IntoIterator<Item = &'a String>) -> String {
    joined(columns.into_iter().map(|name| format!("`{name}`")), "and")
}
