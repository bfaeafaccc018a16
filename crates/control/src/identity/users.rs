//! People and service accounts.

use headrace_api::{
    Problem, Result, Secret, Uuid,
    account::GetMe,
    names,
    user::{CreateUser, ListUsers, UpdateUser, User, UserKind},
};

use super::{passwords, sessions, tokens};
use crate::{
    Control,
    access::{Actor, Admin},
    jobs,
    store::{Db, Row, now},
};

const FIRST_ADMIN: &str = "admin";

pub async fn any_exist(control: &Control) -> Result<bool> {
    Ok(count(&mut *control.store.read().await?).await? > 0)
}

async fn count(db: &mut Db) -> Result<u64> {
    sql!("SELECT COUNT(*) FROM users").count(db).await
}

/// Creates the user `admin` in an installation that has no users.
pub async fn create_first_admin(control: &Control, password: Secret) -> Result<Actor> {
    let hash = passwords::hash(password).await?;
    let mut db = control.store.write().await?;
    if count(&mut db).await? > 0 {
        return Err(Problem::conflict("Headrace is already set up.").fix("Sign in."));
    }
    let id = insert(&mut db, FIRST_ADMIN, Some(hash), true).await?;
    let admin = Actor::load(&mut db, id).await?;
    admin.did("user.create", FIRST_ADMIN).detail("first admin").record(&mut db).await?;
    db.commit().await?;
    Ok(admin)
}

/// The admin of longest standing, in whose name the operator's own commands act.
pub async fn oldest_admin(control: &Control) -> Result<Option<Actor>> {
    sql!("SELECT * FROM users WHERE admin = 1 AND disabled = 0 ORDER BY id LIMIT 1")
        .first(&mut *control.store.read().await?, Actor::from_row)
        .await
}

pub async fn me(control: Control, actor: Actor, _: GetMe) -> Result<User> {
    Ok(find(&mut *control.store.read().await?, &actor.name).await?.1)
}

pub async fn list(control: Control, _: Admin, _: ListUsers) -> Result<Vec<User>> {
    sql!("SELECT * FROM users ORDER BY name").all(&mut *control.store.read().await?, user).await
}

pub async fn create(control: Control, Admin(admin): Admin, request: CreateUser) -> Result<User> {
    let name = request.name.trim().to_lowercase();
    names::check_user(&name)?;
    let hash = match (request.kind, request.password) {
        (UserKind::Person, password) => Some(passwords::hash(password.unwrap_or_default()).await?),
        (UserKind::Service, None) => None,
        (UserKind::Service, Some(_)) => return Err(service_has_no_password()),
    };
    let mut db = control.store.write().await?;
    insert(&mut db, &name, hash, request.admin).await?;
    let detail = format!("{}{}", request.kind, if request.admin { ", admin" } else { "" });
    admin.did("user.create", &name).detail(detail).record(&mut db).await?;
    let (_, user) = find(&mut db, &name).await?;
    db.commit().await?;
    Ok(user)
}

async fn insert(
    db: &mut Db,
    name: &str,
    password_hash: Option<String>,
    admin: bool,
) -> Result<Uuid> {
    let id = Uuid::now_v7();
    let kind = if password_hash.is_some() { UserKind::Person } else { UserKind::Service };
    let inserted = sql!(
        "INSERT INTO users (id, name, kind, admin, password_hash, created_at)
         VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
        id,
        name,
        kind,
        admin,
        password_hash,
        now(),
    )
    .run(db)
    .await?;
    if inserted == 0 {
        let message = format!("There is already a user `{name}`.");
        return Err(Problem::conflict(message).fix("Choose another name.").field("name"));
    }
    Ok(id)
}

pub async fn update(control: Control, Admin(admin): Admin, request: UpdateUser) -> Result<User> {
    let mut db = control.store.write().await?;
    let (id, before) = find(&mut db, &request.user).await?;
    let after = User {
        admin: request.admin.unwrap_or(before.admin),
        disabled: request.disabled.unwrap_or(before.disabled),
        ..before.clone()
    };
    sql!(
        "UPDATE users SET admin = $2, disabled = $3 WHERE id = $1",
        id,
        after.admin,
        after.disabled
    )
    .run(&mut db)
    .await?;
    if request.admin.is_some() {
        sql!("UPDATE users SET admin_by_group = 0 WHERE id = $1", id).run(&mut db).await?;
    }
    ensure_admin_left(&mut db, &after.name).await?;
    if after.admin != before.admin {
        let action = if after.admin { "user.grant-admin" } else { "user.revoke-admin" };
        admin.did(action, &after.name).record(&mut db).await?;
    }
    if after.disabled != before.disabled {
        let action = if after.disabled { "user.disable" } else { "user.enable" };
        admin.did(action, &after.name).record(&mut db).await?;
    }
    if after.disabled {
        sessions::end_all(&mut db, id).await?;
        tokens::end_all(&mut db, id).await?;
        jobs::stop_all_of(&mut db, id, None).await?;
    }
    db.commit().await?;
    Ok(after)
}

/// Refuses a change after which nobody could manage users. `last` is who could before it.
pub(crate) async fn ensure_admin_left(db: &mut Db, last: &str) -> Result<()> {
    let admins = sql!(
        "SELECT COUNT(*) FROM users WHERE admin = 1 AND disabled = 0 AND kind = $1
           AND (issuer IS NULL OR signed_on_at IS NOT NULL)",
        UserKind::Person
    );
    if admins.count(db).await? == 0 {
        return Err(Problem::conflict(format!("`{last}` is the last admin who can sign in."))
            .fix("Make another person an admin first."));
    }
    Ok(())
}

pub(crate) async fn find(db: &mut Db, name: &str) -> Result<(Uuid, User)> {
    sql!("SELECT * FROM users WHERE name = $1", name.trim().to_lowercase())
        .first(db, |row| Ok((row.get("id")?, user(row)?)))
        .await?
        .ok_or_else(|| {
            Problem::not_found("user", name)
                .fix("Check the name, or have an admin of the installation create the user.")
                .field("user")
        })
}

fn user(row: &Row) -> Result<User> {
    Ok(User {
        name: row.get("name")?,
        kind: row.get("kind")?,
        admin: row.get("admin")?,
        disabled: row.get("disabled")?,
        sign_on: row.get::<Option<String>>("issuer")?.is_some(),
        created_at: row.get("created_at")?,
    })
}

pub(super) fn service_has_no_password() -> Problem {
    Problem::invalid("A service account has no password.")
        .fix("Create a token for it.")
        .field("password")
}
