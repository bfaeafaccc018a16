//! Putting versions into production and taking them out, at once or after approval.

mod needs;
mod neighbours;
mod outputs;
pub mod plan;
pub mod records;

use headrace_api::{
    Env, Problem, Result, Uuid,
    access::Permission,
    deploy::{
        DecideDeployment, DeployWorkflow, DeployedKind, Deployment, DeploymentState, TakeOffline,
        WithdrawDeployment,
    },
};
use plan::Target;

use crate::{
    Control,
    access::{Permit, Scope},
    scheduler,
    store::Db,
    streams::{self, StoredStream},
    workflows::{
        self,
        findings::refuse_blocking,
        graph::outdate,
        versions::{self, check_message},
    },
};

pub async fn deploy(
    control: Control,
    permit: Permit,
    request: DeployWorkflow,
) -> Result<Deployment> {
    let DeployWorkflow { workflow, version, message, basis, .. } = request;
    ask(&control, &permit, &workflow, Some(version), &message, basis).await
}

pub async fn take_offline(
    control: Control,
    permit: Permit,
    request: TakeOffline,
) -> Result<Deployment> {
    ask(&control, &permit, &request.workflow, None, &request.message, None).await
}

/// Asking for what is there, or for what has been asked for, adds nothing.
async fn ask(
    control: &Control,
    permit: &Permit,
    name: &str,
    version: Option<u32>,
    message: &str,
    basis: Option<String>,
) -> Result<Deployment> {
    check_message("message", message)?;
    let mut db = control.store.write().await?;
    let workflow = workflows::id_of(&mut db, &permit.workspace, name).await?;
    let replaces = versions::deployed(&mut db, workflow).await?;
    if replaces == version {
        let done = records::latest(&mut db, workflow, DeploymentState::Done).await?;
        return done.ok_or_else(|| Problem::conflict(format!("`{name}` is not in production.")));
    }
    if basis.is_some_and(|reviewed| reviewed != plan::basis(workflow, replaces)) {
        return Err(Problem::conflict(format!(
            "`{name}` has changed since you reviewed this deployment."
        ))
        .fix("Review it again."));
    }
    let waits = needs_approval(&mut db, permit).await?;
    check(control, &mut db, permit, name, version, waits).await?;
    let (kind, message) = (DeployedKind::Workflow, message.trim());
    let request = Request { kind, subject: workflow, version, replaces, message };
    let mut deployment = request.open(&mut db, permit, waits).await?;
    if !waits {
        deployment = carry_out(control, &mut db, permit, &deployment, "").await?;
    }
    db.commit().await.map(|()| deployment)
}

/// For a change of a workflow that follows from another deployment, and so needs no approval.
pub(crate) async fn deploy_at_once(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    name: &str,
    version: Option<u32>,
    message: &str,
) -> Result<Deployment> {
    check(control, db, permit, name, version, false).await?;
    let subject = workflows::id_of(db, &permit.workspace, name).await?;
    let replaces = versions::deployed(db, subject).await?;
    let request = Request { kind: DeployedKind::Workflow, subject, version, replaces, message };
    let deployment = request.open(db, permit, false).await?;
    carry_out(control, db, permit, &deployment, "").await
}

pub(crate) struct Request<'a> {
    pub kind: DeployedKind,
    /// The workflow, the stream or the set of rules.
    pub subject: Uuid,
    pub version: Option<u32>,
    pub replaces: Option<u32>,
    pub message: &'a str,
}

impl Request<'_> {
    /// Gives its pending deployment. Unless that `waits` for approval, the caller carries it out.
    pub async fn open(&self, db: &mut Db, permit: &Permit, waits: bool) -> Result<Deployment> {
        // So a pending one always replaces the version that is in production.
        match records::latest(db, self.subject, DeploymentState::Pending).await? {
            Some(same) if same.version == self.version => return Ok(same),
            Some(other) => {
                let comment = format!("A request for {} took its place.", aim(self.version));
                settle(db, permit, &other, DeploymentState::Withdrawn, &comment).await?;
            }
            None => {}
        }
        let deployment = records::add(db, permit, self).await?;
        if waits {
            let event = permit.did("deployment.request", &deployment.workflow).env(Env::Prod);
            event.detail(aim(self.version)).record(db).await?;
        }
        Ok(deployment)
    }
}

pub async fn decide(
    control: Control,
    permit: Permit,
    request: DecideDeployment,
) -> Result<Deployment> {
    check_message("comment", &request.comment)?;
    let comment = request.comment.trim();
    let mut db = control.store.write().await?;
    let pending = find_pending(&mut db, &permit.workspace, request.deployment).await?;
    let is_own = pending.requested_by == permit.actor.name;
    let decided = if !request.approve {
        abandon(&mut db, &permit, &pending, DeploymentState::Rejected, comment).await?
    } else if is_own && needs_approval(&mut db, &permit).await? {
        return Err(Problem::forbidden("A second person has to approve what you asked for.")
            .fix("Ask another admin, deployer or operator."));
    } else if pending.kind == DeployedKind::Rules {
        crate::quality::versions::carry_out(&control, &mut db, &permit, &pending, comment).await?
    } else if pending.kind == DeployedKind::Stream {
        drop(db);
        streams::deploy::check_again(&control, &permit, &pending).await?;
        db = control.store.write().await?;
        let pending = find_pending(&mut db, &permit.workspace, pending.id).await?;
        streams::deploy::carry_out(&control, &mut db, &permit, &pending, comment).await?
    } else {
        check(&control, &mut db, &permit, &pending.workflow, pending.version, false).await?;
        carry_out(&control, &mut db, &permit, &pending, comment).await?
    };
    db.commit().await.map(|()| decided)
}

pub async fn withdraw(
    control: Control,
    permit: Permit,
    request: WithdrawDeployment,
) -> Result<Deployment> {
    let mut db = control.store.write().await?;
    let pending = find_pending(&mut db, &permit.workspace, request.deployment).await?;
    if pending.requested_by != permit.actor.name {
        let message =
            format!("Only `{}`, who asked for it, can withdraw it.", pending.requested_by);
        return Err(Problem::forbidden(message).fix("Whoever may deploy can reject it."));
    }
    let withdrawn = abandon(&mut db, &permit, &pending, DeploymentState::Withdrawn, "").await?;
    db.commit().await.map(|()| withdrawn)
}

/// Rejects or withdraws it. A stream that was kept only for its sake goes too.
async fn abandon(
    db: &mut Db,
    permit: &Permit,
    pending: &Deployment,
    state: DeploymentState,
    comment: &str,
) -> Result<Deployment> {
    let ended = settle(db, permit, pending, state, comment).await?;
    if pending.kind == DeployedKind::Stream {
        let stream = StoredStream::find(db, &permit.workspace, &pending.workflow).await?;
        streams::stored::forget_if_unused(db, stream.id).await?;
    }
    Ok(ended)
}

pub(crate) async fn needs_approval(db: &mut Db, permit: &Permit) -> Result<bool> {
    let required =
        sql!("SELECT require_approval FROM workspaces WHERE id = $1", permit.workspace.id);
    Ok(!permit.has(Permission::Deploy) || required.value(db).await? == Some(true))
}

async fn find_pending(db: &mut Db, scope: &Scope, id: Uuid) -> Result<Deployment> {
    match records::find(db, scope, id).await? {
        pending @ Deployment { state: DeploymentState::Pending, .. } => Ok(pending),
        Deployment { state, comment, .. } => {
            let message = format!("This deployment is {state}, and no longer pending. {comment}");
            Err(Problem::conflict(message.trim_end()))
        }
    }
}

/// A request that `waits` may lack tables, since its approver can commit them.
async fn check(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    name: &str,
    version: Option<u32>,
    waits: bool,
) -> Result<()> {
    let target = version.map_or(Target::Offline, Target::Version);
    let (plan, _) = plan::make(control, db, permit, name, target).await?;
    let blocking = plan.findings.iter().filter(|finding| finding.blocking).count();
    if waits && blocking == plan.tables_to_commit.len() {
        return Ok(());
    }
    let verb = if version.is_some() { "deployed" } else { "taken offline" };
    refuse_blocking(&format!("`{name}` can't be {verb}"), &plan.findings)
}

async fn carry_out(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    deployment: &Deployment,
    comment: &str,
) -> Result<Deployment> {
    let scope = &permit.workspace;
    let workflow = workflows::id_of(db, scope, &deployment.workflow).await?;
    sql!("DELETE FROM deployed WHERE workflow_id = $1", workflow).run(db).await?;
    if let Some(version) = deployment.version.map(u64::from) {
        sql!(
            "INSERT INTO deployed (workflow_id, version, former_names) VALUES ($1, $2, '[]')",
            workflow,
            version
        )
        .run(db)
        .await?;
    }
    outdate(db, scope, Env::Prod).await?;
    scheduler::replan(control, db, scope).await?;
    settle(db, permit, deployment, DeploymentState::Done, comment).await
}

/// Ends a pending deployment.
pub(crate) async fn settle(
    db: &mut Db,
    permit: &Permit,
    deployment: &Deployment,
    state: DeploymentState,
    comment: &str,
) -> Result<Deployment> {
    let Deployment { id, kind, workflow, version, replaces, requested_by, .. } = deployment;
    let action = match (state, version) {
        (DeploymentState::Done, _) if *kind == DeployedKind::Stream => "stream.deploy",
        (DeploymentState::Done, _) if *kind == DeployedKind::Rules => "quality.deploy",
        (DeploymentState::Done, Some(_)) => "workflow.deploy",
        (DeploymentState::Done, None) => "workflow.offline",
        (DeploymentState::Rejected, _) => "deployment.reject",
        _ => "deployment.withdraw",
    };
    let before = replaces.map(|number| format!(" in place of version {number}"));
    let detail =
        format!("{}{}, asked for by {requested_by}", aim(*version), before.unwrap_or_default());
    permit.did(action, workflow).env(Env::Prod).detail(detail).record(db).await?;
    records::close(db, permit, *id, state, comment).await
}

fn aim(version: Option<u32>) -> String {
    version.map_or("going offline".into(), |number| format!("version {number}"))
}
