//! Opening sessions on the server, and ending what they run.

use std::{net::IpAddr, time::Duration};

use headrace_api::{
    Problem, Result, Secret,
    source::{DatabaseConnection, TlsMode},
};
use mysql_async::{Conn, DriverError, Error, OptsBuilder, SslOpts, prelude::Queryable};
use tokio::{net::lookup_host, time::timeout};

use super::errors;
use crate::{
    Control,
    control::{CONNECT_TIMEOUT, KEEPALIVE},
    source::of_source,
};

/// Marks our queries in the server's process list.
pub const TAG: &str = "/* headrace */";

/// Makes values and SQL mean the same whatever the server's defaults are. `sql_select_limit` would
/// drop rows in silence, and `net_write_timeout` has to outlast a slow disk on our side.
const SETTINGS: [&str; 2] = [
    "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '', sql_auto_is_null = 0, autocommit = 1, \
     sql_select_limit = 18446744073709551615, net_write_timeout = 600",
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
];
/// The protocol's own limit on a row.
const MAX_PACKET: usize = 1 << 30;
const KILL_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Server {
    /// The data source's name.
    pub name: String,
    pub at: DatabaseConnection,
    pub password: Secret,
    pub control: Control,
}

impl Server {
    /// A new read-only session. A problem's field is one of the connection's.
    pub async fn connect(&self) -> Result<Conn> {
        let DatabaseConnection { host, port, .. } = &self.at;
        let attempt = async {
            let found = lookup_host((host.as_str(), *port)).await;
            let found = found.map_err(|_| errors::unknown_host(host))?;
            let addresses = found.map(|address| address.ip()).collect();
            self.sign_in(addresses).await.map_err(|error| errors::connecting(&error, &self.at))
        };
        timeout(CONNECT_TIMEOUT, attempt).await.map_err(|_| errors::no_answer(&self.at))?
    }

    /// A new session for a job, which a stop doesn't wait for.
    pub async fn session(&self) -> Result<Conn> {
        let session = self.control.stop.run_until_cancelled(self.connect()).await;
        session.ok_or_else(Problem::cancelled)?.map_err(|problem| of_source(&self.name, problem))
    }

    /// Waits for work on a session, and ends it at the server if the wait is given up.
    pub async fn step<T>(&self, session: u32, work: impl Future<Output = Result<T>>) -> Result<T> {
        match self.control.wait(&self.name, work).await {
            Ok(outcome) => outcome,
            Err(given_up) => {
                self.kill(session).await;
                Err(given_up)
            }
        }
    }

    /// Ends a session's query. Closing the socket is not enough while the query sends nothing.
    pub async fn kill(&self, session: u32) {
        let attempt = async {
            let mut killer = self.connect().await.ok()?;
            // After a restart or a failover, the id may be a stranger's.
            let ours = "SELECT id FROM information_schema.PROCESSLIST \
                        WHERE id = ? AND LOCATE(?, info) > 0";
            let id: u64 = killer.exec_first(ours, (session, TAG)).await.ok()??;
            killer.query_drop(format!("KILL {id}")).await.ok()
        };
        // The job has already failed, for a reason that matters more than this one would.
        let _ = timeout(KILL_TIMEOUT, attempt).await;
    }

    async fn sign_in(&self, addresses: Vec<IpAddr>) -> mysql_async::Result<Conn> {
        // No handler for local files is set, so the driver refuses a server that asks for one.
        let options = OptsBuilder::default()
            .ip_or_hostname(&self.at.host)
            .resolved_ips(Some(addresses))
            .tcp_port(self.at.port)
            .user(Some(&self.at.user))
            .pass(Some(self.password.expose()))
            .db_name(Some(&self.at.database))
            // Or else the server could name any socket on this machine for us to connect to.
            .prefer_socket(false)
            .tcp_keepalive(Some(KEEPALIVE))
            .max_allowed_packet(Some(MAX_PACKET))
            .init(SETTINGS.into());
        match Conn::new(options.clone().ssl_opts(self.tls())).await {
            Err(Error::Driver(DriverError::NoClientSslFlagFromServer))
                if self.at.tls == TlsMode::Preferred =>
            {
                Conn::new(options).await
            }
            outcome => outcome,
        }
    }

    fn tls(&self) -> Option<SslOpts> {
        let DatabaseConnection { tls, ca_certificate, .. } = &self.at;
        let options =
            SslOpts::default().with_danger_skip_domain_validation(*tls == TlsMode::VerifyCa);
        match tls {
            TlsMode::Disabled => None,
            TlsMode::Preferred | TlsMode::Required => {
                Some(options.with_danger_accept_invalid_certs(true))
            }
            _ if ca_certificate.trim().is_empty() => Some(options),
            _ => Some(
                options
                    .with_root_certs(vec![ca_certificate.clone().into_bytes().into()])
                    .with_disable_built_in_roots(true),
            ),
        }
    }
}
