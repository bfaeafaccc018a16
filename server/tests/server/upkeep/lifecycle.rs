//! What a lifecycle removes, and what it spares.

use chrono::TimeDelta;
use headrace_api::{
    Env::Dev,
    ProblemKind::NeedsConfirmation,
    audit::ListWorkspaceAudit,
    history::{ListDroppedTables, Operation, RestoreTable},
    table::{CommitTable, PlanTable},
};
use headrace_testkit::eventually;

use super::one_by_one;
use crate::{
    history::{past::pass_days, undo},
    support::{ORDERS, Shop, Store, assert_mentions, orders, shop},
};

on_both_stores!(what_no_user_has_written_expires_and_can_be_restored);

async fn what_no_user_has_written_expires_and_can_be_restored(store: Store) {
    let fixture = Shop::open(store).await;
    let Shop { server, admin, .. } = &fixture;
    let script = [one_by_one("old", 0..4), one_by_one("exempt", [4]), one_by_one("fresh", [5])];
    let script = script.concat()
        + "ALTER TABLE orders SET LIFECYCLE 3;
           ALTER TABLE orders PARTITION (dt = 'exempt') DISABLE LIFECYCLE;
           CREATE TABLE brief LIFECYCLE 3 AS SELECT 1 AS id;
           CREATE TABLE spared LIFECYCLE 3 AS SELECT 1 AS id;
           ALTER TABLE spared DISABLE LIFECYCLE";
    admin.rows(Dev, &script).await;
    let partitions = admin.partitions_of("orders").await;
    let [exempt, _, old] = &partitions[..] else { panic!("{partitions:?}") };
    assert_eq!(
        (exempt.expires_at, old.expires_at),
        (None, Some(old.written_at + TimeDelta::days(3)))
    );
    assert_eq!(admin.table(Dev, "orders").await.expires_at, old.expires_at);
    assert_eq!(admin.table(Dev, "spared").await.expires_at, None);

    // Neither a compaction nor a rewrite counts as a write.
    pass_days(server, 2).await;
    eventually("it is compacted", async || admin.table(Dev, "orders").await.files == 3).await;
    let mut definition = admin.table(Dev, "orders").await.definition;
    definition.columns[1].not_null = true;
    admin
        .call(CommitTable { workspace: shop(), definition, fingerprint: None, confirm: false })
        .await;
    admin.rows(Dev, &one_by_one("fresh", [6])).await;
    pass_days(server, 2).await;
    let dropped = async || admin.call(ListDroppedTables { workspace: shop(), env: Dev }).await;
    eventually("they expire", async || {
        admin.table(Dev, "orders").await.partitions < 3 && !dropped().await.is_empty()
    })
    .await;
    assert_eq!(admin.partition_labels("orders").await, ["dt=exempt", "dt=fresh"]);
    let [brief] = dropped().await.try_into().unwrap();
    assert_eq!((brief.name.as_str(), brief.dropped_by), ("brief", None));
    let expiry = admin.latest_version("orders").await;
    assert_eq!((expiry.operation, expiry.user, expiry.rows_removed), (Operation::Expire, None, 4));
    let events = admin.call(ListWorkspaceAudit { workspace: shop(), before: None }).await;
    let expiries = events.iter().filter(|it| it.action == "table.expire").take(2);
    assert_eq!(Vec::from_iter(expiries.map(|it| it.user.as_str())), ["(upkeep)"; 2]);

    let restored = admin.call(undo("orders", expiry.version)).await;
    assert_eq!(fixture.partition("old").await, orders(0..4));
    let old = admin.partitions_of("orders").await.remove(2);
    assert_eq!(old.expires_at, Some(restored.at + TimeDelta::days(3)));
    let restore = RestoreTable { workspace: shop(), env: Dev, id: brief.id, name: None };
    assert!(admin.call(restore).await.dev.unwrap().expires_at >= old.expires_at);
}

#[tokio::test]
async fn a_lifecycle_that_would_expire_rows_at_once_needs_confirming() {
    let fixture = Shop::open(Store::Sqlite).await;
    let Shop { server, admin, .. } = &fixture;
    fixture.load("1", 0..3).await;
    pass_days(server, 5).await;
    fixture.load("2", 0..1).await;
    let definition = admin.definition(&format!("{ORDERS} LIFECYCLE 6")).await;
    assert!(!admin.call(PlanTable { workspace: shop(), definition }).await.loses_data);
    let definition = admin.definition(&format!("{ORDERS} LIFECYCLE 4")).await;
    let commit = CommitTable { workspace: shop(), definition, fingerprint: None, confirm: false };
    let problem = admin.refused(NeedsConfirmation, commit).await;
    assert_mentions(problem, &["1 partition with 3 rows will expire at once"]);
}

#[tokio::test]
async fn a_touch_or_an_empty_write_defers_expiry_and_a_rename_keeps_an_exemption() {
    let Shop { server, admin, .. } = &Shop::open(Store::Sqlite).await;
    let script = "CREATE TABLE touched LIFECYCLE 9 AS SELECT 1 AS id;
        CREATE TABLE loaded LIFECYCLE 9 AS SELECT 1 AS id;
        CREATE TABLE daily (id BIGINT) PARTITIONED BY (dt STRING) LIFECYCLE 9;
        INSERT INTO daily PARTITION (dt) VALUES (1, 'a'), (2, 'b');
        ALTER TABLE daily PARTITION (dt = 'a') DISABLE LIFECYCLE";
    admin.rows(Dev, script).await;
    pass_days(server, 2).await;
    let script = "ALTER TABLE touched TOUCH; ALTER TABLE daily TOUCH;
        INSERT INTO loaded SELECT id FROM touched WHERE id > 1;
        ALTER TABLE daily PARTITION (dt = 'a') RENAME TO PARTITION (dt = 'c')";
    admin.rows(Dev, script).await;
    for name in ["touched", "loaded", "daily"] {
        let expiry = admin.table(Dev, name).await.expires_at.unwrap();
        assert!(expiry > chrono::Utc::now() + TimeDelta::days(8), "{name}");
    }
    let renamed = &admin.partitions_of("daily").await[1];
    assert_eq!((renamed.label.as_str(), renamed.expires_at), ("dt=c", None));
}
