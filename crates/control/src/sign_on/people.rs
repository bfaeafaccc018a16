//! The provider's users. Each is known by issuer and subject, and never by name or e-mail.

use std::collections::BTreeSet;

use headrace_api::{
    Problem, Result, Uuid,
    sign_on::{Provider, Refusal},
    user::UserKind,
};

use super::{is_same_client, roles, stored};
use crate::{
    Control,
    access::Actor,
    audit::Event,
    identity::sessions,
    store::{Db, now},
};

/// Stands in the audit trail where a user's name would. No user can have it.
const SIGN_ON: &str = "(sign-on)";
const MAX_NAME_CHARS: usize = 100;

/// Whom the provider has vouched for.
pub struct Identity {
    pub subject: String,
    /// What a new user is named after.
    pub name: String,
    pub groups: BTreeSet<String>,
}

/// Finds or creates the user, and brings their roles in line with their groups.
pub async fn admit(
    control: &Control,
    provider: &Provider,
    identity: &Identity,
) -> Result<Result<Actor, Refusal>> {
    let mut db = control.store.write().await?;
    let current = stored(&mut db).await?.map(|stored| stored.provider);
    let Some(provider) = current.filter(|current| is_same_client(current, provider)) else {
        return Ok(Err(Refusal::Stale));
    };
    let outcome = decide(&mut db, &provider, identity).await?;
    if let Err(refusal) = outcome {
        let name = plain_name(&identity.name);
        let detail = format!("{refusal}; subject {}", identity.subject);
        Event::by(SIGN_ON, "user.refuse-sign-on", &name).detail(detail).record(&mut db).await?;
    }
    db.commit().await?;
    Ok(outcome)
}

async fn decide(
    db: &mut Db,
    provider: &Provider,
    identity: &Identity,
) -> Result<Result<Actor, Refusal>> {
    let known = sql!(
        "SELECT * FROM users WHERE issuer = $1 AND subject = $2",
        provider.issuer,
        identity.subject
    )
    .first(db, |row| Ok((Actor::from_row(row)?, row.get::<bool>("disabled")?)))
    .await?;
    let user = match known {
        Some((_, true)) => return Ok(Err(Refusal::Disabled)),
        Some((user, false)) => user,
        None if provider.admit_all || is_any_mapped(db, &identity.groups).await? => {
            create(db, provider, identity).await?
        }
        None => return Ok(Err(Refusal::NoGroup)),
    };
    roles::follow_groups(db, &user, &identity.groups, SIGN_ON).await?;
    let user = Actor::load(db, user.id).await?;
    let roles = sql!("SELECT COUNT(*) FROM members WHERE user_id = $1", user.id).count(db).await?;
    if !(provider.admit_all || user.admin || roles > 0) {
        shut_out(db, user.id).await?;
        return Ok(Err(Refusal::NoGroup));
    }
    sql!("UPDATE users SET signed_on_at = $2 WHERE id = $1", user.id, now()).run(db).await?;
    Ok(Ok(user))
}

async fn is_any_mapped(db: &mut Db, groups: &BTreeSet<String>) -> Result<bool> {
    let mapped: Vec<String> = sql!("SELECT group_name FROM group_mappings").column(db).await?;
    Ok(mapped.iter().any(|group| groups.contains(group)))
}

/// A name that is taken gets a number.
async fn create(db: &mut Db, provider: &Provider, identity: &Identity) -> Result<Actor> {
    let (id, wanted) = (Uuid::now_v7(), plain_name(&identity.name));
    let mut name = wanted.clone();
    for number in 2_u64.. {
        if sql!("SELECT COUNT(*) FROM users WHERE name = $1", name).count(db).await? == 0 {
            break;
        }
        name = format!("{wanted}-{number}");
    }
    sql!(
        "INSERT INTO users (id, name, kind, admin, issuer, subject, created_at)
         VALUES ($1, $2, $3, 0, $4, $5, $6)",
        id,
        name,
        UserKind::Person,
        provider.issuer,
        identity.subject,
        now(),
    )
    .run(db)
    .await?;
    let detail = format!("subject {} of {}", identity.subject, provider.issuer);
    Event::by(SIGN_ON, "user.create", &name).detail(detail).record(db).await?;
    Actor::load(db, id).await
}

/// The nearest thing to `claimed` that a user may be called.
fn plain_name(claimed: &str) -> String {
    let fits = |c: char| c.is_ascii_alphanumeric() || "_-.@".contains(c);
    let words = claimed.split(|c| !fits(c)).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    let name = name.trim_start_matches(|c: char| !c.is_ascii_alphanumeric());
    if name.is_empty() { "user".into() } else { name.chars().take(MAX_NAME_CHARS).collect() }
}

/// Ends a user's sessions. Their tokens rest until they next sign on.
async fn shut_out(db: &mut Db, user: Uuid) -> Result<()> {
    sql!("UPDATE users SET signed_on_at = NULL WHERE id = $1", user).run(db).await?;
    sessions::end_all(db, user).await
}

/// For when the provider is no longer trusted.
pub(super) async fn shut_out_all(db: &mut Db, by: &str) -> Result<()> {
    let with_password = sql!(
        "SELECT COUNT(*) FROM users WHERE admin = 1 AND disabled = 0 AND password_hash IS NOT NULL"
    );
    if with_password.count(db).await? == 0 {
        return Err(Problem::conflict("Every admin signs in through the present provider.")
            .fix("Make a person who has a password an admin first."));
    }
    let users = sql!("SELECT * FROM users WHERE issuer IS NOT NULL").all(db, Actor::from_row);
    for user in users.await? {
        roles::follow_groups(db, &user, &BTreeSet::new(), by).await?;
        shut_out(db, user.id).await?;
    }
    Ok(())
}
