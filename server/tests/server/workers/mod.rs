//! Workers: joining, their share of the queue, and what becomes of their jobs when they go.

mod lives;
mod lost_replies;
mod protocol;

use headrace_api::{
    Env::Dev,
    run::{Run, RunSync, RunWorkflow},
    workflow::{CreateWorkflow, Node},
};
use serde_json::Value;

use crate::support::{User, shop};

const GROUP: &str = "east";

/// Queues a sync in the group, which appends, so that a second commit would show.
async fn append(admin: &User, mut job: Value) -> Run {
    job["steps"][1]["parameter"]["truncate"] = false.into();
    admin.call(RunSync { group: Some(GROUP.into()), ..admin.sync_request(Dev, &job) }).await
}

/// Runs a new workflow of these nodes in the group.
async fn run_nodes(admin: &User, name: &str, mut nodes: Vec<Node>) -> Run {
    nodes.iter_mut().for_each(|node| node.settings.group = Some(GROUP.into()));
    let (description, settings) = Default::default();
    let (workspace, workflow) = (shop(), name.to_owned());
    admin
        .call(CreateWorkflow { workspace: shop(), name: name.into(), description, settings, nodes })
        .await;
    let (params, only) = Default::default();
    let run = RunWorkflow { workspace, env: Dev, workflow, params, only, to: None, from: None };
    admin.call(run).await
}

async fn log_of(admin: &User, run: &Run) -> String {
    admin.log(run).await.into_iter().map(|line| line.message + "\n").collect()
}
