//! Moving a run on: starting the nodes whose parents have succeeded, and ending the run.

use std::collections::HashMap;

use headrace_api::{
    Env, Problem, ProblemKind, Result, Uuid,
    job::{SyncWork, Work},
    params::Params,
    run::State,
    sync::SyncJob,
    workflow::{Node, Task},
};

use crate::{
    Control,
    access::Scope,
    catalog,
    jobs::{self, Ending, Job},
    sources,
    store::{Db, Json, now},
};

/// Does all that the nodes' states now call for. Zero-load nodes succeed here, without a runner.
pub(crate) async fn advance(control: &Control, db: &mut Db, run: Uuid) -> Result<()> {
    let jobs = super::jobs_of(db, run).await?;
    let mut states: HashMap<String, State> =
        jobs.iter().filter_map(|job| Some((job.node.as_ref()?.name.clone(), job.state))).collect();
    let mut pending: Vec<(Node, Job)> = jobs
        .into_iter()
        .filter(|job| job.state == State::Waiting && job.sealed_work.is_none())
        .filter_map(|job| Some((job.node.clone()?, job)))
        .collect();
    while let Some((index, turn)) =
        pending.iter().enumerate().find_map(|(i, (node, _))| Some((i, turn(node, &states)?)))
    {
        let (node, mut job) = pending.remove(index);
        let ending = match (turn, &node.task) {
            (Turn::Skip { parent }, _) => Some(Ending::Skipped(parent)),
            (Turn::Start, Task::ZeroLoad) => Some(Ending::Succeeded),
            (Turn::Start, Task::Sync { job: sync }) => {
                match start_sync(control, db, run, &job, sync).await {
                    Err(problem) if problem.kind == ProblemKind::Internal => return Err(problem),
                    started => started.err().map(Ending::Failed),
                }
            }
        };
        if let Some(ending) = ending {
            jobs::close(db, &mut job, ending).await?;
            states.insert(node.name, job.state);
        }
    }
    if let Some(state) = overall(&states) {
        sql!(
            "UPDATE runs SET state = $2, finished_at = $3 WHERE id = $1 AND finished_at IS NULL",
            run,
            state,
            now()
        )
        .run(db)
        .await?;
    }
    Ok(())
}

enum Turn {
    Start,
    Skip { parent: String },
}

/// What a waiting node does next, unless it has to wait on.
fn turn(node: &Node, states: &HashMap<String, State>) -> Option<Turn> {
    let mut all_succeeded = true;
    for parent in &node.after {
        match states[parent] {
            State::Succeeded => {}
            State::Waiting | State::Running => all_succeeded = false,
            _ => return Some(Turn::Skip { parent: parent.clone() }),
        }
    }
    all_succeeded.then_some(Turn::Start)
}

/// The run's final state, once every node has one.
fn overall(states: &HashMap<String, State>) -> Option<State> {
    let any = |wanted| states.values().any(|&state| state == wanted);
    let worst = [State::Failed, State::Stopped].into_iter().find(|&state| any(state));
    states.values().all(|state| state.is_final()).then(|| worst.unwrap_or(State::Succeeded))
}

async fn start_sync(
    control: &Control,
    db: &mut Db,
    run: Uuid,
    job: &Job,
    sync: &SyncJob,
) -> Result<()> {
    let scope = Scope::load(db, job.workspace).await?;
    let params = sql!("SELECT params FROM runs WHERE id = $1", run).value(db).await?;
    let Json(params) = params.ok_or_else(|| Problem::not_found("run", run))?;
    let work = prepare(control, db, &scope, job.env, sync, &params).await?;
    jobs::make_ready(control, db, job.id, &Work::Sync(Box::new(work))).await
}

/// Checks a sync job against the catalog, and gathers all that a runner needs for it.
pub(super) async fn prepare(
    control: &Control,
    db: &mut Db,
    scope: &Scope,
    env: Env,
    job: &SyncJob,
    params: &Params,
) -> Result<SyncWork> {
    job.check()?;
    let job = job.clone().expand(params)?;
    let source = sources::open_for(control, db, scope, env, &job.reader).await?;
    let table =
        catalog::find(db, scope, env, &catalog::bare_name(scope, env, &job.writer.table)).await;
    let table = table.map_err(|problem| problem.field("writer.table"))?.reference(scope);
    let partition = table.definition.resolve_partition(&job.writer.partition);
    let partition = partition.map_err(|problem| problem.field("writer.partition"))?;
    Ok(SyncWork { job, source, table, partition })
}
