//! Opening sessions on the server, and ending what they run.

use std::{pin::pin, time::Duration};

use bytes::BytesMut;
use headrace_api::{Problem, Result, source::TlsMode};
use postgres_protocol::{escape::escape_literal, message::frontend};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, BufReader},
    time::timeout,
};
use tokio_postgres::{CancelToken, Client, Config, NoTls, config::SslMode};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    errors,
    tap::{RUN_BYTES, Runs, Tap},
};
use crate::{
    database::{
        self,
        reach::{self, Machine},
        socket::Stream,
    },
    source::of_source,
    tls,
};

/// Fixes how the server spells and parses the values that travel as text. It comes after the
/// user's statements, and keeps the time zone and the order of day and month in the user's SQL.
pub const SPELLING: [(&str, &str); 7] = [
    ("client_encoding", "UTF8"),
    ("datestyle", "ISO"),
    ("intervalstyle", "postgres"),
    ("extra_float_digits", "3"),
    ("bytea_output", "hex"),
    ("array_nulls", "on"),
    ("xmloption", "content"),
];
const CANCEL_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a dropped session has to say goodbye, which keeps the server's log quiet.
const FAREWELL: Duration = Duration::from_millis(100);

pub type Server = database::server::Server<Session>;

/// All of a job's work on a session is one transaction, so a pooler keeps it on one connection.
/// Dropping the session rolls it back.
pub struct Session {
    pub client: Client,
    /// The rows of its `COPY … TO STDOUT`.
    pub runs: Runs,
    pub version: String,
    pub is_encrypted: bool,
    pub address: Machine,
    _closer: DropGuard,
}

/// What it takes to end a session's query.
#[derive(Clone)]
pub struct Canceller(CancelToken, Machine);

impl Session {
    pub fn canceller(&self) -> Canceller {
        Canceller(self.client.cancel_token(), self.address)
    }

    pub fn major_version(&self) -> u32 {
        let digits = self.version.split(|c: char| !c.is_ascii_digit()).next();
        digits.and_then(|digits| digits.parse().ok()).unwrap_or(0)
    }

    /// Starts a transaction with our `opening` statements, then runs the user's.
    pub async fn begin(&self, opening: &str, session_sql: &[String], object: &str) -> Result<()> {
        let failed = |error| errors::on_table(&error, object);
        // Parameters are escaped for standard strings, and could become code in any other.
        let opening = format!(
            "{opening}; SET LOCAL idle_in_transaction_session_timeout = 0; \
             SET LOCAL standard_conforming_strings = on"
        );
        self.client.batch_execute(&opening).await.map_err(failed)?;
        self.run_users(session_sql, "session_sql").await
    }

    /// Runs a user's statements by way of `EXECUTE`, which refuses to end the transaction.
    pub async fn run_users(&self, statements: &[String], field: &str) -> Result<()> {
        for (index, sql) in statements.iter().enumerate().filter(|(_, sql)| !sql.trim().is_empty())
        {
            let block = escape_literal(&format!("BEGIN EXECUTE {}; END", escape_literal(sql)));
            let outcome = self.client.batch_execute(&format!("DO {block}")).await;
            outcome.map_err(|error| errors::in_statement(&error, index, field))?;
        }
        let spelling = SPELLING.map(|(name, value)| format!("SET LOCAL {name} = '{value}';"));
        self.client
            .batch_execute(&spelling.concat())
            .await
            .map_err(|error| errors::on_table(&error, field))
    }
}

impl Server {
    /// A problem's field is one of the connection's.
    pub async fn connect(&self) -> Result<Session> {
        reach::in_time(errors::PRODUCT, &self.at, self.sign_in(Machine::default())).await
    }

    /// Another session on the same machine, even if the host name stands for several.
    pub async fn connect_beside(&self, first: &Session) -> Result<Session> {
        reach::in_time(errors::PRODUCT, &self.at, self.sign_in(first.address)).await
    }

    /// A new session for a job, which a stop doesn't wait for.
    pub async fn session(&self) -> Result<Session> {
        let session = self.control.stop.run_until_cancelled(self.connect()).await;
        session.ok_or_else(Problem::cancelled)?.map_err(|problem| of_source(&self.name, problem))
    }

    /// One that has read before, or else a new one.
    pub async fn reading_session(&self) -> Result<Session> {
        match self.idle.take() {
            Some(session) => Ok(session),
            None => self.session().await,
        }
    }

    /// Ends a session's transaction, and keeps it for the next scan.
    pub async fn release(&self, session: Session) {
        let ended = self.control.wait(&self.name, session.client.batch_execute("ROLLBACK")).await;
        if matches!(ended, Ok(Ok(()))) {
            self.idle.keep(session);
        }
    }

    /// Waits for work on a session, and ends it at the server if the wait is given up.
    pub async fn step<T>(&self, on: Canceller, work: impl Future<Output = Result<T>>) -> Result<T> {
        match self.control.wait(&self.name, work).await {
            Ok(outcome) => outcome,
            Err(given_up) => {
                self.cancel(on).await;
                Err(given_up)
            }
        }
    }

    /// Ends a session's query. Closing the socket is not enough while the query sends nothing.
    pub async fn cancel(&self, Canceller(token, address): Canceller) {
        let attempt = async {
            let (mut stream, ..) = self.open(address).await.ok()?;
            token.cancel_query_raw(&mut stream, NoTls).await.ok()?;
            // The server hangs up once it has passed the request on.
            stream.read_u8().await.ok()
        };
        // The job has already failed, for a reason that matters more than this one would.
        let _ = timeout(CANCEL_TIMEOUT, attempt).await;
    }

    /// The stream, where it leads, and whether it is encrypted.
    pub async fn open(&self, machine: Machine) -> Result<(Box<dyn Stream>, Machine, bool)> {
        let failed = |error| errors::unreachable(&error, &self.at);
        let (mut socket, address) = self.route.open(&self.at, machine, failed).await?;
        if self.at.tls == TlsMode::Disabled {
            return Ok((socket, address, false));
        }
        let mut request = BytesMut::new();
        frontend::ssl_request(&mut request);
        socket.write_all(&request).await.map_err(failed)?;
        match socket.read_u8().await.map_err(failed)? {
            b'S' => {
                let socket = BufReader::with_capacity(RUN_BYTES, socket);
                Ok((Box::new(tls::handshake(socket, &self.at).await?), address, true))
            }
            b'N' if self.at.tls == TlsMode::Preferred => Ok((socket, address, false)),
            b'N' => Err(tls::not_offered()),
            _ => Err(errors::not_postgres(&self.at)),
        }
    }

    async fn sign_in(&self, machine: Machine) -> Result<Session> {
        let (stream, address, is_encrypted) = self.open(machine).await?;
        let (tap, runs) = Tap::new(stream);
        // With a user and a password set, the driver looks nowhere else for them.
        let mut config = Config::new();
        config.user(&self.at.user).password(self.password.expose()).dbname(&self.at.database);
        config.application_name("headrace").ssl_mode(SslMode::Disable);
        let signed_in = config.connect_raw(tap, NoTls).await;
        let (client, connection) = signed_in.map_err(|error| errors::refused(&error, &self.at))?;
        let version = connection.parameter("server_version").unwrap_or_default();
        let version = version.split(' ').next().unwrap_or_default().to_owned();
        let closer = CancellationToken::new();
        let closed = closer.clone();
        // The client hears of the connection's failure when it next asks for something.
        tokio::spawn(async move {
            let mut connection = pin!(connection);
            if closed.run_until_cancelled(&mut connection).await.is_none() {
                let _ = timeout(FAREWELL, connection).await;
            }
        });
        Ok(Session { client, runs, version, is_encrypted, address, _closer: closer.drop_guard() })
    }
}
