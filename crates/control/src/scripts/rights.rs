//! What a script may do through the API.
//!
//! Its code reaches the network, and in development nobody has approved it. So it gets one
//! environment of one workspace, and nothing that the person who runs it has beyond a developer.

use headrace_api::{
    Env, Problem, ProblemKind, Result, Secret, Uuid,
    access::{Activity, Permission},
    script::{ENDPOINTS, TOKEN_PREFIX},
};

use crate::{
    Control,
    access::{Actor, Permit, Scope},
    store::{Db, Row},
    vault::digest,
};

/// The script for which a permit acts.
#[derive(Debug, Clone)]
pub(crate) struct Origin {
    pub job: Uuid,
    /// Names it in the audit trail.
    pub label: String,
}

/// An endpoint, and the parts of its path that say whose things it is about.
pub struct Request<'a> {
    pub endpoint: &'a str,
    pub workspace: &'a str,
    pub env: Option<&'a str>,
    pub run: Option<&'a str>,
}

struct ScriptJob {
    origin: Origin,
    workspace: Uuid,
    env: Env,
    user: Option<Uuid>,
}

impl ScriptJob {
    const COLUMNS: &str = "jobs.id, workspace_id, env, user_id, node_name, run_id";

    fn from_row(row: &Row) -> Result<Self> {
        let (node, run) = (row.get::<String>("node_name")?, row.get::<Uuid>("run_id")?);
        Ok(Self {
            origin: Origin { job: row.get("id")?, label: format!("script {node} of run {run}") },
            workspace: row.get("workspace_id")?,
            env: row.get("env")?,
            user: row.get("user_id")?,
        })
    }

    async fn permit(self, db: &mut Db) -> Result<Permit> {
        let scope = Scope::load(db, self.workspace).await?;
        let permit = match self.user {
            None => Permit::for_workspace(scope),
            Some(user) => {
                let actor = Actor::load(db, user).await?;
                let mut permit = Permit::for_job(db, actor, scope).await?;
                permit
                    .permissions
                    .retain(|it| [Permission::View, Permission::Develop].contains(it));
                permit.actor.admin = false;
                Permit { roles: Vec::new(), is_for_draft: true, ..permit }
            }
        };
        Ok(Permit { script: Some(self.origin), is_guarded: true, ..permit })
    }
}

pub fn is_token(token: &Secret) -> bool {
    token.expose().starts_with(TOKEN_PREFIX)
}

/// The access check for a script's token, in place of the one that the endpoint declares.
pub async fn authorize(control: &Control, token: &Secret, request: Request<'_>) -> Result<Permit> {
    const COLUMNS: &str = ScriptJob::COLUMNS;
    let db = &mut *control.store.read().await?;
    let found = sql!(
        "SELECT {COLUMNS} FROM scripts JOIN jobs ON jobs.id = scripts.job_id
         WHERE token_digest = $1 AND state = 'running'",
        digest(token.expose())
    );
    let script = found.first(db, ScriptJob::from_row).await?.ok_or_else(|| {
        Problem::new(ProblemKind::SignedOut, "This token has ended with its script.")
    })?;
    if !ENDPOINTS.contains(&request.endpoint) {
        return Err(Problem::forbidden("A script's token doesn't allow this.").fix(
            "A script runs SQL and syncs, saves files, describes tables and waits for streams.",
        ));
    }
    let (job, env) = (script.origin.job, script.env);
    let permit = script.permit(db).await?;
    let workspace = &permit.workspace.name;
    if request.workspace.to_lowercase() != *workspace
        || request.env.is_some_and(|named| named.parse() != Ok(env))
    {
        let message = format!("This script works only in {} of `{workspace}`.", env.label());
        return Err(Problem::forbidden(message).fix("Leave out --workspace and --env."));
    }
    permit.require(Activity::WriteData.permission(env))?;
    if let Some(run) = request.run {
        let started = sql!(
            "SELECT COUNT(*) FROM jobs WHERE script_id = $1 AND run_id = $2",
            job,
            run.parse::<Uuid>().ok()
        );
        if started.count(db).await? == 0 {
            return Err(Problem::forbidden("A script reaches only the runs that it has started."));
        }
    }
    Ok(permit)
}

/// The rights of the jobs that a script starts.
pub(crate) async fn permit(db: &mut Db, script: Uuid) -> Result<Permit> {
    const COLUMNS: &str = ScriptJob::COLUMNS;
    let found = sql!("SELECT {COLUMNS} FROM jobs WHERE id = $1", script);
    found.first(db, ScriptJob::from_row).await?.ok_or_else(Problem::cancelled)?.permit(db).await
}

impl Permit {
    pub(crate) fn script_job(&self) -> Option<Uuid> {
        self.script.as_ref().map(|origin| origin.job)
    }

    /// None for upkeep and for deployed nodes, which are no users.
    pub(crate) fn user_id(&self) -> Option<Uuid> {
        self.user_name().filter(|_| !self.is_workspace()).map(|_| self.actor.id)
    }
}
