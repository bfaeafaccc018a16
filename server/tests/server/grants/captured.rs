//! A captured table's four names share their grants.

use headrace_api::{
    Env::Prod,
    ProblemKind::Forbidden,
    access::Role::Analyst,
    stream::{CreateStream, ListDifferences},
};

use super::terms;
use crate::{
    streams::support::{Engine, STREAM, Streaming, definition},
    support::shop,
};

#[tokio::test]
async fn a_grant_holds_for_the_state_the_base_the_log_the_history_and_the_past() {
    let setup = "CREATE TABLE items (id INT PRIMARY KEY, region TEXT, note TEXT, cost INT);
        INSERT INTO items VALUES (1, 'east', 'a', 5), (2, 'west', 'b', 6)";
    let Streaming { server, admin, source } = &Streaming::open(Engine::Mysql, setup).await;
    let (name, definition) = (STREAM.into(), definition(&["items"]));
    admin.call(CreateStream { workspace: shop(), env: Prod, name, definition }).await;
    let wait = async || admin.cli.ok(&["stream", "wait", STREAM, "--env", "prod"]).await;
    wait().await;
    let analyst = admin.add_member(server, Analyst).await;
    admin.restrict("items_log").await;
    analyst.forbidden(Prod, "SELECT * FROM items_history").await;
    admin.grant("items", analyst.grantee(), terms(&["id", "note"], "region = 'east'")).await;
    source.execute("UPDATE items SET region = 'west', note = 'moved' WHERE id = 1").await;
    source.execute("INSERT INTO items VALUES (3, 'east', 'c', 7)").await;
    wait().await;
    let before = source.now().await;
    source
        .execute("ALTER TABLE items RENAME COLUMN cost TO price, RENAME COLUMN region TO zone")
        .await;
    wait().await;

    let past = format!("SELECT * FROM items TIMESTAMP AS OF '{before}'");
    let cases: &[(&str, &[&str])] = &[
        ("SELECT * FROM items", &["3|c"]),
        ("SELECT count(*) FROM items", &["1"]),
        (&past, &["3|c"]),
        ("SELECT * FROM items_base", &["1|a"]),
        ("SELECT new_dts_sync_operation_flag, id, note FROM items_log", &["I|3|c", "U|1|a"]),
        (
            "SELECT id, note, valid_to IS NULL FROM items_history WHERE 1 / (id - 2) <> 0",
            &["1|a|false", "3|c|true"],
        ),
    ];
    for &(sql, expected) in cases {
        assert_eq!(analyst.rows(Prod, sql).await, expected, "{sql}");
    }
    analyst.forbidden(Prod, "SELECT price FROM items_history").await;
    let (stream, table) = (STREAM.into(), "items".into());
    analyst
        .refused(Forbidden, ListDifferences { workspace: shop(), env: Prod, stream, table })
        .await;
}
