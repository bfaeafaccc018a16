//! The tokens with which workers join a group. The store holds only a digest of each.

use headrace_api::{
    Done, Problem, ProblemKind, Result, Secret, Uuid,
    account::{ApiToken, NewApiToken},
    group::{CreateGroupToken, ListGroupTokens, RevokeGroupToken},
    names,
};

use crate::{
    Control,
    access::Admin,
    identity::{sessions, tokens::from_row},
    random_token,
    store::{Db, now},
    vault::digest,
    workers,
};

/// Lets secret scanners recognise a token.
const PREFIX: &str = "hrw_";

/// A token that opens a group.
pub(crate) struct Admitted {
    pub id: Uuid,
    pub group: String,
}

pub(crate) async fn authenticate(db: &mut Db, token: &Secret) -> Result<Admitted> {
    let found =
        sql!("SELECT id, group_name FROM group_tokens WHERE digest = $1", digest(token.expose()));
    let found =
        found.first(db, |row| Ok(Admitted { id: row.get("id")?, group: row.get("group_name")? }));
    found.await?.ok_or_else(|| {
        Problem::new(ProblemKind::SignedOut, "This is no group's token, or it has been revoked.")
            .fix("Have an admin make one with `headrace group token create`.")
    })
}

pub async fn list(control: Control, _: Admin, request: ListGroupTokens) -> Result<Vec<ApiToken>> {
    let db = &mut *control.store.read().await?;
    let group = super::find(db, &request.group).await?;
    sql!("SELECT * FROM group_tokens WHERE group_name = $1 ORDER BY id DESC", group)
        .all(db, from_row)
        .await
}

pub async fn create(
    control: Control,
    Admin(admin): Admin,
    request: CreateGroupToken,
) -> Result<NewApiToken> {
    let CreateGroupToken { group, name } = request;
    names::check_title("token", &name)?;
    let mut db = control.store.write().await?;
    sessions::ensure_current(&mut db, &admin).await?;
    let group = super::find(&mut db, &group).await?;
    let secret = format!("{PREFIX}{}", random_token().expose());
    let token = ApiToken { id: Uuid::now_v7(), name, created_at: now(), last_used_at: None };
    sql!(
        "INSERT INTO group_tokens (id, group_name, name, digest, created_at)
         VALUES ($1, $2, $3, $4, $5)",
        token.id,
        group,
        token.name,
        digest(&secret),
        token.created_at,
    )
    .run(&mut db)
    .await?;
    admin.did("group.token.create", &group).detail(&token.name).record(&mut db).await?;
    db.commit().await.map(|()| NewApiToken { token, secret: secret.into() })
}

pub async fn revoke(
    control: Control,
    Admin(admin): Admin,
    RevokeGroupToken { group, token }: RevokeGroupToken,
) -> Result<Done> {
    let mut db = control.store.write().await?;
    let group = super::find(&mut db, &group).await?;
    let name =
        sql!("SELECT name FROM group_tokens WHERE id = $1 AND group_name = $2", token, group);
    let name: Option<String> = name.value(&mut db).await?;
    let name = name.ok_or_else(|| Problem::not_found("token", token))?;
    end(&control, &mut db, token).await?;
    admin.did("group.token.revoke", &group).detail(name).record(&mut db).await?;
    db.commit().await.map(|()| Done {})
}

pub(super) async fn end_all(control: &Control, db: &mut Db, group: &str) -> Result<()> {
    for token in sql!("SELECT id FROM group_tokens WHERE group_name = $1", group).column(db).await?
    {
        end(control, db, token).await?;
    }
    Ok(())
}

async fn end(control: &Control, db: &mut Db, token: Uuid) -> Result<()> {
    workers::dismiss_holders(control, db, token).await?;
    sql!("DELETE FROM group_tokens WHERE id = $1", token).run(db).await.map(drop)
}
