//! Putting a stream's version into production, at once or after approval.

mod changes;

use std::collections::HashSet;

use headrace_api::{
    Env, Problem, ProblemKind, Result,
    access::Permission,
    deploy::{DeployedKind, Deployment, DeploymentState},
    stream::{
        DeployStream, PlanStreamDeployment, Precheck, StreamCheck, StreamDefinition,
        StreamDeployPlan, Verdict,
    },
};

use super::{StoredStream, Subscribed, daily, precheck, subscribed, versions};
use crate::{
    Control,
    access::Permit,
    deployments::{self, Request, needs_approval, records},
    store::Db,
    workflows::versions::check_message,
};

/// A definition that is to be in production, beside what is there.
struct Candidate {
    stream: StoredStream,
    definition: StreamDefinition,
    running: Option<Subscribed>,
}

impl Candidate {
    /// A version, or the draft.
    async fn load(db: &mut Db, permit: &Permit, name: &str, version: Option<u32>) -> Result<Self> {
        let stream = StoredStream::find(db, &permit.workspace, name).await?;
        let definition = versions::definition(db, &stream, version).await?;
        let running = Subscribed::lookup(db, stream.id, Env::Prod).await?;
        Ok(Self { stream, definition, running })
    }

    async fn read(
        control: &Control,
        permit: &Permit,
        name: &str,
        version: Option<u32>,
    ) -> Result<Self> {
        Self::load(&mut *control.store.read().await?, permit, name, version).await
    }

    fn replaces(&self) -> Option<u32> {
        self.running.as_ref()?.version
    }

    /// The precheck in production, as far as the caller may see it.
    async fn checks(&self, control: &Control, permit: &Permit) -> Result<Vec<StreamCheck>> {
        let found =
            precheck::run(control, permit, Env::Prod, &self.definition, Some(&self.stream.name));
        match found.await {
            Ok(Precheck { checks, .. }) => Ok(as_seen_by(permit, &self.definition, checks)),
            Err(problem) if problem.kind == ProblemKind::Internal => Err(problem),
            Err(Problem { kind, message, fix, .. }) => {
                let failure = StreamCheck::new(Verdict::Failed, "Data source", message);
                let checks = vec![StreamCheck { fix, ..failure }];
                // The others are about definitions, which every member sees.
                let is_from_source =
                    matches!(kind, ProblemKind::Unavailable | ProblemKind::Interrupted);
                Ok(if is_from_source {
                    as_seen_by(permit, &self.definition, checks)
                } else {
                    checks
                })
            }
        }
    }

    async fn require_passed(&self, control: &Control, permit: &Permit) -> Result<()> {
        let checks = self.checks(control, permit).await?;
        precheck::require_passed(&Precheck { checks, tables: Vec::new() })
    }
}

/// Only an admin may look around production's source. Whoever may read production's logs gets what
/// they would tell, but learns of no table that the definition doesn't name. Others get verdicts.
fn as_seen_by(
    permit: &Permit,
    definition: &StreamDefinition,
    checks: Vec<StreamCheck>,
) -> Vec<StreamCheck> {
    if permit.has(Permission::WriteProd) {
        return checks;
    }
    let named: HashSet<_> = definition.tables.iter().map(|it| it.table.as_str()).collect();
    let mut given = HashSet::new();
    let shown = |check: StreamCheck| {
        let is_named = check.table.as_ref().is_none_or(|it| named.contains(it.table.as_str()));
        if is_named && permit.has(Permission::ReadProdLogs) {
            return Some(check);
        }
        let StreamCheck { name, table, verdict, .. } = check;
        let table = table.filter(|_| is_named);
        let hidden =
            StreamCheck::new(verdict, &name, "An admin of the workspace can see the details.");
        given.insert((name, table.clone(), verdict)).then_some(StreamCheck { table, ..hidden })
    };
    checks.into_iter().filter_map(shown).collect()
}

pub async fn plan(
    control: Control,
    permit: Permit,
    request: PlanStreamDeployment,
) -> Result<StreamDeployPlan> {
    let candidate = Candidate::read(&control, &permit, &request.stream, request.version).await?;
    let checks = candidate.checks(&control, &permit).await?;
    let before = candidate.running.as_ref().map(|running| &running.definition);
    Ok(StreamDeployPlan {
        from: candidate.replaces(),
        changes: changes::between(before, &candidate.definition),
        checks,
        needs_approval: needs_approval(&mut *control.store.read().await?, &permit).await?,
        revision: candidate.stream.revision,
    })
}

/// Asking for what is there, or for what has been asked for, adds nothing.
pub async fn deploy(control: Control, permit: Permit, request: DeployStream) -> Result<Deployment> {
    let DeployStream { stream: name, version, revision, message, .. } = request;
    check_message("message", &message)?;
    let message = message.trim();
    let changed = || {
        Problem::conflict(format!("`{name}` has changed since you reviewed this deployment."))
            .fix("Review it again.")
    };
    let checked = Candidate::read(&control, &permit, &name, version).await?;
    if revision.is_some_and(|reviewed| reviewed != checked.stream.revision) {
        return Err(changed());
    }
    checked.require_passed(&control, &permit).await?;

    let mut db = control.store.write().await?;
    let candidate = Candidate::load(&mut db, &permit, &name, version).await?;
    if candidate.definition != checked.definition {
        return Err(changed());
    }
    let (subject, replaces) = (candidate.stream.id, candidate.replaces());
    let is_running = candidate.running.is_some_and(|it| it.definition == checked.definition);
    let version = match version {
        Some(_) => version,
        None if is_running => replaces,
        None => {
            Some(versions::commit(&mut db, &permit, subject, &checked.definition, message).await?)
        }
    };
    if version == replaces
        && let Some(done) = records::latest(&mut db, subject, DeploymentState::Done).await?
    {
        return Ok(done);
    }
    let waits = needs_approval(&mut db, &permit).await?;
    let request = Request { kind: DeployedKind::Stream, subject, version, replaces, message };
    let mut deployment = request.open(&mut db, &permit, waits).await?;
    if !waits {
        deployment = carry_out(&control, &mut db, &permit, &deployment, "").await?;
    }
    db.commit().await.map(|()| deployment)
}

/// Asks the source, so call it with no transaction open.
pub(crate) async fn check_again(
    control: &Control,
    permit: &Permit,
    pending: &Deployment,
) -> Result<()> {
    let candidate = Candidate::read(control, permit, &pending.workflow, pending.version).await?;
    candidate.require_passed(control, permit).await
}

pub(crate) async fn carry_out(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    deployment: &Deployment,
    comment: &str,
) -> Result<Deployment> {
    let (scope, Deployment { id, workflow: name, version, .. }) = (&permit.workspace, deployment);
    let candidate = Candidate::load(db, permit, name, *version).await?;
    // Production's stream may have been deleted while the deployment waited.
    let replaces = candidate.replaces();
    sql!("UPDATE deployments SET replaces = $2 WHERE id = $1", id, replaces).run(db).await?;
    let Candidate { stream, definition, .. } = candidate;
    subscribed::apply(db, scope, stream.id, Env::Prod, &definition, *version).await?;
    daily::follow(control, db, scope, name).await?;
    let deployment = Deployment { replaces, ..deployment.clone() };
    deployments::settle(db, permit, &deployment, DeploymentState::Done, comment).await
}
