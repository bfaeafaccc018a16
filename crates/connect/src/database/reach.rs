//! Finding a server, and giving up on one that doesn't answer.

use std::net::SocketAddr;

use headrace_api::{Problem, Result, source::DatabaseConnection};
use tokio::{net::lookup_host, time::timeout};

use crate::control::CONNECT_TIMEOUT;

pub async fn addresses(at: &DatabaseConnection) -> Result<Vec<SocketAddr>> {
    let found = lookup_host((at.host.as_str(), at.port)).await;
    found.map(Iterator::collect).map_err(|_| {
        Problem::unavailable(format!("The host name `{}` is not known.", at.host))
            .fix("Check its spelling, or enter its IP address.")
            .field("host")
    })
}

/// Waits for an attempt to open a session on a server of this `product`.
pub async fn in_time<T>(
    product: &str,
    at: &DatabaseConnection,
    attempt: impl Future<Output = Result<T>>,
) -> Result<T> {
    timeout(CONNECT_TIMEOUT, attempt).await.map_err(|_| no_answer(product, at))?
}

pub fn no_answer(product: &str, at: &DatabaseConnection) -> Problem {
    Problem::interrupted(format!(
        "No {product} server answered at {}:{} in time.",
        at.host, at.port
    ))
    .fix("Check the host and the port, and that a firewall lets this machine through.")
    .field("host")
}
