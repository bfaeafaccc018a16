//! Metadata of the first schema opens whole.

use std::fs;

use chrono::TimeDelta;
use headrace_api::{Env::Dev, Uuid, history::Operation};
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection};

use super::{past::metadata, undo};
use crate::support::{Server, Shop, Store, orders};

on_both_stores!(tables_of_the_first_schema_keep_their_rows_and_gain_their_history);

/// Replaces a stopped server's metadata with these rows in the first schema.
pub async fn go_back(server: &Server, store: Store, rows: String) {
    if store == Store::Sqlite {
        for name in ["headrace.db", "headrace.db-wal", "headrace.db-shm"] {
            fs::remove_file(server.storage().root.join(name)).unwrap();
        }
    }
    let mut db = metadata(server).await;
    if store == Store::Postgres {
        let reset = sqlx::raw_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
        reset.execute(&mut db).await.unwrap();
    }
    sqlx::migrate!("../migrations").run_to(1, &mut db).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(rows)).execute(&mut db).await.unwrap();
    db.close().await.unwrap();
}

async fn tables_of_the_first_schema_keep_their_rows_and_gain_their_history(store: Store) {
    let mut fixture = Shop::on(Server::on_disk(store).await).await;
    fixture.load("1", 0..3).await;
    fixture.load("1", 5..7).await;
    let Shop { server, orders: id, .. } = &mut fixture;
    server.kill();
    let stored = server.data_files(*id).into_iter().map(|path| {
        (path.file_name().unwrap().display().to_string(), fs::metadata(&path).unwrap().len())
    });
    let [(old, old_bytes), (new, bytes)] = Vec::from_iter(stored).try_into().unwrap();
    let column = |name, kind, id| json!({"id": Uuid::from_u128(id), "name": name, "type": kind, "not_null": false, "comment": ""});
    let columns = [column("id", "BIGINT", 1), column("note", "STRING", 2)];
    let levels = [column("dt", "STRING", 3), column("site", "STRING", 4)];
    let partitioned = json!({"name": "orders", "comment": "", "columns": columns,
        "partition_columns": levels, "lifecycle_days": 30});
    let plain = json!({"name": "notes", "comment": "", "columns": columns,
        "partition_columns": [], "lifecycle_days": null});
    let (workspace, notes) = (Uuid::from_u128(5), Uuid::from_u128(6));
    let (at, values) = (chrono::Utc::now().timestamp_millis(), json!(["1", "eu"]));
    let rows = format!(
        "INSERT INTO workspaces VALUES ('{workspace}', 'shop', '', 'UTC', NULL, {at});
         INSERT INTO tables VALUES
           ('{id}', '{workspace}', 'dev', 'orders', '{partitioned}', 0, 3, 3, 2, {bytes}, 1, {at}, NULL),
           ('{notes}', '{workspace}', 'dev', 'notes', '{plain}', 0, 1, 0, 0, 0, 0, {at}, NULL);
         INSERT INTO table_versions VALUES ('{id}', 0, {at}, 'developer', NULL, '{partitioned}'),
           ('{id}', 1, {at}, 'admin', NULL, NULL), ('{id}', 2, {at}, 'admin', NULL, NULL),
           ('{notes}', 0, {at}, 'admin', NULL, '{plain}');
         INSERT INTO partitions VALUES ('{id}', '{values}', {at});
         INSERT INTO files VALUES ('{id}', '{old}', '{values}', 3, {old_bytes}, 1, 2),
           ('{id}', '{new}', '{values}', 2, {bytes}, 2, NULL)"
    );
    go_back(server, store, rows).await;
    server.start_again().await;
    fixture.admin = fixture.server.log_in("admin").await;

    let admin = &fixture.admin;
    assert_eq!(fixture.partition("1").await, orders(5..7));
    let table = admin.table(Dev, "orders").await;
    assert_eq!((table.rows, table.files, table.created_by.as_str()), (2, 1, "developer"));
    assert_eq!(table.expires_at, Some(table.updated_at + TimeDelta::days(30)));
    let [partition] = admin.partitions_of("orders").await.try_into().unwrap();
    assert_eq!((partition.rows, partition.bytes, partition.files), (2, bytes, 1));
    let history = [Operation::Create, Operation::Append, Operation::Overwrite];
    assert_eq!(admin.operations("orders").await, history);
    admin.call(undo("orders", 2)).await;
    assert_eq!(fixture.partition("1").await, orders(0..3));
    admin.rows(Dev, "INSERT INTO notes VALUES (1, 'new')").await;
    let notes = admin.table(Dev, "notes").await;
    assert_eq!((notes.rows, notes.partitions, notes.expires_at), (1, 0, None));
}
