//! A sign-in under way. Its browser keeps it, sealed, so that starting one stores nothing here.

use chrono::TimeDelta;
use headrace_api::{
    Result, Secret, Timestamp,
    sign_on::{Provider, local_path},
};
use serde::{Deserialize, Serialize};

use crate::{Control, random_token, same_secret, store::now};

/// With this much, the sealed attempt still fits a cookie.
const MAX_NEXT_BYTES: usize = 1200;

#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub state: Secret,
    pub nonce: Secret,
    /// PKCE's.
    pub verifier: Secret,
    /// A path of this site.
    pub next: String,
    issuer: String,
    ends_at: Timestamp,
}

impl Attempt {
    pub const LIFETIME: TimeDelta = TimeDelta::minutes(10);

    pub fn new(provider: &Provider, next: &str) -> Self {
        Self {
            state: random_token(),
            nonce: random_token(),
            verifier: random_token(),
            next: if next.len() <= MAX_NEXT_BYTES { local_path(next) } else { "/" }.into(),
            issuer: provider.issuer.clone(),
            ends_at: now() + Self::LIFETIME,
        }
    }

    pub fn seal(&self, control: &Control) -> Result<String> {
        control.vault.seal(self)
    }

    pub fn open(control: &Control, sealed: &str) -> Option<Self> {
        control.vault.open(sealed).ok()
    }

    /// Whether a reply with this state, now and from this provider, is the one awaited.
    pub fn awaits(&self, provider: &Provider, state: &Secret) -> bool {
        same_secret(&self.state, state) && self.issuer == provider.issuer && now() < self.ends_at
    }
}
