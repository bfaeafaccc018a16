//! A stream's replication slot, and starting to read from it.

use headrace_api::{Problem, ProblemKind, Result};
use tokio_postgres::{Row, error::SqlState};

use super::{RESYNC_STREAM, bookmark::Position, link::Link, moment::Lsn, side::Side};

pub struct Slot {
    /// Nothing before it can be read any more.
    confirmed: Option<Lsn>,
    is_lost: bool,
    pub retained_bytes: Option<u64>,
}

impl Side {
    pub async fn slot(&self) -> Result<Option<Slot>> {
        let sql = format!(
            "SELECT confirmed_flush_lsn::text, wal_status IS NOT DISTINCT FROM 'lost', \
               (pg_current_wal_lsn() - restart_lsn)::int8 {}",
            self.own_slot()
        );
        let slot = |row: &Row| Slot {
            confirmed: row.get::<_, Option<&str>>(0).and_then(Lsn::parse),
            is_lost: row.get(1),
            retained_bytes: row.get::<_, Option<i64>>(2).map(|bytes| bytes.max(0) as u64),
        };
        Ok(self.rows(&sql, &[]).await?.first().map(slot))
    }

    /// Makes the publication and the slot anew, and starts to read at the present.
    pub async fn start_afresh(&self) -> Result<(Link, Position)> {
        self.remove_all().await?;
        // The log is decoded with the catalog of its time, so the publication has to be older.
        self.create_publication().await?;
        let at = self.moment_of(&self.session).await?.at;
        let name = &self.name;
        let sql = format!(
            "SELECT lsn::text FROM pg_create_logical_replication_slot('{name}', 'pgoutput')"
        );
        let created = self.attempt(self.session.client.query_typed_one(&sql, &[])).await;
        let created = created.map_err(|problem| match problem.kind {
            ProblemKind::Interrupted => problem.fix(
                "A new slot waits for every open transaction that has written. End those, or wait.",
            ),
            _ => problem,
        });
        let row = created?.map_err(|error| self.failed(&error))?;
        let lsn = Lsn::parse(row.get(0)).ok_or_else(|| self.garbled())?;
        let (mut link, system, _) = self.link().await?;
        self.stream_from(&mut link, lsn).await?;
        Ok((link, Position { system, lsn, at }))
    }

    /// Starts to read at a position, unless something after it is gone.
    pub async fn resume(&self, from: &Position) -> Result<Link> {
        let gone = |cause: String| {
            let message = format!("The data source `{}` {cause}.", self.server.name);
            Err(Problem::unavailable(message).fix(RESYNC_STREAM).field("source"))
        };
        self.free_slot().await?;
        let (mut link, system, end) = self.link().await?;
        let (name, lsn) = (&self.name, from.lsn);
        if system != from.system {
            return gone("is another server than the one that the stream has read".into());
        }
        match self.slot().await? {
            None => return gone(format!("no longer has the stream's slot `{name}`")),
            Some(Slot { is_lost: true, .. }) => {
                return gone(format!(
                    "has given up the slot `{name}`, and removed log that the stream has not read"
                ));
            }
            // The server would start there without a word.
            Some(Slot { confirmed, .. }) if confirmed.is_none_or(|confirmed| confirmed > lsn) => {
                return gone(format!(
                    "has the slot `{name}` beyond the stream's position {lsn}: it was made anew, \
                     something else has read from it, or Headrace was restored from a backup"
                ));
            }
            Some(_) if end < lsn => {
                return gone(format!("was restored to before the stream's position {lsn}"));
            }
            Some(_) => {}
        }
        if !self.has_publication().await? {
            return gone(format!("no longer has the stream's publication `{name}`"));
        }
        self.stream_from(&mut link, lsn).await.map(|()| link)
    }

    pub async fn remove_all(&self) -> Result<()> {
        self.free_slot().await?;
        self.run(&format!("SELECT pg_drop_replication_slot(slot_name) {}", self.own_slot()))
            .await?;
        self.run(&format!("DROP PUBLICATION IF EXISTS {}", self.name)).await
    }

    /// A replication connection, the server's identifier and the end of its log.
    pub async fn link(&self) -> Result<(Link, u64, Lsn)> {
        let mut link = Link::open(&self.server, self.session.address).await?;
        let row = link.command(&self.server, "IDENTIFY_SYSTEM").await?;
        let read = || Some((link, row.first()?.parse().ok()?, Lsn::parse(row.get(2)?)?));
        read().ok_or_else(|| self.garbled())
    }

    async fn stream_from(&self, link: &mut Link, lsn: Lsn) -> Result<()> {
        let name = &self.name;
        let command = format!(
            "START_REPLICATION SLOT {name} LOGICAL {lsn} (proto_version '1', publication_names \
             '{name}')"
        );
        link.command(&self.server, &command).await.map(drop)
    }

    /// Ends the sender of an earlier connection, whose end the server may not have noticed.
    async fn free_slot(&self) -> Result<()> {
        let sql = format!("SELECT pg_terminate_backend(active_pid) {} AND active", self.own_slot());
        self.poll(|| async {
            match self.attempt(self.session.client.query_typed(&sql, &[])).await? {
                Ok(ended) => Ok(ended.is_empty()),
                Err(error) if error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
                    let cause = format!("Another role is reading from the slot `{}`.", self.name);
                    Err(Problem::interrupted(cause).fix("End its session.").field("source"))
                }
                Err(error) => Err(self.failed(&error)),
            }
        })
        .await
    }

    fn own_slot(&self) -> String {
        let name = &self.name;
        format!(
            "FROM pg_replication_slots WHERE slot_name = '{name}' AND database = current_database()"
        )
    }
}
