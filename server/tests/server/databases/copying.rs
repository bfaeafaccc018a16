//! Full loads: values, names, comments, and what follows the source.

use headrace_api::{Env::Dev, run::State, table::ListTables};
use headrace_testkit::{TestMongo, bson::doc};
use serde_json::json;

use super::{Copying, running};
use crate::{
    streams::support::{Engine, Source},
    support::{Server, Store, assert_mentions, shop},
};

const AWKWARD: &str = r#"
    CREATE TABLE "Order.Items" ("userId" INT PRIMARY KEY, "select" VARCHAR(9), "a b" INT,
      "金额" DECIMAL(8,2), "_record_id_" INT, "shard_table" VARCHAR(9));
    INSERT INTO "Order.Items" VALUES (1, 'é''s', 2, 3.25, 4, 'x'), (2, NULL, NULL, NULL, NULL, '');
    CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(20), born DATE);
    INSERT INTO users VALUES (1, 'Ann', '1990-01-31'), (2147483647, NULL, NULL);
    CREATE TABLE _users_old (id INT); INSERT INTO _users_old VALUES (3);
    CREATE TABLE bare (note VARCHAR(5))"#;
const VIEW: &str = "CREATE VIEW grown_ups AS SELECT id FROM users";

async fn table_names(copying: &Copying) -> Vec<String> {
    let tables = copying.admin.call(ListTables { workspace: shop() }).await;
    tables.into_iter().map(|pair| pair.name).collect()
}

async fn copies_and_follows(engine: Engine) {
    let in_dialect = |sql: &str| match engine {
        Engine::Postgres => sql.to_owned(),
        _ => sql.replace('"', "`"),
    };
    let copying = Copying::open(Store::Sqlite, engine, &in_dialect(AWKWARD)).await;
    let Copying { source, admin, .. } = &copying;
    let comments = source.either(
        "ALTER TABLE users COMMENT 'Who buys', MODIFY name VARCHAR(20) COMMENT 'It''s theirs';
         ALTER TABLE _users_old ADD hidden INT INVISIBLE DEFAULT 7",
        "COMMENT ON TABLE users IS 'Who buys'; COMMENT ON COLUMN users.name IS 'It''s theirs';
         ALTER TABLE _users_old ADD hidden INT DEFAULT 7;
         CREATE SCHEMA crm; CREATE TABLE crm.leads AS SELECT 7 AS id",
    );
    source.execute(&format!("{comments}; {VIEW}")).await;

    let plan = copying.command("--plan", 0).await;
    assert_mentions(plan, &["Order.Items → order_items: create", "`select` STRING", "'Who buys'"]);
    assert!(table_names(&copying).await.is_empty());

    assert_mentions(copying.command("", 0).await, &["_users_old` is left out"]);
    let expected = source.either("bare order_items users", "bare leads order_items users");
    assert_eq!(table_names(&copying).await.join(" "), expected);
    assert_eq!(
        copying
            .rows("SELECT userId, `select`, a_b, `金额`, _record_id_, shard_table FROM order_items")
            .await,
        source.rows(&in_dialect(r#"SELECT * FROM "Order.Items""#)).await,
    );
    copying.assert_same("SELECT * FROM users").await;
    let users = admin.table(Dev, "users").await.definition;
    assert_eq!([users.comment.as_str(), &users.columns[1].comment], ["Who buys", "It's theirs"]);
    assert!(users.partition_columns.is_empty());
    let printed = copying.command("--tables _users_old,*e* --except *ers,?are,O*,l*", 1).await;
    assert_mentions(printed, &["No table matches `*e*`"]);
    copying.command("--tables _users_old", 0).await;
    copying.assert_same("SELECT id, hidden FROM _users_old").await;

    // A table comes, a column comes between two others, one goes and one grows.
    let changes = source.either(
        "ALTER TABLE users ADD city VARCHAR(9) DEFAULT 'Oslo' AFTER id, DROP born, MODIFY id BIGINT",
        "ALTER TABLE users ADD city VARCHAR(9) DEFAULT 'Oslo', DROP born, ALTER id TYPE BIGINT",
    );
    source.execute(&format!("DROP VIEW grown_ups; {changes}; {VIEW}")).await;
    let more =
        "INSERT INTO users (id, name) VALUES (9000000000, 'Bo'); DELETE FROM users WHERE id = 1;
        CREATE TABLE carts (id INT); INSERT INTO carts VALUES (5), (5)";
    source.execute(more).await;
    let plan = copying.command("--plan --tables users", 0).await;
    assert_mentions(plan, &["users: alter", "Add column `city`", "from INT to BIGINT"]);
    copying.command("--rename grown_ups=adults", 0).await;
    copying.assert_same("SELECT id, name, city FROM users").await;
    copying.assert_same("SELECT * FROM carts").await;
    assert_eq!(copying.rows("SELECT DISTINCT born FROM users").await, ["NULL"]);
    assert_eq!(
        copying.rows("SELECT * FROM adults").await,
        source.rows("SELECT id FROM users").await
    );

    // None of these has a place of its own, so nothing at all is copied.
    let clashes = r#"CREATE TABLE "a-b" (id INT); CREATE TABLE a_b (id INT); CREATE TABLE fine (id INT);
        CREATE TABLE pairs ("x y" INT, x_y INT); CREATE TABLE "订单" (id INT); CREATE TABLE mine (id INT)"#;
    source.execute(&in_dialect(clashes)).await;
    copying.rows("CREATE TABLE mine AS SELECT 42 AS id; SELECT 1").await;
    assert_mentions(
        copying.command("--tables *,absent", 1).await,
        &[
            "`a-b` would share the warehouse table `a_b` with `a_b`",
            "would share the name `x_y`",
            "`订单` gives no name",
            "`mine` holds 1 row",
            "No table matches `absent`",
        ],
    );
    assert!(!table_names(&copying).await.contains(&"fine".into()));
    assert_eq!(copying.rows("SELECT * FROM mine").await, ["42"]);
    let refusal = copying.command("--tables users --partition name=1 --naming p_{table}", 1).await;
    assert_mentions(refusal, &["`name` of `users` has the name of the partition column"]);
    copying.command("--tables mine,a?b --rename a-b=dashed --replace-existing", 0).await;
    assert_eq!(copying.rows("SELECT count(*) FROM mine").await, ["0"]);
}

#[tokio::test]
async fn a_mysql_database_is_copied_with_awkward_names_and_then_followed() {
    copies_and_follows(Engine::Mysql).await;
}

#[tokio::test]
async fn a_postgres_database_is_copied_with_awkward_names_and_then_followed() {
    copies_and_follows(Engine::Postgres).await;
}

#[tokio::test]
async fn a_mongodb_database_is_copied_without_the_fields_that_are_left_out() {
    let (server, mongo) = tokio::join!(Server::start(Store::Sqlite), TestMongo::start());
    let admin = server.log_in("admin").await.create_workspace("shop").await;
    let users = [doc! { "_id": 1, "fullName": "Ann", "pin": "1234" }, doc! { "_id": 2, "age": 30 }];
    mongo.insert("users", users).await;
    mongo.insert("Order.Items", [doc! { "_id": 7, "version": 1 }]).await;
    admin.cli.ok(&["source", "add", "documents", &mongo.url(), "--workspace", "shop"]).await;
    let start = running(json!({
        "source": "documents",
        "tables": [{"table": "users", "exclude": ["pin"]}],
        "increment": {"columns": ["version"]},
    }));
    admin.ends_as(&admin.call(start.clone()).await, State::Succeeded).await;
    mongo.insert("Order.Items", [doc! { "_id": 8, "version": 2 }]).await;
    admin.ends_as(&admin.call(start).await, State::Succeeded).await;
    let users = admin.rows(Dev, "SELECT _id, fullname, age, _extra FROM users").await;
    assert_eq!(users, ["1|Ann|NULL|NULL", "2|NULL|30|NULL"]);
    assert_eq!(admin.table(Dev, "users").await.definition.columns.len(), 4);
    assert_eq!(admin.rows(Dev, "SELECT _id, version FROM order_items").await, ["7|1", "8|2"]);
}

#[tokio::test]
async fn many_tables_share_a_few_connections() {
    const TABLES: u32 = 24;
    let create = |n| format!("CREATE TABLE t{n} (id INT); INSERT INTO t{n} VALUES ({n});");
    let setup: String = (0..TABLES).map(create).collect();
    let copying = Copying::open(Store::Sqlite, Engine::Mariadb, &setup).await;
    let (admin, postgres) = (&copying.admin, Source::start(Engine::Postgres).await);
    postgres.execute(&setup).await;
    for (name, source) in [("maria", &copying.source), ("postgres", &postgres)] {
        let proxy = match source {
            Source::Mysql(database) => database.proxy(),
            Source::Postgres(database) => database.proxy(),
        };
        let url = match source {
            Source::Mysql(database) => database.url_through(&proxy),
            Source::Postgres(database) => database.url_through(&proxy),
        };
        admin.add_source(Dev, name, &url).await;
        let start =
            running(json!({"source": name, "naming": "{source}_{table}", "connections": 2}));
        let run = admin.ends_as(&admin.call(start).await, State::Succeeded).await;
        assert_eq!(run.summary.rows_written, u64::from(TABLES));
        // Two for the plan and two for the run. On a busy machine an idle one may be replaced.
        assert!(proxy.connections() <= 8, "{} connections", proxy.connections());
        let all = |prefix: &str| {
            let selects = (0..TABLES).map(|n| format!("SELECT {n} AS n, id FROM {prefix}t{n}"));
            Vec::from_iter(selects).join(" UNION ALL ")
        };
        assert_eq!(copying.rows(&all(&format!("{name}_"))).await, source.rows(&all("")).await);
    }
}
