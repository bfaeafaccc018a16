//! Shell and Python nodes: their work, and the jobs that they start through the command line.

pub(crate) mod output;
pub(crate) mod review;
pub mod rights;

use std::path::PathBuf;

use headrace_api::{
    Problem, Result, Secret, Uuid,
    job::Work,
    params::Params,
    script::{self, Language, ScriptWork, TOKEN_PREFIX},
};

use crate::{
    access::Permit,
    jobs::{self, Ending, Job, UNFINISHED},
    random_token, scheduler,
    store::Db,
    vault::digest,
};

/// The data directories of all the installation's servers.
pub async fn data_dirs(db: &mut Db) -> Result<Vec<PathBuf>> {
    let folders: Vec<String> =
        sql!("SELECT DISTINCT data_directory FROM servers").column(db).await?;
    Ok(folders.into_iter().map(PathBuf::from).collect())
}

/// An attempt's work, with a new token.
pub(crate) async fn work(
    db: &mut Db,
    permit: &Permit,
    job: &Job,
    (language, code): (Language, String),
    args: &[String],
    params: Params,
) -> Result<Work> {
    params.keys().try_for_each(|name| script::check_variable(name))?;
    let args = script::arguments(args, &params)?;
    let token = Secret::from(format!("{TOKEN_PREFIX}{}", random_token().expose()));
    sql!(
        "INSERT INTO scripts (job_id, token_digest) VALUES ($1, $2)
         ON CONFLICT (job_id) DO UPDATE SET token_digest = $2",
        job.id,
        digest(token.expose())
    )
    .run(db)
    .await?;
    let (workspace, env, data_dirs) =
        (permit.workspace.name.clone(), job.env, data_dirs(db).await?);
    let work = ScriptWork { language, code, args, params, workspace, env, token, data_dirs };
    Ok(Work::Script(Box::new(work)))
}

/// Ties a new job to the script that asks for it, if one does: it then has that script's rights,
/// and ends with it.
pub(crate) async fn adopt(db: &mut Db, permit: &Permit, job: Uuid) -> Result<()> {
    let Some(script) = permit.script_job() else { return Ok(()) };
    let adopted = sql!(
        "UPDATE jobs SET script_id = $2
         WHERE id = $1 AND EXISTS (SELECT 1 FROM jobs s WHERE s.id = $2 AND s.state = 'running')",
        job,
        script
    );
    if adopted.run(db).await? == 0 { Err(Problem::cancelled()) } else { Ok(()) }
}

/// Stops all that a script has started and left unfinished.
pub(crate) async fn stop_started(db: &mut Db, script: Uuid) -> Result<()> {
    let syncs = sql!(
        "SELECT instances.* FROM jobs CROSS JOIN instances
         WHERE jobs.script_id = $1 AND instances.id = jobs.instance_id
           AND instances.finished_at IS NULL",
        script
    );
    scheduler::stop_instances(db, syncs, None).await?;
    let others = sql!("SELECT id FROM jobs WHERE script_id = $1 AND {UNFINISHED}", script);
    for job in others.column(db).await? {
        jobs::end(db, job, Ending::Stopped).await?;
    }
    Ok(())
}
