//! What workspaces hold, now and at the end of each day.

use std::collections::{BTreeMap, HashMap};

use chrono::NaiveDate;
use headrace_api::{Env, Result, Uuid, usage::ConsumerKind};

use super::day_of;
use crate::{
    Control,
    access::Scope,
    store::{Db, Inserts, Row, Statement},
};

/// One workspace's bytes, by environment and consumer. None is zero.
pub(super) type Holdings = BTreeMap<(Env, String), u64>;

/// The bytes of each table that has rows, and of each uploaded file.
const HELD: &str = "(
    SELECT t.workspace_id, t.env, COALESCE(s.stream_id, t.written_by, 'other') AS consumer,
      t.byte_count AS bytes
    FROM tables t LEFT JOIN captures c ON c.id = t.capture_id
    LEFT JOIN subscriptions s ON s.id = c.subscription_id WHERE t.dropped_at IS NULL
    UNION ALL SELECT workspace_id, env, 'other', bytes FROM saved_files) held";
const BYTES: &str = "CAST(COALESCE(SUM(bytes), 0) AS BIGINT) AS bytes";
const PARTS: &str = "workspace_id, env, consumer";

pub(super) async fn total(db: &mut Db, workspace: Uuid) -> Result<u64> {
    sql!("SELECT {BYTES} FROM {HELD} WHERE workspace_id = $1", workspace).count(db).await
}

pub(super) async fn present(db: &mut Db, workspace: Uuid) -> Result<Holdings> {
    let parts = sql!(
        "SELECT {PARTS}, {BYTES} FROM {HELD} WHERE workspace_id = $1 GROUP BY {PARTS}",
        workspace
    );
    Ok(by_workspace(db, parts).await?.remove(&workspace).unwrap_or_default())
}

/// Each change from the one that was in force on the first day up to the last day.
pub(super) async fn past(
    db: &mut Db,
    workspace: Uuid,
    first: NaiveDate,
    last: NaiveDate,
) -> Result<BTreeMap<NaiveDate, Holdings>> {
    let parts = sql!(
        "SELECT * FROM storage_days WHERE workspace_id = $1 AND day <= $3 AND day >= COALESCE(
           (SELECT MAX(day) FROM storage_days WHERE workspace_id = $1 AND day <= $2), $2)",
        workspace,
        first.to_string(),
        last.to_string(),
    );
    gathered(db, parts, day_of).await
}

async fn by_workspace(db: &mut Db, parts: Statement) -> Result<BTreeMap<Uuid, Holdings>> {
    gathered(db, parts, |row| row.get("workspace_id")).await
}

async fn gathered<K: Ord>(
    db: &mut Db,
    parts: Statement,
    key: fn(&Row) -> Result<K>,
) -> Result<BTreeMap<K, Holdings>> {
    let part = |row: &Row| -> Result<(K, (Env, String), u64)> {
        Ok((key(row)?, (row.get("env")?, row.get("consumer")?), row.get("bytes")?))
    };
    let mut all = BTreeMap::<K, Holdings>::new();
    for (key, holder, bytes) in parts.all(db, part).await? {
        all.entry(key).or_default().extend((bytes > 0).then_some((holder, bytes)));
    }
    Ok(all)
}

/// Notes as today's what each workspace holds, if that has changed.
pub(crate) async fn sample(control: &Control) -> Result<()> {
    let mut db = control.store.read().await?;
    let present = sql!("SELECT {PARTS}, {BYTES} FROM {HELD} GROUP BY {PARTS}");
    let mut present = by_workspace(&mut db, present).await?;
    let noted = sql!(
        "SELECT d.* FROM workspaces w CROSS JOIN storage_days d WHERE d.workspace_id = w.id
           AND d.day = (SELECT MAX(day) FROM storage_days WHERE workspace_id = w.id)"
    );
    let mut noted = by_workspace(&mut db, noted).await?;
    let mut changed = HashMap::new();
    for scope in sql!("SELECT * FROM workspaces").all(&mut db, Scope::from_row).await? {
        let holdings = present.remove(&scope.id).unwrap_or_default();
        if holdings != noted.remove(&scope.id).unwrap_or_default() {
            changed.insert(scope.id, (scope.usage_day().to_string(), holdings));
        }
    }
    drop(db);
    if changed.is_empty() {
        return Ok(());
    }
    let mut db = control.store.write_unsynced().await?;
    let mut rows = Inserts::new("storage_days (workspace_id, day, env, consumer, bytes)");
    for (workspace, (day, mut holdings)) in changed {
        // Later days are there after a change of the time zone.
        sql!("DELETE FROM storage_days WHERE workspace_id = $1 AND day >= $2", workspace, day)
            .run(&mut db)
            .await?;
        // So that a day on which all has gone has a row.
        holdings.entry((Env::Dev, ConsumerKind::Other.to_string())).or_default();
        for ((env, consumer), bytes) in &holdings {
            rows.row().bind(&workspace).bind(&day).bind(env).bind(consumer).bind(bytes);
        }
    }
    rows.run(&mut db, "").await?;
    db.commit().await
}
