//! What operators do to instances.

use headrace_api::{
    Problem, Result, Uuid,
    instance::{ActOnInstance, Action, Affected, Offer, PAGE_SIZE},
    words::count,
    workflow::NodeKind,
};
use headrace_schedule::decide::{Status, Wait, refusal};

use super::{Slice, rerun::rerun};
use crate::{
    Control,
    access::Permit,
    jobs::{self, Ending, Job},
    operations,
    store::{Db, Statement},
};

pub async fn act(control: Control, permit: Permit, request: ActOnInstance) -> Result<Affected> {
    if request.preview {
        let db = &mut *control.store.read().await?;
        let (_, ids, notes) = decide(&control, db, &permit, &request).await?;
        return affected(db, &permit, &ids, notes).await;
    }
    let mut db = control.store.write().await?;
    let (mut slice, ids, notes) = decide(&control, &mut db, &permit, &request).await?;
    if request.action == Action::Stop {
        slice.stop(&mut db, request.instance).await?;
    }
    slice.trace(request.instance).acted_by = Some(permit.actor.name.clone());
    slice.save(&mut db).await?;

    let home = &slice.record(request.instance).home;
    let title: Option<String> =
        sql!("SELECT title FROM runs WHERE id = $1", home.run).value(&mut db).await?;
    let object = format!("{}/{}", title.unwrap_or_default(), home.node);
    let changed = count(ids.len() as u64, "instance");
    let detail = format!("{} for {}, {changed} in all", request.instance, home.bizdate);
    let event = permit.did(audit_name(request.action), &object);
    event.env(request.env).detail(detail).record(&mut db).await?;
    let affected = affected(&mut db, &permit, &ids, notes).await?;
    db.commit().await.map(|()| affected)
}

fn audit_name(action: Action) -> &'static str {
    match action {
        Action::Stop => "instance.stop",
        Action::Rerun | Action::RerunWithDescendants => "instance.rerun",
        Action::SetSuccess => "instance.set_success",
        Action::Freeze => "instance.freeze",
        Action::Unfreeze => "instance.unfreeze",
        Action::IgnoreParents => "instance.ignore_parents",
    }
}

/// Does all of an action that writes nothing. Gives the instances that it changes, and notes.
async fn decide(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    request: &ActOnInstance,
) -> Result<(Slice, Vec<Uuid>, Vec<String>)> {
    let &ActOnInstance { env, instance: id, action, .. } = request;
    let mut slice = Slice::new();
    let found = sql!(
        "SELECT * FROM instances WHERE id = $1 AND workspace_id = $2 AND env = $3",
        id,
        permit.workspace.id,
        env
    );
    if slice.load(db, found).await?.is_empty() {
        return Err(Problem::not_found_in(env, "instance", id));
    }
    if let Some(problem) = slice.refusal(db, id, action).await? {
        return Err(problem);
    }
    let (ids, notes) = match action {
        Action::Rerun | Action::RerunWithDescendants => {
            rerun(control, db, permit, &mut slice, &[id], action).await?
        }
        Action::Stop => (vec![id], Vec::new()),
        _ => {
            slice.board.act(id, action);
            (vec![id], Vec::new())
        }
    };
    Ok((slice, ids, notes))
}

pub(super) async fn affected(
    db: &mut Db,
    permit: &Permit,
    ids: &[Uuid],
    notes: Vec<String>,
) -> Result<Affected> {
    let instances = operations::references(db, permit, &ids[..ids.len().min(PAGE_SIZE)]).await?;
    Ok(Affected { count: ids.len() as u64, instances, notes })
}

/// Each action, with why the instance doesn't allow it now. Its descendants still may not.
pub(crate) async fn offers(db: &mut Db, instance: Uuid) -> Result<Vec<Offer>> {
    let mut slice = Slice::new();
    slice.load_ids(db, vec![instance]).await?;
    let mut offers = Vec::new();
    for &action in if slice.board.has(instance) { Action::ALL } else { &[] } {
        offers.push(Offer { action, refusal: slice.refusal(db, instance, action).await? });
    }
    Ok(offers)
}

/// Stops those that have not ended of the instances that a query gives.
pub(crate) async fn stop_instances(db: &mut Db, query: Statement, by: Option<&str>) -> Result<()> {
    let mut slice = Slice::new();
    for id in slice.load(db, query).await? {
        if !slice.board.get(id).status.has_ended() && slice.stop(db, id).await? {
            slice.trace(id).acted_by = by.map(Into::into);
        }
    }
    slice.save(db).await
}

impl Slice {
    async fn open_job(&self, db: &mut Db, id: Uuid) -> Result<Option<Job>> {
        match (self.board.get(id).status, self.record(id).trace.job) {
            (Status::Running | Status::Waiting(Wait::Slot), Some(job)) => {
                Job::load(db, job).await.map(Some)
            }
            _ => Ok(None),
        }
    }

    pub(super) async fn refusal(
        &self,
        db: &mut Db,
        id: Uuid,
        action: Action,
    ) -> Result<Option<Problem>> {
        let home = &self.record(id).home;
        if let Some(refusal) = refusal(self.board.get(id), action) {
            return Ok(Some(refusal.problem(&home.node)));
        }
        Ok(match action {
            Action::Stop => self.open_job(db, id).await?.filter(Job::is_past_stopping).map(|_| {
                Problem::conflict(format!("`{}` is committing its rows.", home.node))
                    .fix("Wait for it to end.")
            }),
            Action::SetSuccess => None,
            // It holds no secret and no file, so all of it is kept.
            Action::Rerun if self.record(id).content.kind == NodeKind::DatabaseSync => None,
            _ => home.workflow.is_none().then(|| {
                Problem::conflict("This sync is in no workflow, and its job is not kept.")
                    .fix("Stop it, or start it again in the way that it was started.")
            }),
        })
    }

    /// Tells whether it could be stopped. The job ends first, so that it can no longer commit.
    async fn stop(&mut self, db: &mut Db, id: Uuid) -> Result<bool> {
        let Some(mut job) = self.open_job(db, id).await? else {
            self.board.act(id, Action::Stop);
            return Ok(true);
        };
        let Some(outcome) = jobs::close(db, &mut job, Ending::Stopped).await? else {
            return Ok(false);
        };
        self.end_attempt(db, id, &job, outcome).await.map(|()| true)
    }
}
