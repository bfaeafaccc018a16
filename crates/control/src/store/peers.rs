//! What PostgreSQL does for servers that share it: it tells who is connected, passes on the news
//! of commits, and ends the sessions of a server that has frozen.

use std::time::Duration;

use headrace_api::{Problem, Result, Uuid};
use sqlx::{Connection, postgres::PgListener};
use tokio::time::{sleep, timeout};

use super::{Db, Store, failure::problem, outage};

/// Each write transaction notifies it, with the name of its session.
const CHANNEL: &str = "headrace_commits";
/// With a process's id, it makes the name of that process's sessions.
const SESSION: &str = "headrace ";
const START_LOCK: i64 = 1_751_474_533;
/// A connection that has been quiet for this long is asked whether it still works.
const QUIET: Duration = Duration::from_secs(1);
const TIME_TO_CONNECT: Duration = Duration::from_secs(5);
const BEFORE_RECONNECTING: Duration = Duration::from_millis(500);

tokio::task_local! {
    /// Set for the work that only the leader does.
    static AS_LEADER: ();
}

/// Runs work whose write transactions fail to begin once this server no longer leads.
pub(crate) async fn fenced<T>(work: impl Future<Output = T>) -> T {
    AS_LEADER.scope((), work).await
}

pub(super) fn session_name(process: Uuid) -> String {
    format!("{SESSION}{process}")
}

/// Other servers wait with their start until this is dropped.
pub struct TurnToStart {
    _session: Option<Db>,
}

impl Store {
    /// The lead passes only under the write lock, so a transaction that gets by keeps it to its end.
    pub(super) async fn check_fence(&self, db: &mut Db) -> Result<()> {
        if AS_LEADER.try_with(|()| ()).is_err() {
            return Ok(());
        }
        let leader = sql!("SELECT id FROM servers ORDER BY place LIMIT 1").value(db).await?;
        if leader == Some(self.server) {
            return Ok(());
        }
        Err(Problem::interrupted("Another server has taken the lead."))
    }

    /// A connection outside the pool and outside any transaction, which no request can hold up.
    pub(crate) async fn connect_aside(&self) -> Result<Db> {
        let mut db = Db::connect_with(&self.pool.connect_options()).await.map_err(problem)?;
        self.dialect.set_up(&mut db, self.server).await.map_err(problem)?;
        Ok(db)
    }

    /// So that of two servers that start together, only one makes the first admin and the sample.
    pub async fn turn_to_start(&self) -> Result<TurnToStart> {
        if !self.is_postgres() {
            return Ok(TurnToStart { _session: None });
        }
        let mut db = self.connect_aside().await?;
        sql!("SELECT 1 FROM pg_advisory_lock({START_LOCK})").run(&mut db).await?;
        Ok(TurnToStart { _session: Some(db) })
    }

    /// The other servers that have a session. A frozen one has, and a killed one has not.
    pub(crate) async fn connected_servers(&self, db: &mut Db) -> Result<Vec<Connected>> {
        if !self.is_postgres() {
            return Ok(Vec::new());
        }
        let connected = sql!(
            "SELECT * FROM servers WHERE id <> $1 AND '{SESSION}' || id IN
               (SELECT application_name FROM pg_stat_activity) ORDER BY place",
            self.server
        );
        let read = |row: &super::Row| {
            Ok(Connected {
                id: row.get("id")?,
                host: row.get("host")?,
                address: row.get("address")?,
                version: row.get("version")?,
            })
        };
        connected.all(db, read).await
    }

    /// Ends a server's sessions, which undoes its transactions and frees the write lock.
    pub(crate) async fn cut_off(db: &mut Db, server: Uuid) -> Result<()> {
        sql!(
            "SELECT COUNT(pg_terminate_backend(pid)) FROM pg_stat_activity
             WHERE application_name = $1 AND usename = session_user",
            session_name(server)
        )
        .run(db)
        .await
        .map(drop)
    }

    /// Has [`commits`](Self::commits) signal those of other processes too. Never returns.
    ///
    /// If the database gives no answer within `patience`, all that waits for one fails.
    pub(crate) async fn follow_commits(&self, patience: Duration) {
        loop {
            let heard = match within(TIME_TO_CONNECT, self.subscribe()).await {
                Ok(mut listener) => {
                    let heard = self.listen(&mut listener, patience).await;
                    outage::note_loss();
                    heard
                }
                Err(cause) => Err(cause),
            };
            if let Err(cause) = heard {
                tracing::debug!("Other servers' commits can't be heard: {cause}");
            }
            // Until it works again, waiters look for themselves at this pace.
            self.commits.send_replace(());
            sleep(BEFORE_RECONNECTING).await;
        }
    }

    async fn subscribe(&self) -> sqlx::Result<PgListener> {
        let options = self.pool.connect_options();
        let mut listener = PgListener::connect(options.database_url.as_str()).await?;
        listener.eager_reconnect(false);
        // Under this name it is ended with the others, and then holds back no notifications.
        let name = sqlx::query("SELECT set_config('application_name', $1, false)");
        name.bind(session_name(self.server)).execute(&mut listener).await?;
        listener.listen(CHANNEL).await.map(|()| listener)
    }

    /// Returns when the connection is lost.
    async fn listen(&self, listener: &mut PgListener, patience: Duration) -> sqlx::Result<()> {
        let own = session_name(self.server);
        self.commits.send_replace(());
        loop {
            // Waiting for a message may be cancelled: what has arrived of it stays buffered.
            match timeout(QUIET, listener.try_recv()).await {
                Ok(heard) => match heard? {
                    Some(news) if news.payload() == own => {}
                    Some(_) => self.commits.send_replace(()),
                    None => return Ok(()),
                },
                Err(_) => {
                    within(patience, sqlx::query("SELECT 1").execute(&mut *listener)).await?;
                }
            }
        }
    }
}

pub(crate) struct Connected {
    pub id: Uuid,
    pub host: String,
    pub address: String,
    pub version: String,
}

async fn within<T>(
    limit: Duration,
    call: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    timeout(limit, call).await.unwrap_or(Err(sqlx::Error::PoolTimedOut))
}
