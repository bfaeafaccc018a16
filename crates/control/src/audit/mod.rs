//! The audit trail. An event is written in the transaction of the change that it records, and is
//! never changed or removed.

mod criteria;
pub mod export;
mod outline;
pub(crate) mod reads;
pub mod search;

use headrace_api::{Env, Result, Uuid};

use crate::{
    access::{Actor, Permit, Scope},
    store::{Db, now},
};

#[must_use]
pub(crate) struct Event<'a> {
    user: &'a str,
    /// Its id and its name.
    workspace: Option<(Uuid, &'a str)>,
    env: Option<Env>,
    action: &'static str,
    object: &'a str,
    detail: String,
    /// A job, and a table that it reads. Each such pair has one event.
    read: Option<(Uuid, Uuid)>,
    /// The script that acts for the user.
    script: Option<&'a str>,
}

impl<'a> Event<'a> {
    pub(crate) fn by(user: &'a str, action: &'static str, object: &'a str) -> Self {
        let (workspace, env, detail, read, script) = Default::default();
        Self { user, workspace, env, action, object, detail, read, script }
    }

    /// Puts it in this workspace's trail.
    pub(crate) fn within(self, scope: &'a Scope) -> Self {
        Self { workspace: Some((scope.id, &scope.name)), ..self }
    }

    pub(crate) fn env(self, env: Env) -> Self {
        Self { env: Some(env), ..self }
    }

    pub(crate) fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    pub(crate) async fn record(self, db: &mut Db) -> Result<()> {
        let ((workspace, workspace_name), (job, table)) =
            (self.workspace.unzip(), self.read.unzip());
        let detail = match self.script {
            Some(script) => format!("{} (by the {script})", self.detail).trim_start().into(),
            None => self.detail,
        };
        sql!(
            "INSERT INTO audit (id, happened_at, user_name, workspace_id, workspace_name, env,
               action, object, detail, job_id, table_id)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
             ON CONFLICT (job_id, table_id) WHERE job_id IS NOT NULL DO NOTHING",
            Uuid::now_v7(),
            now(),
            self.user,
            workspace,
            workspace_name,
            self.env,
            self.action,
            self.object,
            detail,
            job,
            table,
        )
        .run(db)
        .await
        .map(drop)
    }
}

impl Actor {
    pub(crate) fn did<'a>(&'a self, action: &'static str, object: &'a str) -> Event<'a> {
        Event::by(&self.name, action, object)
    }
}

impl Permit {
    pub(crate) fn did<'a>(&'a self, action: &'static str, object: &'a str) -> Event<'a> {
        let script = self.script.as_ref().map(|origin| origin.label.as_str());
        Event { script, ..self.actor.did(action, object).within(&self.workspace) }
    }
}
