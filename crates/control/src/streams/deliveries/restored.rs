//! After a restore, a target may have changes whose record ids the stream gives out again.

use std::collections::HashMap;

use headrace_api::{Result, Uuid};

use crate::store::Db;

/// Notes how far each captured table has come in metadata that was just restored.
pub(crate) async fn note_restore(db: &mut Db) -> Result<()> {
    // An earlier restore's mark stays while a target has not been checked against it.
    sql!(
        "DELETE FROM restored_captures WHERE capture_id NOT IN (
           SELECT captures.id FROM captures JOIN stream_deliveries delivery USING (subscription_id)
           WHERE NOT EXISTS (SELECT 1 FROM realigned_targets checked
             WHERE checked.capture_id = captures.id AND checked.target = delivery.target))"
    )
    .run(db)
    .await?;
    sql!("DELETE FROM realigned_targets").run(db).await?;
    sql!(
        "INSERT INTO restored_captures SELECT id, last_record FROM captures
         WHERE id NOT IN (SELECT capture_id FROM restored_captures)"
    )
    .run(db)
    .await
    .map(drop)
}

/// The last record id in the backup, of each table that the target is yet to be checked for.
pub(super) async fn unchecked(db: &mut Db, target: &str) -> Result<HashMap<Uuid, i64>> {
    let found = sql!(
        "SELECT * FROM restored_captures
         WHERE capture_id NOT IN (SELECT capture_id FROM realigned_targets WHERE target = $1)",
        target
    );
    let found = found.all(db, |row| Ok((row.get("capture_id")?, row.get("last_record")?)));
    Ok(found.await?.into_iter().collect())
}

pub(super) async fn note_realigned(
    db: &mut Db,
    subscription: Uuid,
    capture: Uuid,
    target: &str,
) -> Result<()> {
    sql!(
        "INSERT INTO realigned_targets (capture_id, target)
         SELECT id, $3 FROM captures JOIN restored_captures ON capture_id = id
         WHERE id = $2 AND subscription_id = $1 ON CONFLICT DO NOTHING",
        subscription,
        capture,
        target
    )
    .run(db)
    .await
    .map(drop)
}
