//! What masks mean for a stream's delivery.

use std::collections::BTreeSet;

use headrace_api::{
    Env, Problem, Result, Uuid,
    capture::Facet,
    job::DeliveredTable,
    mask::{MaskMethod, Masking},
    problem::OrInternal,
    stream::Delivery,
};

use super::{exports::Export, in_force, key, reaching, strictest};
use crate::{Control, access::Scope, catalog, store::Db, vault::digest};

/// For those of a stream's tables that the delivery takes.
pub(super) async fn exports_of(
    db: &mut Db,
    scope: &Scope,
    env: Env,
    delivery: &Delivery,
    tables: &[String],
) -> Result<Vec<Export>> {
    let mut exports = Vec::new();
    for table in tables.iter().filter(|table| delivery.name_of(table).is_some()) {
        exports.extend(Export::find(db, scope, env, table, &delivery.target).await?);
    }
    Ok(exports)
}

/// Refuses a delivery whose masked columns can't go as things are.
pub(crate) async fn check(
    db: &mut Db,
    scope: &Scope,
    env: Env,
    delivery: &Delivery,
    tables: &[String],
) -> Result<()> {
    if !super::any_in(db, scope.id).await? {
        return Ok(());
    }
    exports_of(db, scope, env, delivery, tables).await?.iter().try_for_each(check_export)
}

/// Under any other mask than a hash, different rows would have one key.
fn check_export(export: &Export) -> Result<()> {
    export.require_choice()?;
    let mut key = export.table.captured.iter().flat_map(|captured| &captured.key);
    let blurs = |column: &&String| {
        !export.is_clear(column)
            && export.masks.get(*column).is_some_and(|it| *it != MaskMethod::Hash)
    };
    let Some(column) = key.find(blurs) else { return Ok(()) };
    let table = &export.table.definition.name;
    Err(Problem::conflict(format!("`{table}.{column}` is a key, and its mask makes rows alike."))
        .fix("Mask it by hash, or have an admin choose to deliver it clear."))
}

/// The captured tables that have masks, or have been delivered under some.
pub(crate) async fn concerned(db: &mut Db, scope: &Scope) -> Result<BTreeSet<Uuid>> {
    let found = sql!(
        "SELECT capture_id FROM masks JOIN tables ON tables.id = table_id
         WHERE masks.workspace_id = $1 AND capture_id IS NOT NULL
         UNION SELECT capture_id FROM delivered_masks",
        scope.id
    );
    Ok(found.column(db).await?.into_iter().collect())
}

/// Tells how one of a feed's tables, which has this name in the warehouse, is to be masked.
pub(crate) async fn prepare(
    control: &Control,
    db: &mut Db,
    scope: &Scope,
    env: Env,
    target: &str,
    name: &str,
    delivered: &mut DeliveredTable,
) -> Result<()> {
    let state = catalog::find(db, scope, env, name).await?;
    let export = Export::of(db, env, state, target).await?;
    check_export(&export)?;
    // The log also has the columns that the source has dropped, and a queue still gets those.
    let log = catalog::find(db, scope, env, &Facet::Log.name(name)).await?;
    let held = in_force(&reaching(db, log.id).await?);
    let masked = log.definition.columns.iter().filter(|it| !export.is_clear(&it.name));
    let masks = masked.filter_map(|it| Some((it.id?.to_string(), strictest(held.get(&it.id?)?))));
    let masking = &mut delivered.masking;
    masking.masks = masks.collect();
    if !masking.masks.is_empty() {
        masking.key = Some(key(control, db, &log).await?);
    }
    let stored = sql!(
        "SELECT digest FROM delivered_masks WHERE capture_id = $1 AND target = $2",
        delivered.capture,
        export.destination
    );
    let stored = stored.value(db).await?.map_or_else(|| digest_of(&Masking::default()), Ok)?;
    delivered.is_remasked = stored != digest_of(masking)?;
    Ok(())
}

pub(crate) async fn note_remasked(
    db: &mut Db,
    capture: Uuid,
    target: &str,
    masking: &Masking,
) -> Result<()> {
    sql!(
        "INSERT INTO delivered_masks (capture_id, target, digest) VALUES ($1, $2, $3)
         ON CONFLICT (capture_id, target) DO UPDATE SET digest = $3",
        capture,
        target,
        digest_of(masking)?
    )
    .run(db)
    .await
    .map(drop)
}

fn digest_of(masking: &Masking) -> Result<String> {
    serde_json::to_string(masking).map(|text| digest(&text)).or_internal()
}
