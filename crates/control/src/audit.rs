//! The audit trail. An event is written in the transaction of the change that it records.

use headrace_api::{
    Env, Result, Uuid,
    audit::{AuditEvent, ListAudit, ListWorkspaceAudit, PAGE_SIZE},
};

use crate::{
    Control,
    access::{Actor, Admin, Permit, Scope},
    store::{Db, Row, now},
};

#[must_use]
pub(crate) struct Event<'a> {
    user: &'a str,
    workspace: Option<&'a Scope>,
    env: Option<Env>,
    action: &'static str,
    object: &'a str,
    detail: String,
}

impl<'a> Event<'a> {
    pub(crate) fn by(user: &'a str, action: &'static str, object: &'a str) -> Self {
        Self { user, workspace: None, env: None, action, object, detail: String::new() }
    }

    pub(crate) fn env(self, env: Env) -> Self {
        Self { env: Some(env), ..self }
    }

    pub(crate) fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    pub(crate) async fn record(self, db: &mut Db) -> Result<()> {
        sql!(
            "INSERT INTO audit (id, happened_at, user_name, workspace_id, workspace_name, env,
               action, object, detail)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            Uuid::now_v7(),
            now(),
            self.user,
            self.workspace.map(|scope| scope.id),
            self.workspace.map(|scope| &scope.name),
            self.env,
            self.action,
            self.object,
            self.detail,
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
        Event { workspace: Some(&self.workspace), ..self.actor.did(action, object) }
    }
}

pub async fn list(control: Control, _: Admin, request: ListAudit) -> Result<Vec<AuditEvent>> {
    let before = request.before.unwrap_or(Uuid::max());
    sql!("SELECT * FROM audit WHERE id < $1 ORDER BY id DESC LIMIT {PAGE_SIZE}", before)
        .all(&mut *control.store.read().await?, event)
        .await
}

pub async fn list_in_workspace(
    control: Control,
    permit: Permit,
    request: ListWorkspaceAudit,
) -> Result<Vec<AuditEvent>> {
    sql!(
        "SELECT * FROM audit WHERE workspace_id = $1 AND id < $2
         ORDER BY id DESC LIMIT {PAGE_SIZE}",
        permit.workspace.id,
        request.before.unwrap_or(Uuid::max()),
    )
    .all(&mut *control.store.read().await?, event)
    .await
}

fn event(row: &Row) -> Result<AuditEvent> {
    Ok(AuditEvent {
        id: row.get("id")?,
        at: row.get("happened_at")?,
        user: row.get("user_name")?,
        workspace: row.get("workspace_name")?,
        env: row.get("env")?,
        action: row.get("action")?,
        object: row.get("object")?,
        detail: row.get("detail")?,
    })
}
