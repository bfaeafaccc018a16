//! Reading runs and instances: why they wait, the overview, the grid, the timeline, and expiry.

mod day;
mod lists;
mod retention;

use std::collections::BTreeSet;

use headrace_api::{
    Env::{self, Dev, Prod},
    ProblemKind::{Invalid, NotFound},
    Timestamp, Uuid,
    access::Role,
    backfill::{BackfillSpec, GetBackfill, ListBackfills, StartBackfill},
    deploy::{CommitWorkflow, DeployWorkflow},
    instance::{ActOnInstance, Action, GetInstance, InstanceRef, ListInstances, PAGE_SIZE},
    operations::{Concern, CountFailures, GetGrid, GetOperations, GetTimeline, ListDays, Tally},
    params::Params,
    run::{GetLog, GetRun, Instance, ListRuns, Run, RunKind, RunSync, RunWorkflow, State},
    workflow::{CreateWorkflow, DeleteWorkflow},
    workspace::UpdateWorkspace,
};
use headrace_testkit::{Gate, Reply, eventually};
use serde_json::{Value, json};

use crate::support::{
    Shop, Store, User, assert_mentions, daily_workflow, file_job, shop, sync_node,
};

/// The business date of [`at`]'s day.
const BIZDATE: &str = "20310113";

/// On 14 January 2031, in Berlin.
fn at(time: &str) -> Timestamp {
    format!("2031-01-14T{time}:00+01:00").parse().unwrap()
}

async fn open_after_midnight(store: Store, keep_runs_days: Option<u32>) -> Shop {
    let fixture = Shop::open(store).await;
    fixture.server.set_clock(at("00:10"));
    let update = UpdateWorkspace {
        workspace: shop(),
        description: None,
        timezone: Some("Europe/Berlin".into()),
        require_approval: None,
        keep_runs_days,
    };
    fixture.admin.call(update).await;
    fixture
}

fn zero_load(name: &str, after: &[&str], settings: Value) -> Value {
    json!({"name": name, "task": {"kind": "zero-load"}, "after": after, "settings": settings})
}

async fn draw(admin: &User, name: &str, schedule: Value, nodes: Vec<Value>) {
    let settings = json!({"schedule": schedule});
    let workflow = json!({"workspace": shop(), "name": name, "settings": settings, "nodes": nodes});
    admin.call::<CreateWorkflow>(serde_json::from_value(workflow).unwrap()).await;
}

async fn deploy(admin: &User, name: &str, schedule: Value, nodes: Vec<Value>) {
    draw(admin, name, schedule, nodes).await;
    let (workflow, message) = (|| name.to_owned(), String::new);
    let commit = CommitWorkflow {
        workspace: shop(),
        workflow: workflow(),
        revision: None,
        message: message(),
    };
    let version = admin.call(commit).await.number;
    admin
        .call(DeployWorkflow {
            basis: None,
            workspace: shop(),
            workflow: workflow(),
            version,
            message: message(),
        })
        .await;
}

fn daily(time: &str) -> Value {
    json!({"cycle": "day", "at": time})
}

fn runs(env: Env, workflow: Option<&str>) -> ListRuns {
    let workflow = workflow.map(String::from);
    ListRuns { workspace: shop(), env, workflow, state: None, kind: None, before: None }
}

fn instances(env: Env) -> ListInstances {
    ListInstances {
        workspace: shop(),
        env,
        workflow: None,
        node: None,
        bizdate: None,
        state: None,
        before: None,
    }
}

fn start(workflow: &str, params: Params) -> RunWorkflow {
    RunWorkflow {
        workspace: shop(),
        env: Dev,
        workflow: workflow.into(),
        params,
        only: vec![],
        to: None,
        from: None,
    }
}

fn grid(env: Env, workflow: &str, days: u32, offset: u64) -> GetGrid {
    GetGrid {
        workspace: shop(),
        env,
        workflow: workflow.into(),
        until: None,
        days: Some(days),
        offset,
    }
}

/// A workflow's first run in production, once this holds for it.
async fn first_run(user: &User, workflow: &str, holds: impl Fn(&Run) -> bool) -> Run {
    let listed = user.watch_until(runs(Prod, Some(workflow)), |runs| !runs.is_empty()).await;
    let run = listed.last().unwrap().id;
    user.watch_until(GetRun { workspace: shop(), env: Prod, run }, holds).await
}

fn node<'a>(run: &'a Run, name: &str) -> &'a Instance {
    run.nodes.iter().find(|node| node.name == name).unwrap()
}

fn why(run: &Run, name: &str) -> Vec<String> {
    let instances = run.nodes.iter().filter(|node| node.name == name);
    instances.map(|node| node.waiting.clone().unwrap_or_default()).collect()
}

async fn act(user: &User, instance: Uuid, action: Action) {
    user.call(ActOnInstance { workspace: shop(), env: Prod, instance, action, preview: false })
        .await;
}

fn log(run: &Run, node: impl ToString, attempt: Option<u32>) -> GetLog {
    let (env, run) = (run.summary.env, run.summary.id);
    GetLog { workspace: shop(), env, run, node: node.to_string(), attempt, after: 0 }
}

async fn backfill(admin: &User, env: Env, workflow: &str, from: &str, to: &str) -> State {
    let spec = BackfillSpec {
        workflow: workflow.into(),
        from: from.into(),
        to: to.into(),
        ..Default::default()
    };
    let backfill = admin.call(StartBackfill { workspace: shop(), env, spec }).await.summary.id;
    let request = GetBackfill { workspace: shop(), env, backfill };
    admin.watch_until(request, |it| it.summary.state.is_final()).await.summary.state
}
