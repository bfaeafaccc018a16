//! The daily snapshot's workflow and tables.

use chrono::{TimeDelta, Utc};
use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind::NotFound,
    deploy::{GetRelease, GetWorkflowVersion},
    table::{ColumnType, GetTable, TablePair},
    workflow::{DeleteWorkflow, GetWorkflow, Node, Task},
};

use super::{
    commands::words,
    support::{Engine, Source, Streaming},
};
use crate::{
    deployments::{applying, sql},
    history::past::metadata,
    support::{Server, Store, User, assert_mentions, shop},
};

on_both_stores!(the_workflow_follows_the_stream_around_what_users_have_made);

const WORKFLOW: &str = "live_daily";

async fn draft(admin: &User) -> Vec<Node> {
    admin.call(GetWorkflow { workspace: shop(), workflow: WORKFLOW.into() }).await.nodes
}

fn in_production() -> GetWorkflowVersion {
    GetWorkflowVersion { workspace: shop(), workflow: WORKFLOW.into(), number: None }
}

fn names(nodes: &[Node]) -> Vec<&str> {
    nodes.iter().map(|node| node.name.as_str()).collect()
}

#[tokio::test]
async fn a_partition_holds_the_midnight_state_whenever_it_is_written() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, dt TEXT, price INT);
        INSERT INTO t VALUES (1, 'mon', 10)";
    let streaming = Streaming::open(Engine::Mysql, setup).await;
    let Streaming { server, admin, source } = &streaming;
    let cli = &admin.cli;
    cli.ok(&words("workspace update --timezone America/Santiago")).await;
    let create = words("stream create live --source database --tables t --daily-snapshot");
    assert_mentions(cli.run(&create, 0).await.stderr, &["warning", "`source_dt`"]);
    streaming.wait().await;
    // On the second of these nights, Santiago's clocks skipped midnight.
    for (bizdate, end) in [("20200131", "2020-02-01 00:00:00"), ("20200905", "2020-09-06 01:00:00")]
    {
        let refusal = cli.fails(&["workflow", "run", WORKFLOW, "--bizdate", bizdate]).await;
        assert_mentions(refusal, &[&format!("can't be read as of {end}")]);
    }

    // No test can wait for midnight, so the snapshot is made to be a week old.
    let backdate = "UPDATE captures SET since = since - 604800000000;
        UPDATE checkpoints SET last_at = last_at - 604800000000";
    sqlx::raw_sql(backdate).execute(&mut metadata(server).await).await.unwrap();
    let bizdate = (Utc::now() - TimeDelta::days(3)).format("%Y%m%d").to_string();
    let rerun = async |columns: &str| {
        cli.ok(&["workflow", "run", WORKFLOW, "--bizdate", &bizdate]).await;
        streaming.rows(&format!("SELECT {columns} FROM t_daily WHERE dt = '{bizdate}'")).await
    };
    assert_eq!(rerun("id, source_dt, price").await, source.rows("SELECT * FROM t").await);

    let changes = "UPDATE t SET price = 11; ALTER TABLE t MODIFY price BIGINT;
        ALTER TABLE t ADD note VARCHAR(9) DEFAULT 'new' FIRST; INSERT INTO t (id) VALUES (2)";
    source.execute(changes).await;
    streaming.wait().await;
    let is_wide = |pair: &TablePair| {
        pair.dev.as_ref().unwrap().definition.columns[2].column_type == ColumnType::BigInt
    };
    let daily = GetTable { workspace: shop(), table: "t_daily".into() };
    // A rewrite that met the second change is tried again after a minute.
    server.move_clock(TimeDelta::minutes(2));
    admin.watch_until(daily, is_wide).await;
    let at_midnight = source.rows("SELECT 1, 'mon', 10, NULL").await;
    assert_eq!(rerun("id, source_dt, price, note").await, at_midnight);
}

async fn the_workflow_follows_the_stream_around_what_users_have_made(store: Store) {
    let setup = "CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b (id INT PRIMARY KEY);
        CREATE TABLE c (id INT PRIMARY KEY)";
    let (server, source) = tokio::join!(Server::start(store), Source::start(Engine::Mysql));
    let streaming = Streaming::on(server, source, setup).await;
    let (admin, cli) = (&streaming.admin, &streaming.admin.cli);
    admin.call(applying(WORKFLOW, [sql("mine", "SELECT 1")])).await;
    admin.rows(Dev, "CREATE TABLE a_daily (mine STRING)").await;
    let create = words("stream create live --source database --tables a,b --daily-snapshot");
    assert_mentions(cli.fails(&create).await, &["workflow `live_daily`", "`a_daily` is another"]);
    admin.call(DeleteWorkflow { workspace: shop(), workflow: WORKFLOW.into() }).await;
    admin.rows(Dev, "DROP TABLE a_daily").await;
    cli.ok(&create).await;
    streaming.wait().await;
    assert_eq!(streaming.stream().await.workflow.as_deref(), Some(WORKFLOW));

    cli.ok(&words("stream deploy live")).await;
    cli.ok(&words("stream wait live --env prod")).await;
    let first = admin.call(in_production()).await;
    assert_eq!((first.summary.number, names(&first.definition.nodes)), (1, vec!["a", "b"]));
    let since = admin.table(Prod, "a").await.captured.unwrap().since.unwrap();
    assert_eq!(first.definition.nodes[0].settings.effective.from, since.date_naive().succ_opt());
    assert_eq!(admin.table(Prod, "b_daily").await.definition.partition_columns[0].name, "dt");
    let release = admin.call(GetRelease { workspace: shop(), workflow: WORKFLOW.into() }).await;
    assert!(!release.undeployed, "{release:?}");

    let mut edited = draft(admin).await;
    edited[0].task = Task::Sql { code: "SELECT 'mine'".into() };
    edited.push(sql("extra", "SELECT 1"));
    admin.call(applying(WORKFLOW, edited.clone())).await;
    cli.ok(&words("stream add live --tables c")).await;
    cli.ok(&words("stream remove live --tables a,b")).await;
    streaming.wait().await;
    let nodes = draft(admin).await;
    assert_eq!((names(&nodes), &nodes[0]), (vec!["a", "extra", "c"], &edited[0]));
    assert_mentions(streaming.events().await, &["node `a` stays as it is"]);

    // The draft's edits have had no review, so they don't go along.
    cli.ok(&words("stream deploy live")).await;
    cli.ok(&words("stream wait live --env prod")).await;
    assert_eq!(names(&admin.call(in_production()).await.definition.nodes), ["c"]);
    cli.ok(&words("stream delete live --env prod --yes")).await;
    admin.refused(NotFound, in_production()).await;
    assert_eq!(admin.table(Prod, "c_daily").await.rows, 0);
}
