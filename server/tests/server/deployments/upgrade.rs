//! Workflows and runs of the first schema open whole.

use headrace_api::{
    Env::Dev,
    Uuid,
    instance::{ActOnInstance, Action},
    run::{GetRun, State},
    workflow::ListWorkflows,
};
use serde_json::json;

use super::{
    applying,
    dependencies::{links, parents},
    sql,
};
use crate::{
    history::migration::go_back,
    support::{Server, Store, daily_workflow, password_of, shop},
};

on_both_stores!(a_workflow_gains_its_outputs_and_its_runs_their_instances);

async fn a_workflow_gains_its_outputs_and_its_runs_their_instances(store: Store) {
    let mut server = Server::on_disk(store).await;
    server.kill();
    let [user, workspace, workflow, run, failed, skipped] = [1, 2, 3, 4, 5, 6].map(Uuid::from_u128);
    let load = json!({"name": "load", "task": daily_workflow().nodes[0].task, "after": []});
    let end = json!({"name": "end", "task": {"kind": "zero-load"}, "after": ["load"]});
    let at = chrono::Utc::now().timestamp_millis();
    let job = format!("'{workspace}', 'dev', '{user}', '{run}', {at}");
    let rows = format!(
        r#"INSERT INTO users VALUES ('{user}', 'admin', 'person', 1, 0, NULL, 0, {at});
         INSERT INTO workspaces VALUES ('{workspace}', 'shop', '', 'UTC', NULL, {at});
         INSERT INTO workflows
           VALUES ('{workflow}', '{workspace}', 'daily', '', '[{load}, {end}]', 1, 'admin', {at});
         INSERT INTO runs VALUES ('{run}', '{workspace}', 'dev', '{workflow}', 'daily',
           '{{"bizdate": "20270101"}}', 'failed', '{user}', {at}, {at});
         INSERT INTO jobs
           (id, workspace_id, env, user_id, run_id, finished_at, state, node_name, node, log_lines)
         VALUES ('{failed}', {job}, 'failed', 'load', '{load}', 1),
           ('{skipped}', {job}, 'skipped', 'end', '{end}', 0);
         INSERT INTO job_log VALUES ('{failed}', 1, {at}, 'error', 'No such file.', NULL)"#
    );
    go_back(&server, store, rows).await;
    let data = server.data_arguments();
    let recover = ["recover", "--user", "admin", "--password-stdin"].into_iter();
    let recover = Vec::from_iter(recover.chain(data.iter().map(String::as_str)));
    server.cli().stdin(password_of("admin")).ok(&recover).await;
    server.start_again().await;
    let admin = &server.log_in("admin").await;

    assert_eq!(admin.call(ListWorkflows { workspace: shop() }).await[0].node_count, 2);
    admin.call(applying("sums", [sql("sum", "SELECT * FROM orders")])).await;
    assert_eq!(parents(&links(admin, Dev, "sums").await), ["daily/load"]);

    let past = admin.call(GetRun { workspace: shop(), env: Dev, run }).await;
    let states = Vec::from_iter(past.nodes.iter().map(|node| node.state));
    assert_eq!(
        (past.summary.bizdate.as_str(), states),
        ("20270101", vec![State::Failed, State::Blocked])
    );
    assert_eq!(admin.log(&past).await[0].message, "No such file.");
    let (instance, action) = (past.nodes[0].id, Action::SetSuccess);
    admin
        .call(ActOnInstance { workspace: shop(), env: Dev, instance, action, preview: false })
        .await;
    admin.ends_as(&past, State::Succeeded).await;
}
