//! API tokens. The store holds only a digest of each.

use chrono::TimeDelta;
use headrace_api::{
    Done, Problem, Result, Secret, Timestamp, Uuid,
    account::{ApiToken, CreateToken, ListTokens, NewApiToken, RevokeToken},
    names,
    sign_on::TOKEN_DAYS,
    user::{CreateUserToken, ListUserTokens, RevokeUserToken, UserKind},
};

use super::{sessions, users};
use crate::{
    Control,
    access::{Actor, Admin, signed_out},
    random_token,
    store::{Db, Row, now},
    vault::digest,
};

/// Lets secret scanners recognise a token.
const PREFIX: &str = "hr_";

pub async fn authenticate(control: &Control, token: &Secret) -> Result<Actor> {
    let digest = digest(token.expose());
    let (actor, last_used) = sql!(
        "SELECT users.*, last_used_at FROM tokens JOIN users ON users.id = user_id
         WHERE digest = $1 AND disabled = 0 AND (issuer IS NULL OR signed_on_at > $2)",
        digest,
        // Nobody tells us when the provider removes a user.
        now() - TimeDelta::days(TOKEN_DAYS),
    )
    .first(&mut *control.store.read().await?, |row| {
        Ok((Actor::from_row(row)?, row.get::<Option<Timestamp>>("last_used_at")?))
    })
    .await?
    .ok_or_else(signed_out)?;
    if last_used.is_none_or(|at| now() - at > TimeDelta::minutes(1)) {
        let mut db = control.store.write().await?;
        sql!("UPDATE tokens SET last_used_at = $2 WHERE digest = $1", digest, now())
            .run(&mut db)
            .await?;
        db.commit().await?;
    }
    Ok(actor)
}

pub async fn list_own(control: Control, actor: Actor, _: ListTokens) -> Result<Vec<ApiToken>> {
    list(&mut *control.store.read().await?, actor.id).await
}

pub async fn list_of_user(
    control: Control,
    _: Admin,
    request: ListUserTokens,
) -> Result<Vec<ApiToken>> {
    let db = &mut *control.store.read().await?;
    let (user, _) = users::find(db, &request.user).await?;
    list(db, user).await
}

async fn list(db: &mut Db, user: Uuid) -> Result<Vec<ApiToken>> {
    sql!("SELECT * FROM tokens WHERE user_id = $1 ORDER BY id DESC", user).all(db, from_row).await
}

pub(crate) fn from_row(row: &Row) -> Result<ApiToken> {
    Ok(ApiToken {
        id: row.get("id")?,
        name: row.get("name")?,
        created_at: row.get("created_at")?,
        last_used_at: row.get("last_used_at")?,
    })
}

pub async fn create_own(
    control: Control,
    actor: Actor,
    request: CreateToken,
) -> Result<NewApiToken> {
    let mut db = control.store.write().await?;
    let token = create(&mut db, &actor, &actor, request.name).await?;
    db.commit().await?;
    Ok(token)
}

pub async fn create_for_service(
    control: Control,
    Admin(admin): Admin,
    request: CreateUserToken,
) -> Result<NewApiToken> {
    let mut db = control.store.write().await?;
    let (id, user) = users::find(&mut db, &request.user).await?;
    if user.kind != UserKind::Service {
        return Err(Problem::invalid(format!(
            "`{}` is a person, and people make their own tokens.",
            user.name
        ))
        .fix("Create a service account for a program."));
    }
    if user.disabled {
        return Err(
            Problem::conflict(format!("`{}` is disabled.", user.name)).fix("Enable it first.")
        );
    }
    let owner = Actor::load(&mut db, id).await?;
    let token = create(&mut db, &admin, &owner, request.name).await?;
    db.commit().await?;
    Ok(token)
}

async fn create(db: &mut Db, actor: &Actor, owner: &Actor, name: String) -> Result<NewApiToken> {
    names::check_title("token", &name)?;
    sessions::ensure_current(db, actor).await?;
    let secret = format!("{PREFIX}{}", random_token().expose());
    let token = ApiToken { id: Uuid::now_v7(), name, created_at: now(), last_used_at: None };
    sql!(
        "INSERT INTO tokens (id, user_id, name, digest, created_at) VALUES ($1, $2, $3, $4, $5)",
        token.id,
        owner.id,
        token.name,
        digest(&secret),
        token.created_at,
    )
    .run(db)
    .await?;
    actor.did("token.create", &token.name).detail(format!("for {}", owner.name)).record(db).await?;
    Ok(NewApiToken { token, secret: secret.into() })
}

pub async fn revoke_own(control: Control, actor: Actor, request: RevokeToken) -> Result<Done> {
    revoke(&control, &actor, &actor.name, request.token).await
}

pub async fn revoke_of_user(
    control: Control,
    Admin(admin): Admin,
    request: RevokeUserToken,
) -> Result<Done> {
    revoke(&control, &admin, &request.user, request.token).await
}

async fn revoke(control: &Control, actor: &Actor, owner: &str, token: Uuid) -> Result<Done> {
    let mut db = control.store.write().await?;
    let (owner_id, owner) = users::find(&mut db, owner).await?;
    let name: String =
        sql!("DELETE FROM tokens WHERE id = $1 AND user_id = $2 RETURNING name", token, owner_id)
            .value(&mut db)
            .await?
            .ok_or_else(|| Problem::not_found("token", token))?;
    actor.did("token.revoke", &name).detail(format!("of {}", owner.name)).record(&mut db).await?;
    db.commit().await?;
    Ok(Done {})
}

pub(super) async fn end_all(db: &mut Db, user: Uuid) -> Result<()> {
    sql!("DELETE FROM tokens WHERE user_id = $1", user).run(db).await.map(drop)
}
