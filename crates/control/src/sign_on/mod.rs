//! Single sign-on, as far as it is stored: the provider, its users, and what their groups give.
//! The server speaks the protocol.

mod attempt;
pub mod mappings;
mod people;
pub(crate) mod roles;

pub use attempt::Attempt;
use headrace_api::{
    Done, Problem, Result, Secret,
    sign_on::{
        CALLBACK_PATH, DeleteSignOn, GetSignOn, Provider, START_PATH, SetSignOn, SignOn,
        SignOnButton,
    },
};
pub use people::{Identity, admit};

use crate::{
    Control,
    access::Admin,
    store::{Db, Json},
};

/// This installation as the provider knows it.
pub struct Registration {
    pub provider: Provider,
    /// A public client has none.
    pub secret: Option<Secret>,
    pub redirect_uri: String,
}

struct Stored {
    provider: Provider,
    sealed_secret: Option<String>,
}

async fn stored(db: &mut Db) -> Result<Option<Stored>> {
    sql!("SELECT * FROM sign_on")
        .first(db, |row| {
            Ok(Stored { provider: row.json("provider")?, sealed_secret: row.get("sealed_secret")? })
        })
        .await
}

fn is_same_client(one: &Provider, other: &Provider) -> bool {
    (&one.issuer, &one.client_id) == (&other.issuer, &other.client_id)
}

fn redirect_uri(control: &Control) -> String {
    format!("{}{CALLBACK_PATH}", control.settings.public_url)
}

pub async fn registration(control: &Control) -> Result<Option<Registration>> {
    let Some(Stored { provider, sealed_secret }) =
        stored(&mut *control.store.read().await?).await?
    else {
        return Ok(None);
    };
    let secret = sealed_secret.map(|sealed| control.vault.open(&sealed)).transpose()?;
    Ok(Some(Registration { provider, secret, redirect_uri: redirect_uri(control) }))
}

/// It leads to the public URL, because the browser comes back there and must have its cookie.
pub async fn button(control: &Control) -> Result<Option<SignOnButton>> {
    let url = format!("{}{START_PATH}", control.settings.public_url);
    let stored = stored(&mut *control.store.read().await?).await?;
    Ok(stored.map(|stored| SignOnButton { label: stored.provider.label, url }))
}

pub async fn get(control: Control, _: Admin, _: GetSignOn) -> Result<SignOn> {
    describe(&control, &mut *control.store.read().await?).await
}

async fn describe(control: &Control, db: &mut Db) -> Result<SignOn> {
    let stored = stored(db).await?;
    Ok(SignOn {
        has_secret: stored.as_ref().is_some_and(|stored| stored.sealed_secret.is_some()),
        provider: stored.map(|stored| stored.provider),
        redirect_uri: redirect_uri(control),
        mappings: mappings::all(db).await?,
    })
}

/// Takes a provider that has been checked.
pub async fn set(control: &Control, Admin(admin): Admin, request: SetSignOn) -> Result<SignOn> {
    let SetSignOn { provider, client_secret } = request;
    let mut db = control.store.write().await?;
    let before = stored(&mut db).await?;
    let sealed_secret = match (client_secret, &before) {
        (Some(secret), _) if !secret.is_empty() => Some(control.vault.seal(&secret)?),
        (None, Some(Stored { provider: earlier, sealed_secret: Some(sealed) })) => {
            if !is_same_client(earlier, &provider) {
                return Err(Problem::invalid("The saved secret is for another issuer or client.")
                    .fix("Enter the client secret again.")
                    .field("client_secret"));
            }
            Some(sealed.clone())
        }
        _ => None,
    };
    if before.is_some_and(|before| before.provider.issuer != provider.issuer) {
        people::shut_out_all(&mut db, &admin.name).await?;
    }
    sql!("DELETE FROM sign_on").run(&mut db).await?;
    sql!(
        "INSERT INTO sign_on (provider, sealed_secret) VALUES ($1, $2)",
        Json(&provider),
        sealed_secret
    )
    .run(&mut db)
    .await?;
    let admitted = if provider.admit_all { "everyone" } else { "those with a role" };
    let Provider { issuer, client_id, groups_claim, .. } = &provider;
    let detail = format!("client {client_id}, groups from {groups_claim}, admits {admitted}");
    admin.did("sign-on.set", issuer).detail(detail).record(&mut db).await?;
    let sign_on = describe(control, &mut db).await?;
    db.commit().await?;
    Ok(sign_on)
}

pub async fn delete(control: Control, Admin(admin): Admin, _: DeleteSignOn) -> Result<Done> {
    let mut db = control.store.write().await?;
    if let Some(Stored { provider, .. }) = stored(&mut db).await? {
        people::shut_out_all(&mut db, &admin.name).await?;
        sql!("DELETE FROM sign_on").run(&mut db).await?;
        admin.did("sign-on.turn-off", &provider.issuer).record(&mut db).await?;
    }
    db.commit().await?;
    Ok(Done {})
}
