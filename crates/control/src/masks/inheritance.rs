//! Keeping the stored masks level with definitions and lineage, in the transaction that changes those.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use headrace_api::{
    Result, Uuid,
    lineage::{ColumnEdge, Derivation},
    mask::MaskMethod,
    table::TableDefinition,
};

use super::{Reach, in_force, reaching, strictest};
use crate::store::{Db, Inserts, Row};

/// Hands the masks of `from` down a new link, and on from there.
pub(crate) async fn follow_link(
    db: &mut Db,
    from: Uuid,
    to: Uuid,
    edges: &[ColumnEdge],
) -> Result<()> {
    let held = in_force(&reaching(db, from).await?);
    match hand_down(db, &held, to, edges).await? {
        true => spread(db, [to].into()).await,
        false => Ok(()),
    }
}

/// Works out afresh what is inherited from and through tables whose masks have changed.
pub(super) async fn rework(db: &mut Db, tables: &[Uuid]) -> Result<()> {
    let mut origins = BTreeSet::from_iter(tables.iter().copied());
    for &table in tables {
        origins.extend(reaching(db, table).await?.iter().map(|it| it.origin.0));
    }
    for origin in &origins {
        sql!("DELETE FROM inherited_masks WHERE origin_table = $1", origin).run(db).await?;
    }
    spread(db, origins).await
}

/// A method only ever gets stricter on the way, so a cycle ends too.
async fn spread(db: &mut Db, mut changed: BTreeSet<Uuid>) -> Result<()> {
    while let Some(table) = changed.pop_first() {
        let held = in_force(&reaching(db, table).await?);
        if held.is_empty() {
            continue;
        }
        let link = |row: &Row| Ok((row.get("table_id")?, row.json::<Vec<ColumnEdge>>("edges")?));
        let links = sql!("SELECT table_id, edges FROM lineage_links WHERE from_table = $1", table);
        for (to, edges) in links.all(db, link).await? {
            if hand_down(db, &held, to, &edges).await? {
                changed.insert(to);
            }
        }
    }
    Ok(())
}

/// Tells whether `to` has got a new mask, or a stricter one.
async fn hand_down(
    db: &mut Db,
    held: &BTreeMap<Uuid, Vec<Reach>>,
    to: Uuid,
    edges: &[ColumnEdge],
) -> Result<bool> {
    let mut arriving = Vec::new();
    for ColumnEdge { from, to, derivation } in edges {
        let (Some(from), Some(column)) = (from.id, to.id) else { continue };
        arriving.extend(held.get(&from).into_iter().flatten().map(|reach| {
            let method = match derivation {
                Derivation::Copied => reach.method,
                Derivation::Computed => reach.method.for_computed(),
            };
            Reach { column, method, ..*reach }
        }));
    }
    if arriving.is_empty() {
        return Ok(false);
    }
    let inherited = reaching(db, to).await?.into_iter().filter(|it| !it.is_own);
    let mut known =
        HashMap::<_, _>::from_iter(inherited.map(|it| ((it.column, it.origin), it.method)));
    let mut news = BTreeMap::new();
    for reach in arriving {
        let place = (reach.column, reach.origin);
        let method = known.get(&place).map_or(reach.method, |known| known.and(reach.method));
        if known.insert(place, method) != Some(method) {
            news.insert(place, (reach.mask, method));
        }
    }
    let mut rows = Inserts::new(
        "inherited_masks (table_id, column_id, origin_table, origin_column, mask_id, method)",
    );
    for ((column, origin), (mask, method)) in &news {
        rows.row().bind(&to).bind(column).bind(&origin.0).bind(&origin.1).bind(mask).bind(method);
    }
    let replace = "ON CONFLICT (table_id, column_id, origin_table, origin_column)
                   DO UPDATE SET method = excluded.method";
    rows.run(db, replace).await.map(|()| !news.is_empty())
}

/// A row of `masks` that has a table's name.
struct Named {
    table: Uuid,
    column: Uuid,
    column_name: String,
    mask: Uuid,
    method: MaskMethod,
}

/// Notes the names that a table's masked columns have now, and masks each column that has the
/// name of a masked one: its twin's, or that of one that was dropped. Tells whether there was such a column.
pub(crate) async fn follow_definition(
    db: &mut Db,
    workspace: Uuid,
    table: Uuid,
    definition: &TableDefinition,
) -> Result<bool> {
    let name = &definition.name;
    sql!("UPDATE masks SET table_name = $2 WHERE table_id = $1", table, name).run(db).await?;
    let named = sql!(
        "SELECT * FROM masks WHERE workspace_id = $1 AND table_name = $2 ORDER BY set_at DESC",
        workspace,
        name
    );
    let read = |row: &Row| {
        Ok(Named {
            table: row.get("table_id")?,
            column: row.get("column_id")?,
            column_name: row.get("column_name")?,
            mask: row.get("mask_id")?,
            method: row.get("method")?,
        })
    };
    let named = named.all(db, read).await?;
    let (mut placed, mut bare) = (BTreeSet::new(), Vec::new());
    for column in definition.all_columns().filter(|_| !named.is_empty()) {
        let Some(id) = column.id.filter(|_| definition.view.is_none()) else { continue };
        let Some(own) = named.iter().find(|it| (it.table, it.column) == (table, id)) else {
            bare.push((id, &column.name));
            continue;
        };
        placed.insert(own.mask);
        if own.column_name != column.name {
            let rename = sql!(
                "UPDATE masks SET column_name = $3 WHERE table_id = $1 AND column_id = $2",
                table,
                id,
                column.name
            );
            rename.run(db).await?;
        }
    }
    let mut has_new = false;
    for (id, column) in bare {
        let is_namesake = |it: &&Named| it.column_name == *column && !placed.contains(&it.mask);
        let model = named.iter().find(|it| it.column == id).or(named.iter().find(is_namesake));
        let Some(model) = model else { continue };
        // Otherwise renaming a column would be a way to a milder mask.
        let inherited = in_force(&reaching(db, table).await?).remove(&id);
        let method = inherited.map_or(model.method, |it| strictest(&it).and(model.method));
        sql!(
            "INSERT INTO masks (table_id, column_id, mask_id, method, workspace_id, table_name,
               column_name, set_by, set_at)
             SELECT $1, $2, mask_id, $3, workspace_id, table_name, $4, set_by, set_at
             FROM masks WHERE table_id = $5 AND column_id = $6",
            table,
            id,
            method,
            column,
            model.table,
            model.column,
        )
        .run(db)
        .await?;
        has_new = true;
    }
    if has_new {
        rework(db, &[table]).await?;
    }
    Ok(has_new)
}
