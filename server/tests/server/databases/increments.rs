//! A database and its shards: whole each time, whole and then changes, or changes only.

use super::Copying;
use crate::{streams::support::Engine, support::Store};

const KEYED: [&str; 3] = ["users", "orders_0", "orders_1"];
const MODES: [(&str, &str); 3] = [
    ("whole", ""),
    ("both", "--cursor modified,updated_at"),
    ("changes", "--cursor updated_at --changes-only"),
];

async fn run_all(copying: &Copying) {
    let run = async |(mode, options): (&str, &str)| {
        let names = format!("--naming {mode}_{{table}} --shards {mode}_orders=orders_[*]");
        copying.command(&format!("--tables * {names} {options}"), 0).await
    };
    futures::future::join_all(MODES.map(run)).await;
}

/// The rows of `users` and of every shard that pass the condition, each with its table's name.
async fn at_source(copying: &Copying, tables: &[&str], list: &str, condition: &str) -> Vec<String> {
    let select = |table| format!("SELECT '{table}', {list} FROM {table} WHERE {condition}");
    copying.source.rows(&Vec::from_iter(tables.iter().map(select)).join(" UNION ALL ")).await
}

async fn stored(copying: &Copying, mode: &str, list: &str) -> Vec<String> {
    let users = format!("SELECT 'users', {list} FROM {mode}_users");
    copying.rows(&format!("{users} UNION ALL SELECT shard_table, {list} FROM {mode}_orders")).await
}

async fn each_cell_holds_the_sources_rows(engine: Engine) {
    let time = if engine == Engine::Postgres { "TIMESTAMP" } else { "DATETIME" };
    let create = |table: &str| {
        format!(
            "CREATE TABLE {table} (id INT PRIMARY KEY, note VARCHAR(20), updated_at {time});
             INSERT INTO {table} VALUES (1, 'old {table}', '2027-01-01 08:00:00'),
               (2, 'old', '2027-01-01 08:00:00'), (3, 'old', '2027-01-01 10:00:05');"
        )
    };
    let keyless =
        format!("CREATE TABLE log (n INT, updated_at {time}); INSERT INTO log VALUES (1, NULL)");
    let copying =
        Copying::open(Store::Sqlite, engine, &(KEYED.map(create).concat() + &keyless)).await;
    let source = &copying.source;
    let hidden = source.either("INT INVISIBLE", "INT");
    let hide = |table: &str| format!("ALTER TABLE {table} ADD hidden {hidden} DEFAULT 7;");
    source.execute(&KEYED.map(hide).concat()).await;
    run_all(&copying).await;
    let first = at_source(&copying, &KEYED, "id, note", "1 = 1").await;
    assert_eq!(first.len(), 9);
    assert_eq!(stored(&copying, "whole", "id, note").await, first);
    assert_eq!(stored(&copying, "both", "id, note").await, first);
    let hidden_values = at_source(&copying, &KEYED, "id, hidden", "1 = 1").await;
    assert_eq!(stored(&copying, "both", "id, hidden").await, hidden_values);
    assert!(stored(&copying, "changes", "id, note").await.is_empty());

    // An update, a late commit, a row at the cursor's very value, and a change that hides itself.
    let change = |table: &str| {
        format!(
            "UPDATE {table} SET note = 'new {table}', updated_at = '2027-01-01 11:00:00' WHERE id = 1;
             UPDATE {table} SET note = 'old, unstamped' WHERE id = 2;
             INSERT INTO {table} (id, note, updated_at) VALUES (4, 'new, late', '2027-01-01 10:00:00'),
               (5, 'new, equal', '2027-01-01 10:00:05');"
        )
    };
    let more = create("later") + &create("orders_2").replace("old", "new") + &hide("orders_2");
    source
        .execute(&(KEYED.map(change).concat() + &more + "INSERT INTO log VALUES (1, NULL)"))
        .await;
    run_all(&copying).await;
    let all = ["users", "orders_0", "orders_1", "orders_2"];
    let now = at_source(&copying, &all, "id, note", "1 = 1").await;
    assert_eq!(stored(&copying, "whole", "id, note").await, now);
    let stamped = Vec::from_iter(now.iter().map(|row| row.replace(", unstamped", "")));
    assert_eq!(stored(&copying, "both", "id, note").await, stamped);
    // The overlap may bring an old row along.
    let mut changes = stored(&copying, "changes", "id, note").await;
    changes.retain(|row| !row.ends_with("|3|old"));
    assert_eq!(changes, at_source(&copying, &all, "id, note", "note LIKE 'new%'").await);
    for (mode, _) in MODES {
        let sql = |prefix: &str| {
            format!("SELECT n FROM {prefix}log UNION ALL SELECT id FROM {prefix}later")
        };
        assert_eq!(copying.rows(&sql(&format!("{mode}_"))).await, source.rows(&sql("")).await);
    }

    // A new column reaches the rows that have not changed, and a row that is gone there stays.
    let add = "ALTER TABLE users ADD tier INT DEFAULT 7; DELETE FROM users WHERE id = 3";
    source.execute(add).await;
    copying.command("--tables users --naming both_{table} --cursor updated_at", 0).await;
    let mut expected = source.rows("SELECT id, note, tier FROM users").await;
    expected.insert(2, "3|old|NULL".into());
    assert_eq!(copying.rows("SELECT id, note, tier FROM both_users").await, expected);
}

#[tokio::test]
async fn a_mysql_database_and_its_shards_are_loaded_whole_by_changes_or_both() {
    each_cell_holds_the_sources_rows(Engine::Mysql).await;
}

#[tokio::test]
async fn a_postgres_database_and_its_shards_are_loaded_whole_by_changes_or_both() {
    each_cell_holds_the_sources_rows(Engine::Postgres).await;
}
