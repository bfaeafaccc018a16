//! Committing tables, and deleting things that others depend on.

use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind::{Conflict, Invalid, NeedsConfirmation, NotFound},
    run::State,
    source::{DeleteSource, ListSourceDependents, ListSources, UpdateConnection},
    table::{
        Column, ColumnType, CommitTable, DropTable, GetTable, ListTableDependents, ParseDdl,
        PlanPromotion, PlanTable, PromoteTable, TableDefinition,
    },
    workspace::{DeleteWorkspace, GetWorkspace},
};
use headrace_testkit::eventually;

use crate::support::{ORDERS, Shop, Store, assert_mentions, daily_workflow, orders, shop};

on_both_stores!(
    a_commit_that_loses_data_needs_confirming,
    a_renamed_column_keeps_its_rows_in_both_environments,
    what_depends_on_an_object_is_listed_before_it_goes,
);

const WITHOUT_NOTE: &str = "CREATE TABLE orders (id BIGINT) PARTITIONED BY (dt STRING)";

fn commit(definition: &TableDefinition, confirm: bool) -> CommitTable {
    CommitTable { workspace: shop(), definition: definition.clone(), fingerprint: None, confirm }
}

async fn a_commit_that_loses_data_needs_confirming(store: Store) {
    let fixture = Shop::open(store).await;
    let admin = &fixture.admin;
    let definition = admin.definition(WITHOUT_NOTE).await;
    let plan = || PlanTable { workspace: shop(), definition: definition.clone() };
    let while_empty = admin.call(plan()).await;
    assert!(!while_empty.loses_data);

    fixture.load("1", 0..2).await;
    assert!(admin.call(plan()).await.loses_data);
    let problem = admin.refused(NeedsConfirmation, commit(&definition, false)).await;
    assert_mentions(problem, &["2 rows", "`note`"]);
    let fingerprint = Some(while_empty.fingerprint);
    admin.refused(Conflict, CommitTable { fingerprint, ..commit(&definition, true) }).await;
    assert_eq!(fixture.partition("1").await, orders(0..2));

    admin.call(commit(&definition, true)).await;
    assert_eq!(admin.rows(Dev, "SELECT * FROM orders").await, ["0|1", "1|1"]);
    // A column that comes back under the old name does not bring the old values with it.
    admin.call(commit(&admin.definition(ORDERS).await, false)).await;
    assert_eq!(fixture.partition("1").await, ["0|NULL", "1|NULL"]);
}

async fn a_renamed_column_keeps_its_rows_in_both_environments(store: Store) {
    let fixture = Shop::open(store).await;
    let admin = &fixture.admin;
    fixture.load("1", 0..2).await;
    admin.rows(Prod, "INSERT INTO orders PARTITION (dt = '9') VALUES (9, 'real')").await;
    let mut definition = admin.table(Dev, "orders").await.definition;
    definition.columns[1].name = "remark".into();
    assert!(admin.call(commit(&definition, false)).await.differs);
    assert_eq!(admin.rows(Dev, "SELECT id, remark FROM orders").await, orders(0..2));
    assert_eq!(admin.rows(Prod, "SELECT note FROM orders").await, ["real"]);

    let plan = admin.call(PlanPromotion { workspace: shop(), table: "orders".into() }).await;
    let summaries: Vec<_> = plan.changes.iter().map(|change| change.summary.as_str()).collect();
    assert_eq!(summaries, ["Rename column `note` to `remark`"]);
    let (table, fingerprint) = ("orders".into(), Some(plan.fingerprint));
    let promote = PromoteTable { workspace: shop(), table, fingerprint, confirm: false };
    assert!(!admin.call(promote).await.differs);
    assert_eq!(admin.rows(Prod, "SELECT id, remark, dt FROM orders").await, ["9|real|9"]);
}

#[tokio::test]
async fn a_column_that_replaced_its_namesake_is_still_renamed_in_production() {
    let Shop { server: _server, admin, .. } = Shop::open(Store::Sqlite).await;
    let edit = async |change: fn(&mut TableDefinition)| {
        let mut definition = admin.table(Dev, "orders").await.definition;
        change(&mut definition);
        admin.call(commit(&definition, false)).await;
    };
    edit(|table| {
        table.columns[1].name = "old_note".into();
        table.columns.push(Column::new("note", ColumnType::String));
    })
    .await;
    edit(|table| drop(table.columns.remove(1))).await;
    edit(|table| table.columns[1].name = "remark".into()).await;
    let plan = admin.call(PlanPromotion { workspace: shop(), table: "orders".into() }).await;
    let summaries: Vec<_> = plan.changes.iter().map(|change| change.summary.as_str()).collect();
    assert_eq!(summaries, ["Rename column `note` to `remark`"]);
}

#[tokio::test]
async fn a_commit_that_cannot_convert_a_value_changes_nothing() {
    let fixture = Shop::open(Store::Sqlite).await;
    fixture.load("1", 0..200).await;
    let before = fixture.admin.table(Dev, "orders").await;
    let ddl = "CREATE TABLE orders (id TINYINT, note STRING) PARTITIONED BY (dt STRING)";
    let narrower = fixture.admin.definition(ddl).await;
    assert_mentions(
        fixture.admin.refused(Invalid, commit(&narrower, true)).await,
        &["`id`", "TINYINT"],
    );
    assert_eq!(fixture.admin.table(Dev, "orders").await, before);
    assert_eq!(fixture.partition("1").await, orders(0..200));
}

#[tokio::test]
async fn a_sync_begun_before_a_rename_does_not_land_under_the_old_names() {
    let fixture = Shop::open(Store::Sqlite).await;
    fixture.load("1", 0..2).await;
    let (run, gate) = fixture.overwrite_halfway("1").await;
    let mut definition = fixture.admin.table(Dev, "orders").await.definition;
    definition.columns[1].name = "remark".into();
    fixture.admin.call(commit(&definition, false)).await;
    gate.release();
    fixture.admin.ends_as(&run, State::Failed).await;
    assert_eq!(fixture.admin.rows(Dev, "SELECT id, remark FROM orders").await, orders(0..2));
}

#[tokio::test]
async fn broken_ddl_is_refused_at_its_position() {
    let fixture = Shop::open(Store::Sqlite).await;
    let ddl = "CREATE TABLE notes (\n  note STRNG\n)".into();
    let problem = fixture.admin.refused(Invalid, ParseDdl { workspace: shop(), ddl }).await;
    assert_mentions(problem, &["Line 2, column 8", "STRING"]);
}

async fn what_depends_on_an_object_is_listed_before_it_goes(store: Store) {
    let fixture = Shop::open(store).await;
    let admin = &fixture.admin;
    admin.call(daily_workflow()).await;
    fixture.load("1", 0..3).await;
    let (table, source, env) = (|| "orders".to_owned(), || "files".to_owned(), Dev);
    let node = "node `load` of `daily`";
    let of_table = admin.call(ListTableDependents { workspace: shop(), env, table: table() }).await;
    let of_source = admin.call(ListSourceDependents { workspace: shop(), source: source() }).await;
    for dependents in [of_table, of_source] {
        assert_eq!(dependents.len(), 1);
        assert_mentions(&dependents[0], &[node]);
    }

    let drop_table = |confirm| DropTable { workspace: shop(), env, table: table(), confirm };
    let delete_source = |confirm| DeleteSource { workspace: shop(), source: source(), confirm };
    let delete_workspace = |confirm| DeleteWorkspace { workspace: shop(), confirm };
    let (connection, credentials, confirm) = (fixture.files.connection(), None, false);
    let edit = UpdateConnection {
        workspace: shop(),
        env,
        source: source(),
        connection,
        credentials,
        confirm,
    };
    assert_mentions(admin.refused(NeedsConfirmation, drop_table(false)).await, &[node, "3 rows"]);
    assert_mentions(admin.refused(NeedsConfirmation, delete_source(false)).await, &[node]);
    assert_mentions(admin.refused(NeedsConfirmation, edit).await, &[node]);
    let everything = ["table `orders`", "workflow `daily`", "source `files`"];
    assert_mentions(admin.refused(NeedsConfirmation, delete_workspace(false)).await, &everything);
    assert_eq!(fixture.partition("1").await, orders(0..3));

    admin.call(delete_source(true)).await;
    assert_eq!(admin.call(ListSources { workspace: shop() }).await, []);
    admin.call(drop_table(true)).await;
    let pair = admin.call(GetTable { workspace: shop(), table: table() }).await;
    assert!(pair.dev.is_none() && pair.prod.is_some());
    admin.call(delete_workspace(true)).await;
    admin.refused(NotFound, GetWorkspace { workspace: shop() }).await;
    let folder = || fixture.server.table_folder(fixture.orders);
    eventually("the workspace's files are gone", async || !folder().exists()).await;
    admin.create_workspace("shop").await;
    admin.refused(NotFound, GetTable { workspace: shop(), table: table() }).await;
}
