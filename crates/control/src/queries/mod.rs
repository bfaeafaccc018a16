//! Ad hoc SQL: each query is one job, seen only by its user.

pub mod history;
mod script;

use headrace_api::{
    Env, Problem, ProblemKind, Result, Uuid,
    job::{Output, Work},
    problem::OrInternal,
    query::{CheckSql, GetQuery, Query, StartQuery, StatementResult, StopQuery},
    run::State,
};
pub(crate) use history::expire;
pub(crate) use script::{Script, check_size};
use tokio::task::spawn_blocking;

use crate::{
    Control,
    access::Permit,
    audit::reads,
    grants::traces,
    jobs::{self, Ending, Job, UNFINISHED, lane},
    sources::inspect::wrong_answer,
    store::{Db, Json},
};

/// How many queries one user may have waiting or running.
const MAX_OPEN_QUERIES: u64 = 100;

pub async fn start(control: Control, permit: Permit, request: StartQuery) -> Result<Query> {
    let StartQuery { env, sql, params, time_limit, unlisted, .. } = request;
    if time_limit == Some(0) {
        return Err(Problem::invalid("A time limit is at least 1 second.").field("time_limit"));
    }
    let script = Script::new(&permit.workspace, sql, params)?;
    let (expanded, schema) = (script.expanded()?, permit.workspace.schema(env));
    let mut db = control.store.write_unsynced().await?;
    let cluster = crate::engines::of_workspace(&control, &mut db, permit.workspace.id).await?;
    let work = Work::Sql { script: expanded, schema, cluster };
    let (owner, owner_id) = owner_of(&permit);
    let open = sql!(
        "SELECT COUNT(*) FROM jobs WHERE {UNFINISHED} AND lane = $2 AND {owner} = $1",
        owner_id,
        lane::QUERY
    );
    if open.count(&mut db).await? >= MAX_OPEN_QUERIES {
        let message = format!("You have {MAX_OPEN_QUERIES} queries that have not finished.");
        return Err(
            Problem::new(ProblemKind::Throttled, message).fix("Wait for some, or stop them.")
        );
    }
    let id = jobs::enqueue(&control, &mut db, &permit, env, &work).await?;
    if let Some(seconds) = time_limit {
        jobs::shorten_time_limit(&mut db, id, seconds.into()).await?;
    }
    reads::note_query(&mut db, &permit, env, id, &script.typed).await?;
    if permit.user_id().is_some() {
        let listed = !unlisted && permit.script.is_none();
        history::record(&mut db, &permit, env, id, &script, listed).await?;
    }
    db.commit().await?;
    Ok(Query { id, state: State::Waiting, results: Vec::new(), problem: None })
}

pub async fn check(control: Control, permit: Permit, request: CheckSql) -> Result<Vec<Problem>> {
    let CheckSql { env, sql, params, .. } = request;
    let script = Script::new(&permit.workspace, sql, params)?;
    let work = match script.expanded() {
        Ok(script) => Work::CheckSql { script, schema: permit.workspace.schema(env) },
        Err(problem) => return Ok(vec![problem]),
    };
    let Output::Mistakes(mistakes) = jobs::ask(&control, &permit, env, &work).await? else {
        return Err(wrong_answer());
    };
    let place = move || mistakes.into_iter().map(|problem| script.as_typed(problem)).collect();
    spawn_blocking(place).await.or_internal()
}

pub async fn get(control: Control, permit: Permit, request: GetQuery) -> Result<Query> {
    let GetQuery { env, query, .. } = request;
    let query = describe(&mut *control.store.read().await?, &permit, env, query).await?;
    handed_over(&control, &permit, query).await
}

/// An error may quote a value.
async fn handed_over(control: &Control, permit: &Permit, query: Query) -> Result<Query> {
    if query.problem.as_ref().is_some_and(|problem| problem.row_data.is_some()) {
        crate::scripts::output::note_values(control, permit, query.id).await?;
    }
    Ok(query)
}

pub async fn stop(control: Control, permit: Permit, request: StopQuery) -> Result<Query> {
    let mut db = control.store.write().await?;
    let mut job = find(&mut db, &permit, request.env, request.query).await?;
    jobs::close(&mut db, &mut job, Ending::Stopped).await?;
    let query = describe(&mut db, &permit, request.env, request.query).await?;
    db.commit().await?;
    handed_over(&control, &permit, query).await
}

/// A result may arrive twice: with a commit, and in a report.
pub(crate) async fn store_results(
    db: &mut Db,
    job: Uuid,
    results: &[StatementResult],
) -> Result<()> {
    for result in results {
        let added = sql!(
            "INSERT INTO statement_results (job_id, ordinal, result) VALUES ($1, $2, $3)
             ON CONFLICT DO NOTHING",
            job,
            u64::from(result.statement),
            Json(result),
        )
        .run(db)
        .await?;
        if added > 0 && !result.columns.is_empty() {
            history::note_rows(db, job, result.rows).await?;
        }
    }
    Ok(())
}

/// The column of `jobs` that says whose a query is, and its value for the permit's own.
fn owner_of(permit: &Permit) -> (&'static str, Uuid) {
    permit.script_job().map_or(("user_id", permit.actor.id), |script| ("script_id", script))
}

async fn find(db: &mut Db, permit: &Permit, env: Env, id: Uuid) -> Result<Job> {
    let (owner, owner_id) = owner_of(permit);
    sql!(
        "SELECT * FROM jobs
         WHERE id = $1 AND lane = $2 AND workspace_id = $3 AND env = $4 AND {owner} = $5",
        id,
        lane::QUERY,
        permit.workspace.id,
        env,
        owner_id,
    )
    .first(db, Job::from_row)
    .await?
    .ok_or_else(|| {
        Problem::not_found("query", id).fix("Results are kept for 24 hours. Run it again.")
    })
}

async fn describe(db: &mut Db, permit: &Permit, env: Env, id: Uuid) -> Result<Query> {
    let job = find(db, permit, env, id).await?;
    let results =
        sql!("SELECT result FROM statement_results WHERE job_id = $1 ORDER BY ordinal", id)
            .column(db)
            .await?;
    let results: Vec<_> = results.into_iter().map(|Json(result)| result).collect();
    let mut problem = job.problem;
    if let Some(problem) = problem.as_mut().filter(|problem| problem.row_data.is_some())
        && traces::no_longer_seen(db, permit, id).await?.is_some()
    {
        problem.row_data = None;
    }
    if problem.as_ref().is_some_and(|problem| problem.position.is_some())
        && let Some(script) = history::script_of(db, id).await?
    {
        problem = problem.map(|problem| script.as_typed(problem));
    }
    let problem = problem.map(|problem| match problem.kind {
        ProblemKind::Unavailable if !results.is_empty() => problem
            .fix("The statements that show a result have taken effect. Run only the others again."),
        _ => problem,
    });
    Ok(Query { id, state: job.state, results, problem })
}
