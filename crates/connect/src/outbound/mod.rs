//! The operator's rules on where connections may go.
//!
//! Every connection to a host that a user has named takes its addresses from [`resolve`], and
//! connects to those, so a name can't be checked as one address and then used as another.

mod rules;
mod target;

use std::{
    io,
    net::{IpAddr, SocketAddr},
    sync::OnceLock,
};

use headrace_api::{Problem, Result};
pub use rules::{Denial, Rules};
pub use target::Target;
use tokio::net::lookup_host;
use url::Url;

static RULES: OnceLock<Rules> = OnceLock::new();

/// Sets this process's rules, once and before its first connection.
pub fn enforce(rules: Rules) -> Result<()> {
    RULES.set(rules).map_err(|_| Problem::internal("the outbound rules were set too late"))
}

pub fn rules() -> &'static Rules {
    RULES.get_or_init(Rules::default)
}

/// The host's addresses that may be connected to. It is a problem if none may. The inner error
/// says that the name is not known.
pub async fn resolve(host: &str, port: u16) -> Result<io::Result<Vec<SocketAddr>>> {
    let mut addresses: Vec<_> = match lookup_host((host, port)).await {
        Ok(found) => found.collect(),
        Err(unknown) => return Ok(Err(unknown)),
    };
    let denial = addresses.iter().find_map(|&address| rules().check(address).err());
    addresses.retain(|&address| rules().check(address).is_ok());
    match denial {
        Some(denial) if addresses.is_empty() => Err(denied(host, port, denial)),
        _ => Ok(Ok(addresses)),
    }
}

/// Whether it is among the files that the server serves itself, which are open whatever the rules.
pub(crate) fn is_own_file(url: &Url) -> bool {
    let rest = rules().own_files.as_deref().and_then(|own| url.as_str().strip_prefix(own));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// For a URL whose host is an address, which an HTTP client doesn't resolve.
pub(crate) fn check_url(url: &Url, address: IpAddr, port: u16) -> Result<()> {
    if is_own_file(url) {
        return Ok(());
    }
    let checked = rules().check(SocketAddr::new(address, port));
    checked.map_err(|denial| denied(&address.to_string(), port, denial))
}

/// It doesn't tell what a name resolves to.
fn denied(host: &str, port: u16, denial: Denial) -> Problem {
    let cause = match denial {
        Denial::BuiltIn => "it is a link-local address, or a cloud's metadata service",
        Denial::ByRule => "a rule names its address",
        Denial::NotAllowed => "its address and port are not among those allowed",
    };
    let host = if host.contains(':') { format!("[{host}]") } else { host.into() };
    Problem::unavailable(format!("The outbound rules deny {host}:{port}: {cause}.")).fix(
        "Use another address, or ask whoever runs the server or worker for `--outbound-allow`.",
    )
}
