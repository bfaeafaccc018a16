//! Reaching a database through an SSH server.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::connection::check_host;
use crate::{Problem, Result, Secret};

/// The data source's own host and port are then as this server sees them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tunnel {
    pub host: String,
    pub port: u16,
    pub user: String,
    /// The fingerprint of the server's key, such as `SHA256:…`, or the public key itself. Until it
    /// is set nothing is sent there, and a connection test tells the fingerprint.
    pub host_key: String,
}

/// A password, a private key, or both.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TunnelLogin {
    pub password: Secret,
    /// In OpenSSH's format or in PEM.
    pub private_key: Secret,
    /// The private key's.
    pub passphrase: Secret,
}

impl TunnelLogin {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Default for Tunnel {
    fn default() -> Self {
        Self { host: String::new(), port: 22, user: String::new(), host_key: String::new() }
    }
}

impl Tunnel {
    /// How a fingerprint starts.
    pub const SHA256: &str = "SHA256:";
    const FINGERPRINT_DIGITS: usize = 43;

    /// A problem's field starts with `tunnel.`.
    pub(super) fn check(&mut self) -> Result<()> {
        for (field, value) in [("host", &mut self.host), ("user", &mut self.user)] {
            *value = value.trim().to_owned();
            if value.is_empty() {
                return Err(Problem::invalid(format!("The SSH {field} is missing."))
                    .fix("Enter it, or turn the tunnel off.")
                    .field(format!("tunnel.{field}")));
            }
        }
        check_host(&self.host, self.port).map_err(|problem| problem.within("tunnel"))?;
        self.host_key = pinned(&self.host_key).ok_or_else(|| {
            Problem::invalid("The host key is neither a fingerprint nor one public key.")
                .fix("Enter it as `ssh-keygen -l` prints it, starting with SHA256:.")
                .field("tunnel.host_key")
        })?;
        Ok(())
    }

    /// Whether `other` is this tunnel, perhaps with a key pinned for the first time.
    pub(super) fn leads_to(&self, other: &Self) -> bool {
        (&self.host, self.port, &self.user) == (&other.host, other.port, &other.user)
            && (self.host_key.is_empty() || self.host_key == other.host_key)
    }
}

/// The fingerprint or the public key in a line of `ssh-keygen -l`, a `.pub` file or `known_hosts`.
fn pinned(line: &str) -> Option<String> {
    let is_base64 =
        |text: &str| text.bytes().all(|it| it.is_ascii_alphanumeric() || b"+/=".contains(&it));
    if line.trim().contains('\n') {
        return None;
    }
    let words: Vec<_> = line.split_whitespace().collect();
    if let Some(digits) = words.iter().find_map(|word| word.strip_prefix(Tunnel::SHA256)) {
        let digits = digits.trim_end_matches(['=', '.']);
        let is_whole = digits.len() == Tunnel::FINGERPRINT_DIGITS && is_base64(digits);
        return is_whole.then(|| format!("{}{digits}", Tunnel::SHA256));
    }
    // A key starts with the length of its type's name, in four bytes.
    let key = words.windows(2).find(|pair| pair[1].starts_with("AAAA") && is_base64(pair[1]));
    key.map(|pair| pair.join(" ")).or(words.is_empty().then(String::new))
}

impl fmt::Display for Tunnel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ssh://{}@{}:{}", self.user, self.host, self.port)
    }
}
