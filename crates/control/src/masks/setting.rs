//! Setting, removing and lifting masks, always in both environments.

use std::collections::BTreeMap;

use headrace_api::{
    Done, Env, Problem, ProblemKind, Result, Uuid,
    capture::Facet,
    mask::{LiftMask, RemoveMask, SetMask},
    table::Column,
};

use super::{forerunners, inheritance::rework, reaching};
use crate::{
    Control,
    access::{Permit, Scope},
    catalog::{self, Entry},
    store::{Db, Row, now},
};

/// The tables of a name in both environments, each captured one under all its four names.
async fn family(db: &mut Db, scope: &Scope, name: &str) -> Result<Vec<Entry>> {
    let mut tables = Vec::new();
    for &env in Env::ALL {
        let Some(table) = catalog::lookup(db, scope, env, name).await? else { continue };
        let Some(captured) = &table.captured else {
            tables.push(table);
            continue;
        };
        for facet in Facet::ALL {
            tables.extend(catalog::lookup(db, scope, env, &facet.name(&captured.target)).await?);
        }
    }
    Ok(tables)
}

/// A column as one table of a family has it.
struct Place<'a> {
    table: &'a Entry,
    column: &'a Column,
    id: Uuid,
}

/// Where the column is, also under another name that one of the twins has given it.
fn places<'a>(family: &'a [Entry], table: &str, column: &str) -> Result<Vec<Place<'a>>> {
    if family.is_empty() {
        return Err(Problem::not_found("table", table).fix("`headrace table list` lists them."));
    }
    let all = || {
        family.iter().flat_map(|table| {
            let columns = table.definition.all_columns();
            columns.filter_map(move |column| Some(Place { table, column, id: column.id? }))
        })
    };
    let ids = Vec::from_iter(all().filter(|it| it.column.name == column).map(|it| it.id));
    if ids.is_empty() {
        let problem = Problem::not_found("column", format!("{table}.{column}")).field("column");
        return Err(problem.suggest(column, all().map(|it| it.column.name.as_str())));
    }
    Ok(all().filter(|it| ids.contains(&it.id)).collect())
}

fn check_maskable(Place { table, column, .. }: &Place) -> Result<()> {
    let (name, definition) = (&column.name, &table.definition);
    if table.is_view() {
        return Err(Problem::invalid(format!("`{}` is a view.", definition.name))
            .fix("Mask the table's column. The mask then holds in every view of it."));
    }
    if definition.partition_columns.contains(column) {
        return Err(Problem::invalid(format!(
            "`{name}` is a partition column, whose values are also in jobs, logs and commands."
        ))
        .fix("Restrict the table, or keep these values in an ordinary column."));
    }
    Ok(())
}

/// The masks that are stored under these names, those of dropped tables and columns too.
async fn stored(
    db: &mut Db,
    scope: &Scope,
    table: &str,
    column: &str,
) -> Result<Vec<(Uuid, Uuid)>> {
    let found = sql!(
        "SELECT table_id, column_id FROM masks WHERE workspace_id = $1 AND table_name = $2
           AND mask_id IN (SELECT mask_id FROM masks
             WHERE workspace_id = $1 AND table_name = $2 AND column_name = $3)",
        scope.id,
        table,
        column
    );
    found.all(db, |row: &Row| Ok((row.get("table_id")?, row.get("column_id")?))).await
}

/// As [`stored`], under each name of the family.
async fn all_stored(
    db: &mut Db,
    scope: &Scope,
    family: &[Entry],
    table: &str,
    column: &str,
) -> Result<Vec<(Uuid, Uuid)>> {
    let mut found = stored(db, scope, table, column).await?;
    for other in family.iter().filter(|it| it.definition.name != table) {
        found.extend(stored(db, scope, &other.definition.name, column).await?);
    }
    Ok(found)
}

const AT: &str = "WHERE table_id = $1 AND column_id = $2";

pub async fn set(control: Control, permit: Permit, request: SetMask) -> Result<Done> {
    let (table, column) = (request.table.to_lowercase(), request.column.to_lowercase());
    let (scope, method) = (&permit.workspace, request.method);
    let mut db = control.store.write().await?;
    let family = family(&mut db, scope, &table).await?;
    let places = places(&family, &table, &column)?;
    for place in &places {
        check_maskable(place)?;
        method.check(&column, &place.column.column_type)?;
    }
    let (mut mask, mut changed) = (Uuid::now_v7(), Vec::new());
    for (table, column) in all_stored(&mut db, scope, &family, &table, &column).await? {
        let update =
            sql!("UPDATE masks SET method = $3 {AT} RETURNING mask_id", table, column, method);
        mask = update.value(&mut db).await?.unwrap_or(mask);
        changed.push(table);
    }
    let mut masked = BTreeMap::new();
    for Place { table, column, id } in places {
        let names = (&table.definition.name, &column.name);
        masked.insert((table.id, id), names);
        let name = table.reference(scope).full_name();
        crate::lineage::follow_namesakes(&mut db, table.id, &name, column).await?;
        let earlier = forerunners::of(&mut db, scope.id, names.0, id).await?;
        masked.extend(earlier.into_iter().map(|place| (place, names)));
    }
    for ((table, column), (table_name, column_name)) in masked {
        sql!(
            "INSERT INTO masks (table_id, column_id, mask_id, method, workspace_id, table_name,
               column_name, set_by, set_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
             ON CONFLICT (table_id, column_id) DO UPDATE SET method = $4, set_by = $8, set_at = $9",
            table,
            column,
            mask,
            method,
            scope.id,
            table_name,
            column_name,
            permit.actor.name,
            now(),
        )
        .run(&mut db)
        .await?;
        changed.push(table);
    }
    rework(&mut db, &changed).await?;
    let object = format!("{table}.{column}");
    permit.did("mask.set", &object).detail(method.to_string()).record(&mut db).await?;
    db.commit().await?;
    // Just after an upgrade, upkeep may not have got to this yet.
    let linked = crate::lineage::link_earlier(&control, scope.id).await;
    linked.map(|()| Done {}).map_err(|problem| {
        problem.fix("The mask is set, but may not hold in older derived tables. Set it again.")
    })
}

pub async fn remove(control: Control, permit: Permit, request: RemoveMask) -> Result<Done> {
    let (table, column) = (request.table.to_lowercase(), request.column.to_lowercase());
    let (scope, object) = (&permit.workspace, format!("{table}.{column}"));
    let mut db = control.store.write().await?;
    let family = family(&mut db, scope, &table).await?;
    let (mut changed, mut action) = (Vec::new(), "mask.remove");
    for (table, column) in all_stored(&mut db, scope, &family, &table, &column).await? {
        sql!("DELETE FROM masks {AT}", table, column).run(&mut db).await?;
        changed.push(table);
    }
    if changed.is_empty() {
        action = "mask.restore";
        for Place { table, id, .. } in places(&family, &table, &column)? {
            let lifts = sql!("DELETE FROM lifted_masks {AT}", table.id, id).run(&mut db).await?;
            changed.extend((lifts > 0).then_some(table.id));
        }
    }
    if changed.is_empty() {
        let message = format!("`{object}` has no mask of its own.");
        return Err(Problem::new(ProblemKind::NotFound, message)
            .fix(format!("To take off one that it inherits, use `headrace mask lift {object}`.")));
    }
    sql!(
        "DELETE FROM export_choices WHERE workspace_id = $1 AND table_name = $2 AND column_name = $3",
        scope.id,
        table,
        column
    )
    .run(&mut db)
    .await?;
    rework(&mut db, &changed).await?;
    permit.did(action, &object).record(&mut db).await?;
    db.commit().await.map(|()| Done {})
}

pub async fn lift(control: Control, permit: Permit, request: LiftMask) -> Result<Done> {
    let (table, column) = (request.table.to_lowercase(), request.column.to_lowercase());
    let object = format!("{table}.{column}");
    let mut db = control.store.write().await?;
    let family = family(&mut db, &permit.workspace, &table).await?;
    let (places, mut reaches) = (places(&family, &table, &column)?, Vec::new());
    for Place { table, id, .. } in &places {
        reaches
            .extend(reaching(&mut db, table.id).await?.into_iter().filter(|it| it.column == *id));
    }
    if reaches.iter().any(|it| it.is_own) {
        return Err(Problem::conflict(format!("`{object}` has a mask of its own."))
            .fix(format!("Use `headrace mask remove {object}`.")));
    }
    if reaches.is_empty() {
        return Err(Problem::conflict(format!("`{object}` inherits no mask."))
            .fix("`headrace mask list` shows those that do."));
    }
    for Place { table, id, .. } in &places {
        for reach in &reaches {
            sql!(
                "INSERT INTO lifted_masks (table_id, column_id, mask_id) VALUES ($1, $2, $3)
                 ON CONFLICT DO NOTHING",
                table.id,
                id,
                reach.mask
            )
            .run(&mut db)
            .await?;
        }
    }
    rework(&mut db, &Vec::from_iter(places.iter().map(|it| it.table.id))).await?;
    permit.did("mask.lift", &object).record(&mut db).await?;
    db.commit().await.map(|()| Done {})
}
