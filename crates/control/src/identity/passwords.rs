//! Setting and checking passwords.

use std::net::IpAddr;

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use headrace_api::{
    Done, Problem, ProblemKind, Result, Secret, Uuid,
    account::ChangePassword,
    names::{self, MAX_NAME_CHARS},
    problem::OrInternal,
    user::{ResetPassword, UserKind},
};
use tokio::{sync::Semaphore, task::spawn_blocking};

use super::{
    sessions,
    throttle::{self, Guess},
    tokens, users,
};
use crate::{
    Control, Store,
    access::{Actor, Admin},
    audit::Event,
    store::Db,
};

/// Bounds the memory that hashing takes, and how many guesses can pass the throttle together.
static HASHERS: Semaphore = Semaphore::const_new(2);

/// Checks a new password against the rules, and hashes it.
pub(super) async fn hash(password: Secret) -> Result<String> {
    names::check_password(&password)?;
    let _turn = HASHERS.acquire().await.or_internal()?;
    let hashed =
        spawn_blocking(move || Argon2::default().hash_password(password.expose().as_bytes()));
    Ok(hashed.await.or_internal()?.or_internal()?.to_string())
}

fn matches(password: &Secret, hash: Option<&str>) -> bool {
    let password = password.expose().as_bytes();
    match hash.and_then(|hash| PasswordHash::new(hash).ok()) {
        Some(hash) => Argon2::default().verify_password(password, &hash).is_ok(),
        // As slow as a wrong password, so that the time taken doesn't tell which users exist.
        None => {
            drop(Argon2::default().hash_password(password));
            false
        }
    }
}

/// The user whose password this is. Wrong guesses are slowed and recorded.
pub async fn verify(
    control: &Control,
    user: &str,
    password: Secret,
    from: IpAddr,
) -> Result<Actor> {
    let name: String = user.trim().to_lowercase().chars().take(MAX_NAME_CHARS + 1).collect();
    let guess = Guess::new(control, &name, from)?;
    guess.check(&mut *control.store.read().await?).await?;
    let _turn = HASHERS.acquire().await.or_internal()?;
    let follows_failures = guess.check(&mut *control.store.read().await?).await?;
    let found = sql!("SELECT * FROM users WHERE name = $1 AND disabled = 0", name)
        .first(&mut *control.store.read().await?, |row| {
            Ok((Actor::from_row(row)?, row.get::<Option<String>>("password_hash")?))
        })
        .await?;
    let (actor, hash) = found.unzip();
    let is_right = spawn_blocking(move || matches(&password, hash.flatten().as_deref()))
        .await
        .or_internal()?;
    if is_right && let Some(actor) = actor {
        if follows_failures {
            let mut db = control.store.write_unsynced().await?;
            guess.succeeded(&mut db).await?;
            db.commit().await?;
        }
        return Ok(actor);
    }
    let mut db = control.store.write().await?;
    guess.failed(&mut db).await?;
    // An unknown name isn't recorded: it is often a password typed into the wrong field.
    if let Some(actor) = actor {
        actor
            .did("user.wrong-password", &name)
            .detail(format!("from {from}"))
            .record(&mut db)
            .await?;
    }
    db.commit().await?;
    Err(Problem::new(ProblemKind::SignedOut, "The user name or the password is wrong.")
        .fix("Try again, or ask an admin to reset the password.")
        .field("password"))
}

/// Gives the caller back, for a session to replace the one that this ends.
pub async fn change(
    control: &Control,
    actor: Actor,
    request: ChangePassword,
    from: IpAddr,
) -> Result<Actor> {
    verify(control, &actor.name, request.current_password, from).await.map_err(|problem| {
        match problem.kind {
            ProblemKind::SignedOut => {
                Problem::invalid("The current password is wrong.").field("current_password")
            }
            _ => problem,
        }
    })?;
    let hash = hash(request.password).await?;
    let mut db = control.store.write().await?;
    sessions::ensure_current(&mut db, &actor).await?;
    set(&mut db, actor.id, &hash).await?;
    actor.did("user.change-password", &actor.name).record(&mut db).await?;
    let renewed = Actor::load(&mut db, actor.id).await?;
    db.commit().await?;
    Ok(renewed)
}

pub async fn reset(control: Control, Admin(admin): Admin, request: ResetPassword) -> Result<Done> {
    let hash = hash(request.password).await?;
    let mut db = control.store.write().await?;
    let (_, name) = replace(&mut db, &request.user, &hash).await?;
    admin.did("user.reset-password", &name).record(&mut db).await?;
    throttle::pardon(&control, &mut db, &name).await?;
    db.commit().await?;
    Ok(Done {})
}

/// For whoever holds the data directory: sets a password, and makes its user an enabled admin.
pub async fn recover(store: &Store, user: &str, password: Secret) -> Result<()> {
    let hash = hash(password).await?;
    let mut db = store.write().await?;
    let (id, name) = replace(&mut db, user, &hash).await?;
    sql!("UPDATE users SET admin = 1, disabled = 0 WHERE id = $1", id).run(&mut db).await?;
    throttle::pardon_all(&mut db).await?;
    Event::by("(offline)", "user.recover", &name).record(&mut db).await?;
    db.commit().await
}

/// Sets someone else's password. Whoever knew the old one keeps no way in.
async fn replace(db: &mut Db, user: &str, hash: &str) -> Result<(Uuid, String)> {
    let (id, user) = users::find(db, user).await?;
    if user.kind == UserKind::Service {
        return Err(users::service_has_no_password());
    }
    if user.sign_on {
        return Err(Problem::invalid(format!(
            "`{}` signs in at the identity provider.",
            user.name
        ))
        .fix("Reset the password there."));
    }
    set(db, id, hash).await?;
    tokens::end_all(db, id).await?;
    Ok((id, user.name))
}

async fn set(db: &mut Db, user: Uuid, hash: &str) -> Result<()> {
    sql!("UPDATE users SET password_hash = $2 WHERE id = $1", user, hash).run(db).await?;
    sessions::end_all(db, user).await
}
