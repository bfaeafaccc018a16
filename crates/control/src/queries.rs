//! Ad hoc SQL: each query is one job, seen only by its user.

use std::io::ErrorKind;

use headrace_api::{
    Env, Problem, ProblemKind, Result, Uuid,
    job::Work,
    params::{Dialect, check_given, expand_sql},
    query::{
        GetQuery, GetResultPage, MAX_SQL_BYTES, Query, StartQuery, StatementResult, StopQuery,
    },
    run::State,
    words::size,
};

use crate::{
    Control,
    access::Permit,
    jobs::{self, Ending, Job, UNFINISHED, lane},
    store::{Db, Json},
};

/// How many queries one user may have waiting or running.
const MAX_OPEN_QUERIES: u64 = 100;

pub async fn start(control: Control, permit: Permit, request: StartQuery) -> Result<Query> {
    let StartQuery { env, sql, params, .. } = request;
    let scope = &permit.workspace;
    check_size(&sql)?;
    check_given(&params, &sql)?;
    let script = expand_sql(&sql, &scope.with_defaults(params), Dialect::Warehouse)?;
    check_size(&script)?;
    let mut db = control.store.write().await?;
    let open = sql!(
        "SELECT COUNT(*) FROM jobs WHERE {UNFINISHED} AND user_id = $1 AND lane = $2",
        permit.actor.id,
        lane::QUERY
    );
    if open.count(&mut db).await? >= MAX_OPEN_QUERIES {
        let message = format!("You have {MAX_OPEN_QUERIES} queries that have not finished.");
        return Err(
            Problem::new(ProblemKind::Throttled, message).fix("Wait for some, or stop them.")
        );
    }
    let id = jobs::enqueue(
        &control,
        &mut db,
        &permit,
        env,
        &Work::Sql { script, schema: scope.schema(env) },
    )
    .await?;
    db.commit().await?;
    Ok(Query { id, state: State::Waiting, results: Vec::new(), problem: None })
}

fn check_size(script: &str) -> Result<()> {
    if script.len() > MAX_SQL_BYTES {
        let message = format!("The script is larger than {}.", size(MAX_SQL_BYTES as u64));
        return Err(Problem::new(ProblemKind::TooLarge, message)
            .fix("Split it, or load the rows with a sync."));
    }
    Ok(())
}

pub async fn get(control: Control, permit: Permit, request: GetQuery) -> Result<Query> {
    describe(&mut *control.store.read().await?, &permit, request.env, request.query).await
}

/// A page as the job wrote it, which is the response's JSON.
pub async fn page(control: Control, permit: Permit, request: GetResultPage) -> Result<String> {
    let GetResultPage { env, query, statement, page, .. } = request;
    find(&mut *control.store.read().await?, &permit, env, query).await?;
    let file = control.settings.storage.result_page(query, statement, page);
    tokio::fs::read_to_string(file).await.map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => Problem::new(
            ProblemKind::NotFound,
            format!("Statement {statement} has no page {page}."),
        ),
        _ => Problem::internal(cause),
    })
}

pub async fn stop(control: Control, permit: Permit, request: StopQuery) -> Result<Query> {
    let mut db = control.store.write().await?;
    let mut job = find(&mut db, &permit, request.env, request.query).await?;
    jobs::close(&mut db, &mut job, Ending::Stopped).await?;
    let query = describe(&mut db, &permit, request.env, request.query).await?;
    db.commit().await?;
    Ok(query)
}

/// A result may arrive twice: with a commit, and in a report.
pub(crate) async fn store_results(
    db: &mut Db,
    job: Uuid,
    results: &[StatementResult],
) -> Result<()> {
    for result in results {
        sql!(
            "INSERT INTO statement_results (job_id, ordinal, result) VALUES ($1, $2, $3)
             ON CONFLICT DO NOTHING",
            job,
            u64::from(result.statement),
            Json(result),
        )
        .run(db)
        .await?;
    }
    Ok(())
}

async fn find(db: &mut Db, permit: &Permit, env: Env, id: Uuid) -> Result<Job> {
    sql!(
        "SELECT * FROM jobs
         WHERE id = $1 AND lane = $2 AND workspace_id = $3 AND env = $4 AND user_id = $5",
        id,
        lane::QUERY,
        permit.workspace.id,
        env,
        permit.actor.id,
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
    let problem = job.problem.map(|problem| match problem.kind {
        ProblemKind::Unavailable if !results.is_empty() => problem
            .fix("The statements that show a result have taken effect. Run only the others again."),
        _ => problem,
    });
    Ok(Query { id, state: job.state, results, problem })
}
