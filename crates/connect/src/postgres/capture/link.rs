//! A replication connection, which tokio-postgres can't make.

use bytes::{Buf, Bytes, BytesMut};
use headrace_api::{Problem, Result};
use postgres_protocol::{
    authentication::{
        md5_hash,
        sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256},
    },
    message::frontend,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_postgres::error::SqlState;

use super::{IN_UTC, RESYNC_STREAM};
use crate::{
    database::{reach, socket::Stream},
    postgres::{
        errors,
        server::{SPELLING, Server},
        tap::{HEADER, header},
    },
    source::of_source,
};

const MAX_REPLY_BYTES: usize = 1 << 20;

pub struct Link {
    pub stream: Box<dyn Stream>,
    /// What has arrived and is not yet taken.
    pub unread: BytesMut,
}

/// An `ErrorResponse`.
pub struct Complaint {
    pub code: SqlState,
    words: String,
}

impl Complaint {
    pub fn parse(body: &[u8]) -> Self {
        let field = |tag: u8| {
            let found = body.split(|&byte| byte == 0).find_map(|it| it.strip_prefix(&[tag]));
            String::from_utf8_lossy(found.unwrap_or_default())
        };
        let words = format!("{}\n{}", field(b'M'), field(b'D')).trim_end().into();
        Self { code: SqlState::from_code(&field(b'C')), words }
    }

    /// As the reason why the data source of this name sends no more of its log.
    pub fn problem(self, source: &str) -> Problem {
        let state = errors::sqlstate(&self.code);
        let ended = |cause: &str| {
            format!(
                "The data source `{source}` stopped sending its log: {cause} (SQLSTATE {state})."
            )
        };
        let is_passing = errors::is_passing(&self.code)
            || [SqlState::OBJECT_IN_USE, SqlState::QUERY_CANCELED].contains(&self.code);
        let problem = match self.code {
            _ if is_passing => Problem::interrupted(ended("the server ended the session"))
                .fix("Check the server, then try again."),
            SqlState::UNDEFINED_OBJECT => {
                Problem::unavailable(ended("the stream's slot or publication is gone"))
                    .fix(RESYNC_STREAM)
            }
            SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE | SqlState::UNDEFINED_FILE => {
                Problem::unavailable(ended("it no longer has the log that the stream needs"))
                    .fix(RESYNC_STREAM)
            }
            SqlState::CHARACTER_NOT_IN_REPERTOIRE | SqlState::UNTRANSLATABLE_CHARACTER => {
                Problem::unavailable(ended("a change has text that is not valid in Unicode"))
                    .fix("Repair the text, then resync the stream.")
            }
            _ => Problem::unavailable(ended("the server reported an error"))
                .fix("Look for the cause in the server's log, then resume the stream."),
        };
        problem.field("source").row_data(self.words)
    }
}

impl Link {
    pub async fn open(server: &Server, address: reach::Machine) -> Result<Self> {
        let attempt = async {
            let (stream, ..) = server.open(address).await?;
            let mut link = Self { stream, unread: BytesMut::new() };
            link.sign_in(server).await.map(|()| link)
        };
        let attempt = reach::in_time(errors::PRODUCT, &server.at, attempt);
        let link = server.control.stop.run_until_cancelled(attempt).await;
        link.ok_or_else(Problem::cancelled)?.map_err(|problem| of_source(&server.name, problem))
    }

    /// Runs a replication command up to its end or the start of its stream, and gives its row.
    pub async fn command(&mut self, server: &Server, command: &str) -> Result<Vec<String>> {
        let exchange = async {
            self.send(server, |out| frontend::query(command, out)).await?;
            let mut row = Vec::new();
            loop {
                match self.receive(server).await? {
                    (b'D', body) => {
                        row = texts(body).ok_or_else(|| errors::garbled(&server.name))?;
                    }
                    (b'E', body) => return Err(Complaint::parse(&body).problem(&server.name)),
                    (b'Z' | b'W', _) => return Ok(row),
                    _ => {}
                }
            }
        };
        server.control.wait(&server.name, exchange).await?
    }

    async fn sign_in(&mut self, server: &Server) -> Result<()> {
        let (at, password) = (&server.at, server.password.expose().as_bytes());
        // The server then has a sign of life sent in time, even while it skips a long transaction.
        let timeout = server.control.patience.as_millis().clamp(5_000, 60_000).to_string();
        let settings = [
            ("user", at.user.as_str()),
            ("database", &at.database),
            ("replication", "database"),
            ("application_name", "headrace"),
            ("wal_sender_timeout", &timeout),
        ];
        let settings: Vec<_> = settings.into_iter().chain(SPELLING).chain([IN_UTC]).collect();
        self.send(server, |out| frontend::startup_message(settings, out)).await?;
        let foreign = || errors::not_postgres(at);
        let mut scram: Option<ScramSha256> = None;
        loop {
            let mut body = match self.receive(server).await? {
                (b'R', body) => body,
                (b'E', body) => return Err(refusal(&Complaint::parse(&body).code, server)),
                (b'Z', _) if scram.is_none() => return Ok(()),
                (b'Z', _) => return Err(foreign()),
                _ => continue,
            };
            match (body.try_get_u32().map_err(|_| foreign())?, &mut scram) {
                (0, None) => {}
                (3, None) => {
                    self.send(server, |out| frontend::password_message(password, out)).await?;
                }
                (5, None) => {
                    let salt = *body.first_chunk().ok_or_else(foreign)?;
                    let hash = md5_hash(at.user.as_bytes(), password, salt);
                    self.send(server, |out| frontend::password_message(hash.as_bytes(), out))
                        .await?;
                }
                (10, None) => {
                    let first = ScramSha256::new(password, ChannelBinding::unsupported());
                    let first = scram.insert(first).message();
                    self.send(server, |out| {
                        frontend::sasl_initial_response(SCRAM_SHA_256, first, out)
                    })
                    .await?;
                }
                (11, Some(scram)) => {
                    scram.update(&body).map_err(|_| foreign())?;
                    self.send(server, |out| frontend::sasl_response(scram.message(), out)).await?;
                }
                (12, Some(exchange)) => {
                    exchange.finish(&body).map_err(|_| foreign())?;
                    scram = None;
                }
                (_, None) => return Err(errors::no_password_method(at)),
                (_, Some(_)) => return Err(foreign()),
            }
        }
    }

    async fn send(
        &mut self,
        server: &Server,
        write: impl FnOnce(&mut BytesMut) -> std::io::Result<()>,
    ) -> Result<()> {
        let (mut out, failed) = (BytesMut::new(), |error| errors::unreachable(&error, &server.at));
        write(&mut out).map_err(failed)?;
        self.stream.write_all(&out).await.map_err(failed)?;
        self.stream.flush().await.map_err(failed)
    }

    async fn receive(&mut self, server: &Server) -> Result<(u8, Bytes)> {
        loop {
            match header(&self.unread) {
                Some((_, MAX_REPLY_BYTES..)) => return Err(errors::not_postgres(&server.at)),
                Some((tag, size)) if size <= self.unread.len() => {
                    return Ok((tag, self.unread.split_to(size).freeze().slice(HEADER..)));
                }
                _ => {}
            }
            match self.stream.read_buf(&mut self.unread).await {
                Ok(0) => return Err(errors::hung_up(&server.at)),
                Ok(_) => {}
                Err(error) => return Err(errors::unreachable(&error, &server.at)),
            }
        }
    }
}

fn refusal(code: &SqlState, server: &Server) -> Problem {
    let user = &server.at.user;
    match *code {
        SqlState::INSUFFICIENT_PRIVILEGE => {
            Problem::unavailable(format!("`{user}` may not open a replication connection."))
                .fix("Give the role REPLICATION.")
        }
        SqlState::TOO_MANY_CONNECTIONS => Problem::interrupted("All its WAL senders are in use.")
            .fix("Raise max_wal_senders, or end another replication connection."),
        _ => errors::refused_with(code, &server.at),
    }
}

/// A `DataRow`'s fields, with NULL as empty text.
fn texts(mut row: Bytes) -> Option<Vec<String>> {
    let fields = row.try_get_u16().ok()?;
    let mut text = |_| {
        let length = row.try_get_i32().ok()?.max(0) as usize;
        let text = String::from_utf8_lossy(row.get(..length)?).into();
        row.advance(length);
        Some(text)
    };
    (0..fields).map(&mut text).collect()
}
