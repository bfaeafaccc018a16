//! A whole database as a node of a workflow.

use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind,
    access::Role,
    database_sync::RunDatabaseSync,
    instance::{ActOnInstance, Action},
    run::State,
    source::ListSourceDependents,
    table::ListTableDependents,
};
use serde_json::json;

use super::{Copying, running};
use crate::{
    streams::support::{Engine, SOURCE},
    support::{Store, assert_mentions, shop},
};

#[tokio::test]
async fn a_deployed_node_creates_its_tables_and_a_newcomer_stops_no_old_one() {
    let setup = "CREATE TABLE a_b (id INT PRIMARY KEY); INSERT INTO a_b VALUES (1), (2)";
    let copying = Copying::open(Store::Sqlite, Engine::Mysql, setup).await;
    let Copying { admin, source, .. } = &copying;
    let cli = admin.cli.variable("HEADRACE_WORKSPACE", "shop");
    let run = async |line: &str, code| cli.run(&Vec::from_iter(line.split(' ')), code).await;
    let options = "--print --naming ods_{table} --partition dt=${bizdate} --lifecycle 30";
    let code = copying.command(options, 0).await;
    let file = format!(
        r#"name = "nightly"
schedule = "30 0 * * *"

[[node]]
name = "load"
kind = "database-sync"
code = '''{code}'''

[[node]]
name = "total"
kind = "sql"
after = ["load"]
code = "CREATE TABLE IF NOT EXISTS total AS SELECT sum(id) AS n FROM ods_a_b WHERE dt = '${{bizdate}}'"
"#
    );
    cli.write_file("nightly.toml", file);
    run("workflow apply nightly.toml", 0).await;
    let exported = run("workflow export nightly", 0).await.stdout;
    cli.write_file("again.toml", &exported);
    run("workflow apply again.toml", 0).await;
    assert_eq!(run("workflow export nightly", 0).await.stdout, exported);
    run("workflow run nightly --bizdate 20270101", 0).await;
    assert_eq!(admin.rows(Dev, "SELECT n FROM total").await, ["3"]);

    let refusal = run("workflow deploy nightly", 1).await;
    assert_mentions(refusal.stdout + &refusal.stderr, &["no connection for production"]);
    admin.add_source(Prod, SOURCE, &source.url()).await;
    run("workflow deploy nightly", 0).await;
    let users = admin.call(ListSourceDependents { workspace: shop(), source: SOURCE.into() }).await;
    assert_eq!(Vec::from_iter(users.iter().map(|it| it.name.as_str())), ["load", "load"]);
    let table = ListTableDependents { workspace: shop(), env: Dev, table: "ods_a_b".into() };
    assert_mentions(format!("{:?}", admin.call(table).await), &["writes this table"]);
    run("workflow backfill nightly --from 20261230 --to 20261231 --env prod", 0).await;
    assert_eq!(admin.table(Prod, "ods_a_b").await.definition.lifecycle_days, Some(30));

    source.execute("INSERT INTO a_b VALUES (3); CREATE TABLE `a-b` (id INT)").await;
    let failure = run("workflow run nightly --bizdate 20261231 --env prod", 1).await.stderr;
    assert_mentions(failure, &["1 of 2 tables failed: `a-b`", "would share"]);
    assert_eq!(
        admin.rows(Prod, "SELECT dt, id FROM ods_a_b WHERE dt > '2026'").await,
        ["20261230|1", "20261230|2", "20261231|1", "20261231|2", "20261231|3"]
    );

    // An operator reruns what is deployed, and not what an admin has written straight to production.
    let lone = RunDatabaseSync { env: Prod, ..running(json!({"patterns": [{"pattern": "a_b"}]})) };
    let instance = admin.ends_as(&admin.call(lone).await, State::Succeeded).await.nodes[0].id;
    let (env, action) = (Prod, Action::Rerun);
    let rerun = ActOnInstance { workspace: shop(), env, instance, action, preview: false };
    let operator = admin.add_member(&copying.server, Role::Operator).await;
    operator.refused(ProblemKind::Forbidden, rerun).await;
}
