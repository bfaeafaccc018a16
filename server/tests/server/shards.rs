//! Shards, read in a batch as one table.

use headrace_api::{Env::Dev, run::State};
use serde_json::{Value, json};

use crate::{
    streams::{
        shards::{Sharded, create},
        support::{Engine, SOURCE, Source},
    },
    support::{assert_mentions, job, problem_of},
};

const ORIGIN: &str = "shard_source STRING, shard_database STRING, shard_table STRING";

#[tokio::test]
async fn mysql_shards_are_found_merged_and_compared() {
    shards_are_found_merged_and_compared(Engine::Mysql, "mysql").await;
}

#[tokio::test]
async fn postgres_shards_are_found_merged_and_compared() {
    shards_are_found_merged_and_compared(Engine::Postgres, "postgresql").await;
}

async fn shards_are_found_merged_and_compared(engine: Engine, plugin: &str) {
    let sharded = Sharded::open(engine).await;
    let (it, west) = (&sharded.it, &sharded.west);
    let tables = format!(
        "CREATE TABLE t ({ORIGIN}, id INT, v INT, s STRING); CREATE TABLE plain (id INT, v INT, s STRING);
         CREATE TABLE listed (id INT, origin STRING, twice BIGINT)"
    );
    it.admin.query(Dev, &tables).await.unwrap();
    let sync = async |reader: Value, table: &str, state| {
        it.admin.sync(Dev, &job(plugin, reader, table, ""), state).await
    };
    let of = |shards: Value| json!({"datasource": SOURCE, "shards": shards, "column": ["*"]});
    let everywhere = of(json!([{"table": "t_[*]"}, {"datasource": "west", "table": "t_?"}]));

    sync(everywhere.clone(), "t", State::Succeeded).await;
    let expected = sharded.at_source(&["t_0", "t_1"], &["t_2"], "id, v, s").await;
    assert_eq!((expected.len(), it.rows("SELECT * FROM t").await), (900, expected));

    // A new shard joins, though it has its columns in another order.
    let other_order = "CREATE TABLE t_3 (s VARCHAR(30), id INT PRIMARY KEY, v INT)";
    west.execute(&format!("{other_order}; INSERT INTO t_3 VALUES (NULL, 1, 3)")).await;
    sync(everywhere.clone(), "t", State::Succeeded).await;
    let expected = sharded.at_source(&["t_0", "t_1"], &["t_2", "t_3"], "id, v, s").await;
    assert_eq!(it.rows("SELECT * FROM t").await, expected);

    // DataX's form adds no column unless one is listed. `twin` reaches the tables of `west`.
    let (_proxy, alias) = west.alias();
    it.admin.add_source(Dev, "twin", &alias).await;
    let at = |source: &str, table: &str| json!({"datasource": source, "table": [table]});
    let connection = [at(SOURCE, "t_[1-0]"), at("west", "t_2"), at("twin", "t_2")];
    sync(json!({"connection": connection, "column": ["*"]}), "plain", State::Succeeded).await;
    let mut plain = it.source.rows("SELECT * FROM t_0 UNION ALL SELECT * FROM t_1").await;
    plain.extend(west.rows("SELECT * FROM t_2").await);
    plain.sort();
    assert_eq!(it.rows("SELECT * FROM plain").await, plain);
    let column = ["id", "shard_table", "id * 2"];
    let listed = json!({"connection": connection, "column": column, "where": "id = 7"});
    sync(listed, "listed", State::Succeeded).await;
    assert_eq!(it.rows("SELECT * FROM listed").await, ["7|t_0|14", "7|t_1|14", "7|t_2|14"]);

    // One data source may have shards in several databases.
    let databases = match (&it.source, west) {
        (Source::Mysql(own), Source::Mysql(other)) => {
            let hosts = format!("SELECT host FROM mysql.user WHERE user = '{}'", own.user);
            for host in own.query(&hosts).await.into_iter().flatten().flatten() {
                let grant =
                    format!("GRANT SELECT ON `{}`.* TO {}@'{host}'", other.database, own.user);
                own.execute(&grant).await;
            }
            "shopping-db-*"
        }
        _ => {
            let copy = "INSERT INTO more.t_2 SELECT * FROM t_0";
            it.source.execute(&format!("CREATE SCHEMA more; {}; {copy}", create("more.t_2"))).await;
            "public,more"
        }
    };
    let spread = of(json!([{"database": databases, "table": "t_[0-2]"}]));
    sync(spread, "t", State::Succeeded).await;
    let counts =
        "SELECT COUNT(*), COUNT(DISTINCT shard_database), COUNT(DISTINCT shard_table) FROM t";
    assert_eq!(it.rows(counts).await, ["900|2|3"]);

    let run = sync(of(json!([{"table": "t_[0-1],t_8"}])), "t", State::Failed).await;
    assert_mentions(problem_of(&run), &["no table", "t_8"]);
    // It is the largest, and so is read first.
    let odd = "CREATE TABLE t_9 (id INT PRIMARY KEY, v TEXT, extra INT)";
    let fill = format!("INSERT INTO t_9 (id) SELECT n FROM {}", it.source.numbers(999));
    let analyze = it.source.either("ANALYZE TABLE t_9", "ANALYZE t_9");
    it.source.execute(&format!("{odd}; {fill}; {analyze}")).await;
    let run = sync(everywhere, "t", State::Failed).await;
    assert_mentions(problem_of(&run), &["t_9` has another shape", "lacks `s`", "also has `extra`"]);
    assert_eq!(it.rows(counts).await, ["900|2|3"], "a failed run changes nothing");

    let cli = &it.admin.cli;
    let found = cli.json(&["source", "shards", SOURCE, "--with", "west"]).await;
    let group = &found[0];
    let told = json!([group["table"], group["shards"], group["misfits"]]);
    assert_eq!(told, json!(["t", 5, 1]), "{found}");
    let create = ["stream", "create", "s", "--source", SOURCE, "--shards", "u=t_[*]"];
    assert_mentions(cli.fails(&create).await, &["t_9` has another shape", "`v` as STRING"]);
}
