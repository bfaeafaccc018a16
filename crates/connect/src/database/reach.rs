//! Finding a server, and giving up on one that doesn't answer.

use std::{io, net::SocketAddr, sync::Arc};

use headrace_api::{
    Problem, Result,
    source::{Check, Credentials, DatabaseConnection, Tunnel},
};
use tokio::time::timeout;

use super::socket::{Socket, Stream};
use crate::{control::CONNECT_TIMEOUT, outbound, tunnel::Bastion};

/// The way to a data source's servers: straight, or through its SSH tunnel.
#[derive(Clone)]
pub struct Route(Option<Arc<Bastion>>);

/// Which of a host name's machines a connection leads to. Only the SSH server knows in a tunnel.
#[derive(Clone, Copy, Default)]
pub struct Machine(pub Option<SocketAddr>);

impl Route {
    pub fn new(tunnel: Option<&Tunnel>, credentials: &Credentials) -> Self {
        let bastion = |at: &Tunnel| Bastion::new(at.clone(), (*credentials.tunnel).clone());
        Self(tunnel.map(bastion).map(Arc::new))
    }

    pub fn is_tunnelled(&self) -> bool {
        self.0.is_some()
    }

    /// Connects to the `machine`, or to any by default. `failed` words the network's errors.
    pub async fn open(
        &self,
        at: &DatabaseConnection,
        machine: Machine,
        failed: impl Fn(io::Error) -> Problem,
    ) -> Result<(Box<dyn Stream>, Machine)> {
        if let Some(bastion) = &self.0 {
            return Ok((Box::new(bastion.open(&at.host, at.port).await?), machine));
        }
        let addresses = match machine.0 {
            Some(address) => vec![address],
            None => addresses(&at.host, at.port).await?,
        };
        let socket = Socket::connect(&addresses).await.map_err(&failed)?;
        let machine = Machine(Some(socket.peer().map_err(&failed)?));
        Ok((Box::new(socket), machine))
    }

    /// A connection test: the tunnel's step, if there is one, and then the `rest`.
    pub async fn test(&self, rest: impl Future<Output = Vec<Check>>) -> Vec<Check> {
        let Some(bastion) = &self.0 else { return rest.await };
        let mut checks = vec![bastion.test().await];
        if checks[0].problem.is_none() {
            checks.extend(rest.await);
        }
        checks
    }
}

/// Those that the outbound rules allow.
pub async fn addresses(host: &str, port: u16) -> Result<Vec<SocketAddr>> {
    outbound::resolve(host, port).await.map_err(|denial| denial.field("host"))?.map_err(|_| {
        Problem::unavailable(format!("The host name `{host}` is not known."))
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
