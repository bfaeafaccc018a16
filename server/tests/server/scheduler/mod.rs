//! The scheduler, on a server whose clock the tests set.

mod actions;
mod attempts;
mod failures;
mod notices;
mod time;
mod views;

pub use failures::rerunning_a_failure;
use headrace_api::{
    Env::{Dev, Prod},
    Timestamp,
    deploy::{CommitWorkflow, DeployWorkflow},
    instance::{ActOnInstance, Action, GetInstance, InstanceDetail, InstanceRef, ListInstances},
    run::{GetLog, State},
    schedule::Schedule,
    workflow::{ApplyWorkflow, Definition, Node, Task, WorkflowSettings},
};

use crate::support::{Launch, Server, Shop, Store, User};

pub fn utc(time: &str) -> Timestamp {
    format!("{time}Z").parse().unwrap()
}

/// A shop in UTC, at this time.
async fn shop_at(store: Store, slots: u32, time: &str) -> Shop {
    let arguments = vec!["--slots".into(), slots.to_string()];
    let server = Server::launch(Launch { store, arguments, ..Launch::default() }).await;
    server.set_clock(utc(time));
    Shop::on(server).await
}

fn node(name: &str, task: Task, after: &[&str]) -> Node {
    Node::new(name, task, after.iter().map(|&parent| parent.into()).collect())
}

pub fn sql(name: &str, code: &str, after: &[&str]) -> Node {
    node(name, Task::Sql { code: code.into() }, after)
}

fn cron(expression: &str) -> Option<Schedule> {
    Some(Schedule::Cron { expression: expression.into() })
}

impl Shop {
    /// Kills the server, and starts it again at this time.
    async fn crash_until(&mut self, time: &str) {
        self.server.kill();
        self.server.set_clock(utc(time));
        self.server.start_again().await;
        self.admin = User::new(&self.server, "admin", self.admin.token.clone());
    }
}

/// Commits and deploys a workflow whose schedule is this cron expression.
pub async fn deploy(user: &User, name: &str, schedule: &str, nodes: Vec<Node>) {
    let (workspace, workflow) = (|| user.workspace.clone(), || name.to_owned());
    let settings = WorkflowSettings { schedule: cron(schedule), ..WorkflowSettings::default() };
    let definition = Definition { description: String::new(), settings, nodes };
    user.call(ApplyWorkflow {
        workspace: workspace(),
        workflow: workflow(),
        definition,
        force: true,
    })
    .await;
    let message = String::new;
    let commit = CommitWorkflow {
        workspace: workspace(),
        workflow: workflow(),
        revision: None,
        message: message(),
    };
    let version = user.call(commit).await.number;
    user.call(DeployWorkflow {
        basis: None,
        workspace: workspace(),
        workflow: workflow(),
        version,
        message: message(),
    })
    .await;
}

/// Asks for a node's instances of a business date, latest first.
fn list(user: &User, node: &str, bizdate: &str) -> ListInstances {
    ListInstances {
        workspace: user.workspace.clone(),
        env: Prod,
        workflow: None,
        node: Some(node.into()),
        bizdate: Some(bizdate.into()),
        state: None,
        before: None,
    }
}

/// Waits until a node has instances for a business date, and all are in this state.
pub async fn all_reach(user: &User, node: &str, bizdate: &str, state: State) -> Vec<InstanceRef> {
    let holds = |all: &Vec<InstanceRef>| !all.is_empty() && all.iter().all(|it| it.state == state);
    user.watch_until(list(user, node, bizdate), holds).await
}

/// The same, for a node that has to have exactly one.
pub async fn reaches(user: &User, node: &str, bizdate: &str, state: State) -> InstanceDetail {
    let all = all_reach(user, node, bizdate, state).await;
    assert_eq!(all.len(), 1, "{all:#?}");
    user.call(get(user, &all[0])).await
}

fn get(user: &User, instance: &InstanceRef) -> GetInstance {
    GetInstance { workspace: user.workspace.clone(), env: Prod, instance: instance.id }
}

/// Waits until an instance's first attempt has failed.
async fn fails_once(user: &User, node: &str, bizdate: &str) -> InstanceDetail {
    let all = user.watch_until(list(user, node, bizdate), |all| !all.is_empty()).await;
    let has_failed = |it: &InstanceDetail| it.attempts.iter().any(|it| it.state == State::Failed);
    user.watch_until(get(user, &all[0]), has_failed).await
}

fn action(user: &User, instance: &InstanceDetail, action: Action) -> ActOnInstance {
    let (workspace, instance) = (user.workspace.clone(), instance.reference.id);
    ActOnInstance { workspace, env: Prod, instance, action, preview: false }
}

pub fn states_of_attempts(instance: &InstanceDetail) -> Vec<State> {
    let mut attempts = instance.attempts.clone();
    attempts.sort_by_key(|attempt| attempt.number);
    attempts.into_iter().map(|attempt| attempt.state).collect()
}

/// That of its latest attempt.
async fn log_of(user: &User, instance: &InstanceDetail) -> String {
    let InstanceRef { id, run, .. } = instance.reference;
    let (workspace, node) = (user.workspace.clone(), id.to_string());
    let lines =
        user.call(GetLog { workspace, env: Prod, run, node, attempt: None, after: 0 }).await;
    lines.into_iter().map(|line| line.message + "\n").collect()
}

/// Reruns the latest instance in development.
pub async fn rerunning(user: &User) -> ActOnInstance {
    let latest = ListInstances { env: Dev, node: None, bizdate: None, ..list(user, "", "") };
    let (workspace, instance) = (user.workspace.clone(), user.call(latest).await[0].id);
    ActOnInstance { workspace, env: Dev, instance, action: Action::Rerun, preview: false }
}
