//! Views, functions and tables that a query creates, as the catalog keeps them.

use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind::{Conflict, Invalid, NotFound},
    function::{ListFunctions, PromoteFunction},
    history::{ListDroppedTables, Operation},
    table::{CommitTable, PlanPromotion, PromoteTable},
};
use headrace_testkit::eventually;
use serde_json::json;

use super::past::count_in_metadata;
use crate::support::{Shop, Store, assert_mentions, job, shop};

on_both_stores!(
    a_view_stores_nothing_and_goes_to_production_like_a_table,
    a_function_goes_to_production,
    a_table_made_from_a_query_appears_whole_or_not_at_all,
);

async fn a_view_stores_nothing_and_goes_to_production_like_a_table(store: Store) {
    let fixture = Shop::open(store).await;
    let Shop { server, admin, .. } = &fixture;
    fixture.load("1", 0..3).await;
    admin.rows(Prod, "INSERT INTO orders PARTITION (dt = '9') VALUES (9, 'real')").await;
    admin.rows(Dev, "CREATE VIEW late AS SELECT id FROM orders WHERE id > 0").await;
    let promote = || PromoteTable {
        workspace: shop(),
        table: "late".into(),
        fingerprint: None,
        confirm: false,
    };
    let view = admin.call(promote()).await.dev.unwrap();
    assert_eq!(admin.rows(Prod, "SELECT * FROM late").await, ["9"]);

    admin.rows(Dev, "CREATE OR REPLACE VIEW late AS SELECT note FROM orders WHERE id > 1").await;
    let plan = admin.call(PlanPromotion { workspace: shop(), table: "late".into() }).await;
    assert!(plan.changes.iter().any(|change| change.summary == "Change the view's query"));
    assert!(!admin.call(promote()).await.differs);
    assert_eq!(admin.rows(Prod, "SELECT * FROM late").await, ["real"]);
    assert!(!server.table_folder(view.id).exists());

    for refused in
        ["INSERT INTO late VALUES ('x')", "DROP TABLE late", "CREATE TABLE late (id INT)"]
    {
        assert_mentions(admin.query(Dev, refused).await.unwrap_err(), &["view"]);
    }
    let over_table = "CREATE OR REPLACE VIEW orders AS SELECT 1 AS id";
    assert_mentions(admin.query(Dev, over_table).await.unwrap_err(), &["table"]);
    let definition = admin.definition("CREATE TABLE late (note STRING)").await;
    let commit = CommitTable { workspace: shop(), definition, fingerprint: None, confirm: true };
    assert_mentions(admin.refused(Conflict, commit).await, &["can't become a table"]);
    let reader = json!({"datasource": "files", "fileName": "/orders.csv", "column": ["*"]});
    let into_view = admin.sync_request(Dev, &job("httpfile", reader, "late", ""));
    assert_mentions(admin.refused(Invalid, into_view).await, &["is a view"]);
}

async fn a_function_goes_to_production(store: Store) {
    let Shop { server: _server, admin, .. } = Shop::open(store).await;
    let promote = || PromoteFunction { workspace: shop(), function: "Twice".into() };
    admin.refused(NotFound, promote()).await;
    let create = "CREATE SQL FUNCTION twice(@n BIGINT) AS @n * 2";
    admin.rows(Dev, create).await;
    assert_mentions(admin.query(Dev, create).await.unwrap_err(), &["already"]);
    assert!(admin.query(Prod, "SELECT twice(4)").await.is_err());
    let promoted = admin.call(promote()).await;
    admin.rows(Dev, "DROP FUNCTION twice; DROP FUNCTION IF EXISTS twice").await;
    assert_eq!(admin.call(ListFunctions { workspace: shop(), env: Dev }).await, []);
    assert_eq!(admin.call(ListFunctions { workspace: shop(), env: Prod }).await, [promoted]);
    assert_eq!(admin.rows(Prod, "SELECT twice(4)").await, ["8"]);
}

async fn a_table_made_from_a_query_appears_whole_or_not_at_all(store: Store) {
    let fixture = Shop::open(store).await;
    let Shop { server, admin, .. } = &fixture;
    fixture.load("1", 0..3).await;
    let failing = "CREATE TABLE copied AS SELECT id + 9223372036854775807 AS id FROM orders";
    admin.query(Dev, failing).await.unwrap_err();
    assert_eq!(admin.call(ListDroppedTables { workspace: shop(), env: Dev }).await, []);
    admin.rows(Dev, "CREATE TABLE copied AS SELECT id FROM orders").await;
    assert_eq!(admin.operations("copied").await, [Operation::Create]);
    assert_eq!(admin.table(Dev, "copied").await.rows, 3);
    let reserved = async || count_in_metadata(server, "tables WHERE versions = 0").await;
    eventually("the first attempt is forgotten", async || reserved().await == 0).await;
}
