//! Asking for a grant, and the admins' answers.

use headrace_api::{
    Env, Problem, Result, Uuid,
    access::Permission,
    grant::{
        ApproveGrantRequest, GrantRequest, Grantee, ListGrantRequests, RejectGrantRequest,
        RequestGrant, RequestState, WithdrawGrantRequest,
    },
};

use super::{
    extent::{Extent, remark},
    giving::{self, Gift},
    subject_named,
};
use crate::{
    Control,
    access::Permit,
    catalog,
    store::{Db, Json, Row, now},
};

/// How many answered requests a list holds.
const ANSWERED: usize = 200;

/// Selects what [`Stored::from_row`] reads, in the workspace `$1`.
const REQUESTS: &str = "
    SELECT r.*, users.name AS user_name, tables.definition
    FROM grant_requests r JOIN users ON users.id = r.user_id JOIN tables ON tables.id = r.table_id
    WHERE r.workspace_id = $1";
/// A SQL condition: the user `$2` has made it, or `$3` says that they are an admin.
const SEEN: &str = "(r.user_id = $2 OR $3 = 1)";
const PENDING: &str = "r.state = 'pending' AND tables.dropped_at IS NULL";

struct Stored {
    table: Uuid,
    user: Uuid,
    extent: Extent,
    shown: GrantRequest,
}

impl Stored {
    fn from_row(row: &Row) -> Result<Self> {
        let (extent, table): (Extent, _) = (row.json("extent")?, row.json("definition")?);
        let shown = GrantRequest {
            id: row.get("id")?,
            terms: extent.terms(&table, row.get("expires_at")?),
            table: table.name,
            user: row.get("user_name")?,
            reason: row.get("reason")?,
            state: row.get::<String>("state")?.parse()?,
            requested_at: row.get("requested_at")?,
            decided_by: row.get("decided_by")?,
            decided_at: row.get("decided_at")?,
            note: row.get("note")?,
        };
        Ok(Self { table: row.get("table_id")?, user: row.get("user_id")?, extent, shown })
    }

    async fn find(db: &mut Db, permit: &Permit, id: Uuid) -> Result<Self> {
        let (workspace, user, is_admin) = viewer(permit);
        let found = sql!("{REQUESTS} AND {SEEN} AND r.id = $4", workspace, user, is_admin, id);
        found.first(db, Self::from_row).await?.ok_or_else(|| Problem::not_found("request", id))
    }

    async fn find_pending(db: &mut Db, permit: &Permit, id: Uuid) -> Result<Self> {
        let request = Self::find(db, permit, id).await?;
        match request.shown.state {
            RequestState::Pending => Ok(request),
            state => Err(Problem::conflict(format!("The request has been {state} already."))),
        }
    }
}

fn viewer(permit: &Permit) -> (Uuid, Uuid, bool) {
    (permit.workspace.id, permit.actor.id, permit.has(Permission::Manage))
}

fn shown(row: &Row) -> Result<GrantRequest> {
    Stored::from_row(row).map(|request| request.shown)
}

/// Those that the member may see, oldest first.
pub(super) async fn pending(db: &mut Db, permit: &Permit) -> Result<Vec<GrantRequest>> {
    let (workspace, user, is_admin) = viewer(permit);
    let found =
        sql!("{REQUESTS} AND {SEEN} AND {PENDING} ORDER BY r.id", workspace, user, is_admin);
    found.all(db, shown).await
}

pub async fn list(
    control: Control,
    permit: Permit,
    request: ListGrantRequests,
) -> Result<Vec<GrantRequest>> {
    let db = &mut *control.store.read().await?;
    let mut requests = pending(db, &permit).await?;
    if !request.pending {
        let (workspace, user, is_admin) = viewer(&permit);
        let answered = sql!(
            "{REQUESTS} AND {SEEN} AND r.state <> 'pending' ORDER BY r.id DESC LIMIT {ANSWERED}",
            workspace,
            user,
            is_admin
        );
        requests.extend(answered.all(db, shown).await?);
    }
    Ok(requests)
}

pub async fn ask(control: Control, permit: Permit, request: RequestGrant) -> Result<GrantRequest> {
    let reason = remark("reason", &request.reason)?;
    if reason.is_empty() {
        return Err(Problem::invalid("A request needs a reason.")
            .fix("Tell the admins what you need the table for.")
            .field("reason"));
    }
    let table = subject_named(&mut *control.store.read().await?, &permit, &request.table).await?;
    let extent = Extent::checked(&control, &permit, &table, &request.terms).await?;
    let (id, name) = (Uuid::now_v7(), &table.definition.name);
    let mut db = control.store.write().await?;
    giving::require_unchanged(&mut db, &permit, &table).await?;
    let open = sql!(
        "SELECT COUNT(*) FROM grant_requests
         WHERE table_id = $1 AND user_id = $2 AND state = 'pending'",
        table.id,
        permit.actor.id
    );
    if open.count(&mut db).await? > 0 {
        return Err(Problem::conflict(format!("You have asked for `{name}` already."))
            .fix("Wait for the answer, or withdraw that request."));
    }
    sql!(
        "INSERT INTO grant_requests
           (id, workspace_id, table_id, user_id, extent, expires_at, reason, state, requested_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, 'pending', $8)",
        id,
        permit.workspace.id,
        table.id,
        permit.actor.id,
        Json(&extent),
        request.terms.expires_at,
        reason,
        now(),
    )
    .run(&mut db)
    .await?;
    let made = Stored::find(&mut db, &permit, id).await?.shown;
    let event = permit.did("grant.request", name).env(Env::Prod);
    event.detail(made.terms.to_string()).record(&mut db).await?;
    db.commit().await.map(|()| made)
}

pub async fn approve(
    control: Control,
    permit: Permit,
    request: ApproveGrantRequest,
) -> Result<GrantRequest> {
    let ApproveGrantRequest { request: id, terms, note, .. } = request;
    let mut db = control.store.read().await?;
    let asked = Stored::find_pending(&mut db, &permit, id).await?;
    let table = catalog::by_id(&mut db, &permit.workspace, asked.table).await?;
    drop(db);
    if terms.is_none() && !asked.extent.fits(&table.definition) {
        return Err(Problem::conflict("A column that the request needs has been dropped.")
            .fix("Approve it on other terms, or reject it."));
    }
    let terms = terms
        .unwrap_or_else(|| asked.extent.terms(&table.definition, asked.shown.terms.expires_at));
    let extent = Extent::checked(&control, &permit, &table, &terms).await?;
    let mut db = control.store.write().await?;
    Stored::find_pending(&mut db, &permit, id).await?;
    let user = asked.shown.user;
    if !giving::is_member(&mut db, permit.workspace.id, asked.user).await? {
        return Err(Problem::conflict(format!("`{user}` is not a member of the workspace."))
            .fix("Reject the request. A grant can still be made directly."));
    }
    sql!(
        "UPDATE grant_requests SET extent = $2, expires_at = $3 WHERE id = $1",
        id,
        Json(&extent),
        terms.expires_at
    )
    .run(&mut db)
    .await?;
    let (to, reason) = (Grantee::User { user }, &asked.shown.reason);
    let gift = Gift { table: &table, to: &to, extent, expires_at: terms.expires_at, reason };
    gift.give(&mut db, &permit).await?;
    let approved = close(&mut db, &permit, id, RequestState::Approved, &note).await?;
    db.commit().await.map(|()| approved)
}

pub async fn reject(
    control: Control,
    permit: Permit,
    request: RejectGrantRequest,
) -> Result<GrantRequest> {
    let mut db = control.store.write().await?;
    Stored::find_pending(&mut db, &permit, request.request).await?;
    let rejected =
        close(&mut db, &permit, request.request, RequestState::Rejected, &request.note).await?;
    db.commit().await.map(|()| rejected)
}

pub async fn withdraw(
    control: Control,
    permit: Permit,
    request: WithdrawGrantRequest,
) -> Result<GrantRequest> {
    let mut db = control.store.write().await?;
    if Stored::find_pending(&mut db, &permit, request.request).await?.user != permit.actor.id {
        return Err(Problem::conflict("Only the member who asked withdraws a request.")
            .fix("Reject it instead."));
    }
    let withdrawn = close(&mut db, &permit, request.request, RequestState::Withdrawn, "").await?;
    db.commit().await.map(|()| withdrawn)
}

async fn close(
    db: &mut Db,
    permit: &Permit,
    id: Uuid,
    state: RequestState,
    note: &str,
) -> Result<GrantRequest> {
    sql!(
        "UPDATE grant_requests SET state = $2, decided_by = $3, decided_at = $4, note = $5
         WHERE id = $1",
        id,
        state.as_str(),
        permit.actor.name,
        now(),
        remark("note", note)?,
    )
    .run(db)
    .await?;
    let closed = Stored::find(db, permit, id).await?.shown;
    let action = match state {
        RequestState::Approved => "grant.approve",
        RequestState::Rejected => "grant.reject",
        RequestState::Pending | RequestState::Withdrawn => "grant.withdraw",
    };
    let detail = format!("asked for by {}", closed.user);
    permit.did(action, &closed.table).env(Env::Prod).detail(detail).record(db).await?;
    Ok(closed)
}
