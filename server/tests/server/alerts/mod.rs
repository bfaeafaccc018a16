//! Alerts, from their cause to a listener or a mail server.

mod channels;
mod delays;
mod failures;

use headrace_api::{
    Env,
    alert::{Alert, ChannelKind, ListAlerts, SetAlertChannel},
    deploy::{CommitWorkflow, DeployWorkflow},
    params::Params,
    run::{Run, RunWorkflow},
    sync::script,
    workflow::{CreateWorkflow, Node, Task, WorkflowSettings},
};
use headrace_testkit::{HttpMock, Request, eventually};
use serde_json::Value;

use crate::support::{User, file_job, shop};

pub fn channel(name: &str, kind: ChannelKind, url: &str) -> SetAlertChannel {
    SetAlertChannel { url: Some(url.into()), ..SetAlertChannel::new(shop(), name.into(), kind) }
}

fn mail_channel(url: &str) -> SetAlertChannel {
    SetAlertChannel {
        from: Some("Headrace <headrace@example.com>".into()),
        to: vec!["on-call@example.com".into(), "team@example.com".into()],
        ..channel("mail", ChannelKind::Email, url)
    }
}

/// A node that copies a file of the source `files` into a partition of its own.
fn load(name: &str, path: &str) -> Node {
    let job = script::parse(&file_job(path, name).to_string(), &Params::new()).unwrap().job;
    Node::new(name, Task::Sync { job: job.into() }, Vec::new())
}

async fn deploy(admin: &User, name: &str, settings: WorkflowSettings, nodes: Vec<Node>) {
    let (workflow, text) = (|| name.to_owned(), String::new);
    let create = CreateWorkflow {
        workspace: shop(),
        name: workflow(),
        description: text(),
        settings,
        nodes,
    };
    admin.call(create).await;
    let commit =
        CommitWorkflow { workspace: shop(), workflow: workflow(), revision: None, message: text() };
    let version = admin.call(commit).await.number;
    admin
        .call(DeployWorkflow {
            basis: None,
            workspace: shop(),
            workflow: workflow(),
            version,
            message: text(),
        })
        .await;
}

pub async fn start(admin: &User, env: Env, workflow: &str) -> Run {
    let params = [("bizdate".into(), "20260131".into())].into();
    let (workflow, only) = (workflow.into(), Vec::new());
    admin
        .call(RunWorkflow { workspace: shop(), env, workflow, params, only, to: None, from: None })
        .await
}

pub async fn alerts_until(admin: &User, holds: impl Fn(&Vec<Alert>) -> bool) -> Vec<Alert> {
    admin.watch_until(ListAlerts { workspace: shop(), before: None }, holds).await
}

fn requests_to(listener: &HttpMock, path: &str) -> Vec<Request> {
    listener.requests().into_iter().filter(|it| it.target.starts_with(path)).collect()
}

pub fn json(request: &Request) -> Value {
    serde_json::from_str(&request.body).unwrap()
}

/// Waits for a request to this path. They count from 1.
pub async fn request(listener: &HttpMock, path: &str, number: usize) -> Request {
    let what = format!("request {number} reaches {path}");
    eventually(&what, async || requests_to(listener, path).len() >= number).await;
    requests_to(listener, path).swap_remove(number - 1)
}
