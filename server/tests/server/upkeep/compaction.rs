//! Compaction and checkpoints change no answer, whatever happens beside them.

use std::fs;

use chrono::TimeDelta;
use headrace_api::{
    Env::Dev,
    history::{Operation, UndoVersion},
};
use headrace_testkit::eventually;

use super::{ids_by_python, joined, log_of, one_by_one, restart};
use crate::{
    history::{
        past::{age, count_in_metadata, metadata, pass_days},
        undo,
    },
    support::{Shop, Store, orders, signal},
};

on_both_stores!(a_compaction_yields_to_a_change_that_overtakes_it);

async fn a_compaction_yields_to_a_change_that_overtakes_it(store: Store) {
    let fixture = Shop::open(store).await;
    let Shop { server, admin, orders: id, .. } = &fixture;
    admin.rows(Dev, &(one_by_one("1", [3, 1, 2, 0]) + &one_by_one("2", 4..8))).await;
    assert_eq!(fixture.partition("2").await, orders(4..8));
    // The job goes to a runner that is waiting for one, and that can't start on it yet.
    let frozen = server.runners();
    frozen.iter().for_each(|&runner| signal(runner, "STOP"));
    age(server, TimeDelta::minutes(11)).await;
    let jobs = async || count_in_metadata(server, "jobs WHERE lane = 'upkeep'").await;
    eventually("a compaction is planned", async || jobs().await == 1).await;
    admin.call(undo("orders", 8)).await;
    frozen.iter().for_each(|&runner| signal(runner, "CONT"));

    eventually("it lands", async || admin.table(Dev, "orders").await.files < 7).await;
    let compaction = admin.latest_version("orders").await;
    assert_eq!((compaction.operation, compaction.user), (Operation::Compact, None));
    assert_eq!(compaction.partitions, ["dt=1"]);
    assert_eq!(fixture.partition("2").await, orders(4..7));
    let in_order = admin.cells(Dev, "SELECT id FROM orders WHERE dt = '1'").await;
    assert_eq!(in_order.into_iter().flatten().flatten().collect::<Vec<_>>(), ["3", "1", "2", "0"]);
    eventually("the other partition's file is gone", async || server.data_files(*id).len() == 9)
        .await;
    let entry = server.table_folder(*id).join("_delta_log/00000000000000000010.json");
    let entry = fs::read_to_string(entry).unwrap();
    assert_eq!(entry.matches(r#""dataChange":false"#).count(), 5, "{entry}");
    assert_eq!(ids_by_python(server, *id, &[]).await, [joined(0..7)]);

    // A compaction is no reason to ask before undoing an earlier write.
    admin.call(undo("orders", 4)).await;
    assert_eq!(fixture.partition("1").await, orders(1..4));
    let of_compaction = UndoVersion { confirm: true, ..undo("orders", compaction.version) };
    assert!(admin.client.call(&of_compaction).await.is_err());
}

#[tokio::test]
async fn small_commits_do_not_pile_up_and_an_idle_table_gets_no_versions() {
    let mut fixture = Shop::open(Store::Sqlite).await;
    let Shop { server, admin, orders: id, .. } = &fixture;
    let scripts = [one_by_one("1", 0..55), one_by_one("1", 55..110)];
    futures::future::join_all(scripts.iter().map(|script| admin.rows(Dev, script))).await;
    let files = async || admin.table(Dev, "orders").await.files;
    eventually("the files are few", async || files().await < 32).await;
    eventually("there is a checkpoint", async || {
        log_of(server, *id).contains(&"_last_checkpoint".into())
    })
    .await;
    assert_eq!(fixture.partition("1").await, orders(0..110));

    // Once the partition is quiet, the rest are joined, and then nothing is left to do.
    let is_settled = async || {
        age(server, TimeDelta::hours(1)).await;
        count_in_metadata(server, "partitions WHERE compact_at IS NOT NULL").await == 0
    };
    eventually("it settles", is_settled).await;
    let table = admin.table(Dev, "orders").await;
    assert!(table.files < 4, "{table:?}");
    pass_days(server, 9).await;
    let on_disk = || {
        let folder = server.table_folder(*id);
        server.data_files(*id).iter().filter(|file| file.parent() == Some(&folder)).count() as u64
    };
    eventually("vacuum has run", async || on_disk() == table.files).await;
    assert_eq!(admin.table(Dev, "orders").await.version, table.version);
    assert_eq!(count_in_metadata(server, "files").await as u64, table.files);

    restart(&mut fixture).await;
    let Shop { server, admin, orders: id, .. } = &fixture;
    let starts_at_checkpoint = async || log_of(server, *id)[0].ends_with(".checkpoint.parquet");
    eventually("the log is trimmed", starts_at_checkpoint).await;
    admin.rows(Dev, &one_by_one("2", [110])).await;
    assert_eq!(ids_by_python(server, *id, &[]).await, [joined(0..111)]);
}

#[tokio::test]
async fn no_statistic_hides_a_row_before_or_after_a_checkpoint_and_a_compaction() {
    const MOMENT: &str = "2027-01-01 23:59:59.999999";
    const AMOUNT: &str = "12345678901234567890.1234567891";
    let Shop { server, admin, .. } = Shop::open(Store::Sqlite).await;
    let ddl = "CREATE TABLE edges (id BIGINT, moment DATETIME, amount DECIMAL(30,10), ratio DOUBLE)
               PARTITIONED BY (dt STRING)";
    let id = admin.create_table(ddl).await.id;
    let row = |id, moment, amount, ratio| {
        format!(
            "({id}, CAST('{moment}' AS DATETIME), CAST('{amount}' AS DECIMAL(30,10)), CAST('{ratio}' AS DOUBLE))"
        )
    };
    let plain = "2027-01-01 00:00:00";
    let edges =
        [(MOMENT, "1", "1"), (plain, AMOUNT, "1"), (plain, "1", "NaN"), (plain, "1", "Infinity")];
    for ((moment, amount, ratio), id) in edges.into_iter().zip(0..) {
        let rows = [row(id, moment, amount, ratio), row(id + 4, plain, "1", "1")].join(",");
        admin.rows(Dev, &format!("INSERT INTO edges PARTITION (dt = '1') VALUES {rows}")).await;
    }
    let check = async |when: &str| {
        let filters = [
            format!("moment >= CAST('{MOMENT}' AS DATETIME)"),
            format!("amount >= CAST('{AMOUNT}' AS DECIMAL(30,10))"),
            "ratio = CAST('NaN' AS DOUBLE)".into(),
            "ratio = CAST('Infinity' AS DOUBLE)".into(),
            "ratio > 2".into(),
            "ratio <> 1".into(),
        ];
        for filter in filters {
            let filtered = admin.rows(Dev, &format!("SELECT id FROM edges WHERE {filter}")).await;
            let mut marked = admin.rows(Dev, &format!("SELECT id, {filter} FROM edges")).await;
            marked.retain(|row| row.ends_with("true"));
            let marked: Vec<_> = marked.iter().map(|row| row.replace("|true", "")).collect();
            assert_eq!(filtered, marked, "{filter}, {when}");
            assert!(!filtered.is_empty() || filter.contains("NaN"), "{filter}, {when}");
        }
        let (moment, amount) = (format!("moment={MOMENT}"), format!("amount={AMOUNT}"));
        let read = ids_by_python(&server, id, &[&moment, &amount, "ratio=NaN", "ratio=inf"]).await;
        assert_eq!(read, [&joined(0..8), "0", "1", "2", "3"], "{when}");
    };
    check("at first").await;

    let long_ago = sqlx::raw_sql("UPDATE tables SET checkpointed_versions = -100");
    long_ago.execute(&mut metadata(&server).await).await.unwrap();
    eventually("there is a checkpoint", async || {
        log_of(&server, id).contains(&"_last_checkpoint".into())
    })
    .await;
    check("after a checkpoint").await;
    age(&server, TimeDelta::minutes(11)).await;
    eventually("it is compacted", async || admin.table(Dev, "edges").await.files == 1).await;
    check("after a compaction").await;
}
