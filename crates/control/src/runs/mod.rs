//! Starting and stopping the runs that people ask for.

pub mod dirty;
mod lone;
mod start;

use headrace_api::{
    Env, Result, Uuid,
    run::{Run, StopRun},
};
pub use lone::run_sync;
pub use start::run_workflow;

use crate::{Control, access::Permit, operations, scheduler, store::Db};

pub async fn stop(control: Control, permit: Permit, request: StopRun) -> Result<Run> {
    let StopRun { env, run, .. } = request;
    let mut db = control.store.write().await?;
    let summary = operations::find_run(&mut db, &permit, env, run).await?;
    if !summary.state.is_final() {
        stop_run(&mut db, &permit, run).await?;
        let event = permit.did("run.stop", &summary.title).env(env);
        event.detail(run.to_string()).record(&mut db).await?;
    }
    let run = operations::describe_run(&mut db, &permit, env, run).await?;
    db.commit().await.map(|()| run)
}

/// Stops all of a run's instances that have not ended, but for those that are committing.
pub(crate) async fn stop_run(db: &mut Db, permit: &Permit, run: Uuid) -> Result<()> {
    let open = sql!("SELECT * FROM instances WHERE run_id = $1 AND finished_at IS NULL", run);
    scheduler::stop_instances(db, open, Some(&permit.actor.name)).await
}

/// Puts a run that has just been started on record, and describes it.
pub(crate) async fn started(db: &mut Db, permit: &Permit, env: Env, run: Uuid) -> Result<Run> {
    let run = operations::describe_run(db, permit, env, run).await?;
    let event = permit.did("run.start", &run.summary.title).env(env);
    event.detail(run.summary.id.to_string()).record(db).await?;
    Ok(run)
}
