//! Who may read a statement's rows, and having them written as a file.

use chrono_tz::Tz;
use headrace_api::{
    Env, Problem, ProblemKind, Result, Uuid,
    job::{JobFile, Output, Work},
    query::{ExportResult, GetQuery, GetResultPage, StatementResult},
    words::count,
};

use crate::{
    Control, access::Permit, audit::reads, files, jobs, queries, sources::inspect::wrong_answer,
};

/// Checks that the page is there and is the caller's, and gives the zone to show it in.
pub async fn admit_to_page(
    control: &Control,
    permit: &Permit,
    request: &GetResultPage,
) -> Result<Tz> {
    let &GetResultPage { env, query, statement, page, .. } = request;
    if page >= find(control, permit, env, query, statement).await?.pages {
        let message = format!("Statement {statement} has no page {page}.");
        return Err(Problem::new(ProblemKind::NotFound, message));
    }
    Ok(permit.workspace.timezone)
}

/// Gives the whole file. It is written once, and kept as long as the result.
pub async fn prepare(
    control: &Control,
    permit: &Permit,
    request: &ExportResult,
) -> Result<JobFile> {
    let &ExportResult { env, query, statement, format, .. } = request;
    let result = find(control, permit, env, query, statement).await?;
    let detail = format!("{} of statement {statement} as {format}", count(result.rows, "row"));
    let file = JobFile::Export { query, statement, format };
    let wanted = file.clone();
    if files::with_kept(control, move |kept| kept.size(&wanted)).await?.is_none() {
        let work = Work::Export { query, result: Box::new(result), format };
        let Output::Exported = jobs::ask(control, permit, env, &work).await? else {
            return Err(wrong_answer());
        };
    }
    let mut db = control.store.write().await?;
    reads::note_export(&mut db, permit, env, query, &detail).await?;
    db.commit().await?;
    Ok(file)
}

async fn find(
    control: &Control,
    permit: &Permit,
    env: Env,
    query: Uuid,
    statement: u32,
) -> Result<StatementResult> {
    let request = GetQuery { workspace: permit.workspace.name.clone(), env, query };
    let results = queries::get(control.clone(), permit.clone(), request).await?.results;
    crate::scripts::output::note_values(control, permit, query).await?;
    let db = &mut *control.store.read().await?;
    crate::grants::traces::no_longer_seen(db, permit, query).await?.map_or(Ok(()), Err)?;
    let found = results.into_iter().find(|it| it.statement == statement && !it.columns.is_empty());
    found.ok_or_else(|| {
        Problem::new(ProblemKind::NotFound, format!("Statement {statement} has given no rows."))
            .fix("Name one that has finished and has columns. Statements count from 0.")
    })
}
