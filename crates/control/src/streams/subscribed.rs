//! A stream in one environment.

use chrono::TimeDelta;
use headrace_api::{
    Env, Problem, ProblemKind, Result, Timestamp, Uuid,
    job::{Bookmark, LogEntry, Subscription},
    shards::Positions,
    stream::{ChangeCounts, StreamDefinition},
};

use super::{StoredStream, deliveries, events, supervision};
use crate::{
    Control,
    access::Scope,
    sources,
    store::{Db, Json, Row, now},
};

const SUBSCRIPTIONS: &str =
    "SELECT s.*, streams.name FROM subscriptions s JOIN streams ON streams.id = stream_id";

#[derive(Debug, Clone)]
pub(crate) struct Subscribed {
    pub id: Uuid,
    pub stream: Uuid,
    /// The stream's.
    pub name: String,
    pub workspace: Uuid,
    pub env: Env,
    pub definition: StreamDefinition,
    /// None in development.
    pub version: Option<u32>,
    /// Rises with each change of the definition.
    pub revision: u64,
    /// Rises with each order to its job.
    pub orders: u64,
    pub paused: bool,
    /// Whether its present job has committed.
    pub connected: bool,
    pub problem: Option<Problem>,
    /// Without the schemas.
    pub bookmark: Option<Bookmark>,
    pub last_record: i64,
    pub watermark: Option<Timestamp>,
    pub ticket: u64,
    pub reached_ticket: u64,
    pub retained_bytes: Option<u64>,
    pub changes: ChangeCounts,
    pub committed_at: Option<Timestamp>,
    /// At that commit.
    committed_lag_ms: u64,
    pub sampled_at: Timestamp,
    pub unsampled_changes: u64,
    pub peak_lag_ms: u64,
}

pub(crate) fn counts(row: &Row) -> Result<ChangeCounts> {
    Ok(ChangeCounts {
        inserts: row.get("inserts")?,
        updates: row.get("updates")?,
        deletes: row.get("deletes")?,
    })
}

impl Subscribed {
    fn from_row(row: &Row) -> Result<Self> {
        let place = row.get::<Option<_>>("log_position")?.zip(row.get("log_label")?);
        Ok(Self {
            id: row.get("id")?,
            stream: row.get("stream_id")?,
            name: row.get("name")?,
            workspace: row.get("workspace_id")?,
            env: row.get("env")?,
            definition: row.json("definition")?,
            version: row.get("version")?,
            revision: row.get("revision")?,
            orders: row.get("orders")?,
            paused: row.get("paused")?,
            connected: row.get("connected")?,
            problem: row.optional_json("problem")?,
            bookmark: place.map(|(position, label)| Bookmark { position, label, schemas: None }),
            last_record: row.get("last_record")?,
            watermark: row.optional_micros("watermark")?,
            ticket: row.get("ticket")?,
            reached_ticket: row.get("reached_ticket")?,
            retained_bytes: row.get("retained_bytes")?,
            changes: counts(row)?,
            committed_at: row.get("committed_at")?,
            committed_lag_ms: row.get("lag_ms")?,
            sampled_at: row.get("sampled_at")?,
            unsampled_changes: row.get("unsampled_changes")?,
            peak_lag_ms: row.get("peak_lag_ms")?,
        })
    }

    pub(crate) async fn lookup(db: &mut Db, stream: Uuid, env: Env) -> Result<Option<Self>> {
        sql!("{SUBSCRIPTIONS} WHERE stream_id = $1 AND env = $2", stream, env)
            .first(db, Self::from_row)
            .await
    }

    pub(crate) async fn load(db: &mut Db, id: Uuid) -> Result<Option<Self>> {
        sql!("{SUBSCRIPTIONS} WHERE s.id = $1", id).first(db, Self::from_row).await
    }

    /// In every workspace.
    pub(crate) async fn all(db: &mut Db) -> Result<Vec<Self>> {
        sql!("{SUBSCRIPTIONS} ORDER BY s.id").all(db, Self::from_row).await
    }

    pub(crate) async fn in_workspace(db: &mut Db, scope: &Scope) -> Result<Vec<Self>> {
        sql!("{SUBSCRIPTIONS} WHERE s.workspace_id = $1 ORDER BY name, env", scope.id)
            .all(db, Self::from_row)
            .await
    }

    pub(crate) async fn find(db: &mut Db, scope: &Scope, env: Env, name: &str) -> Result<Self> {
        let stream = StoredStream::find(db, scope, name).await?;
        Self::lookup(db, stream.id, env).await?.ok_or_else(|| not_in(env, &stream.name))
    }

    /// The one whose running job this is. No other job can change it.
    pub(super) async fn of_job(db: &mut Db, job: Uuid) -> Result<Self> {
        let found = sql!("{SUBSCRIPTIONS} WHERE job_id = $1", job).first(db, Self::from_row);
        found.await?.ok_or_else(Problem::cancelled)
    }

    /// The problem that someone has to mend.
    pub(crate) fn stopped_by(&self) -> Option<&Problem> {
        self.problem.as_ref().filter(|problem| problem.kind != ProblemKind::Interrupted)
    }

    /// It grows by whole seconds between commits, so that a watched reply holds still.
    pub(crate) fn lag_ms(&self) -> Option<u64> {
        let idle = (now() - self.committed_at?).num_seconds().max(0).unsigned_abs();
        Some(self.committed_lag_ms + idle * 1000)
    }

    /// What the source's clock shows by now, going by the last commit.
    pub(super) fn source_time(&self) -> Option<Timestamp> {
        let lag = TimeDelta::milliseconds(self.committed_lag_ms as i64);
        Some(self.watermark? + lag + (now() - self.committed_at?))
    }

    /// Its hold on the source, with the credentials of this moment.
    pub(super) async fn open(&self, control: &Control, db: &mut Db) -> Result<Subscription> {
        let scope = Scope::load(db, self.workspace).await?;
        let source = sources::open(control, db, &scope, self.env, &self.definition.source).await?;
        let schemas =
            sql!("SELECT schemas FROM source_schemas WHERE subscription_id = $1", self.id)
                .value(db)
                .await?;
        let bookmark = self.bookmark.clone().map(|bookmark| Bookmark { schemas, ..bookmark });
        let mut names = self.definition.shard_sources();
        let mut former_sources = Vec::new();
        if let Some(held) = bookmark.as_ref().and_then(Positions::in_bookmark) {
            names.extend(names.is_empty().then_some(self.definition.source.as_str()));
            for name in held.of.keys().filter(|name| !self.definition.follows(name)) {
                // One that has been deleted since can't be asked any more.
                former_sources
                    .extend(sources::open(control, db, &scope, self.env, name).await.ok());
            }
        }
        let shard_sources =
            sources::shards::open_all(control, db, &scope, self.env, &names).await?;
        let settings = self.definition.settings.clone();
        Ok(Subscription { id: self.id, source, shard_sources, former_sources, settings, bookmark })
    }

    /// Has the job fetch its orders again.
    pub(super) async fn raise_orders(&mut self, db: &mut Db) -> Result<()> {
        self.orders += 1;
        sql!("UPDATE subscriptions SET orders = $2 WHERE id = $1", self.id, self.orders)
            .run(db)
            .await
            .map(drop)
    }

    pub(crate) fn check_source(&self, definition: &StreamDefinition) -> Result<()> {
        let Self { name, env, definition: StreamDefinition { source, .. }, .. } = self;
        if definition.source.eq_ignore_ascii_case(source) {
            return Ok(());
        }
        let message =
            format!("`{name}` reads `{source}` in {}, and can't change its source.", env.label());
        Err(Problem::conflict(message).fix("Create another stream.").field("source"))
    }
}

pub(super) fn not_in(env: Env, stream: &str) -> Problem {
    let message = format!("The stream `{stream}` is not in {}.", env.label());
    Problem::new(ProblemKind::NotFound, message).fix(match env {
        Env::Dev => "Start it there, or look in production, as with `--env prod`.",
        Env::Prod => "Deploy it first.",
    })
}

/// Starts a stream in an environment, or gives it another definition there while its job goes on.
pub(crate) async fn apply(
    db: &mut Db,
    scope: &Scope,
    stream: Uuid,
    env: Env,
    definition: &StreamDefinition,
    version: Option<u32>,
) -> Result<()> {
    let group = headrace_api::group::chosen(definition.group.as_deref());
    crate::groups::require_usable(db, scope.id, &group).await?;
    let Some(running) = Subscribed::lookup(db, stream, env).await? else {
        let id = Uuid::now_v7();
        sql!(
            "INSERT INTO subscriptions
               (id, stream_id, workspace_id, env, definition, version, created_at, sampled_at,
                group_name)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $7, $8)",
            id,
            stream,
            scope.id,
            env,
            Json(definition),
            version,
            now(),
            group,
        )
        .run(db)
        .await?;
        deliveries::redefine(db, id, &[], &definition.deliveries).await?;
        events::add(db, id, &[LogEntry::info("Created.")]).await?;
        return supervision::start(db, id).await;
    };
    running.check_source(definition)?;
    if (&running.definition, running.version) == (definition, version) {
        return Ok(());
    }
    sql!(
        "UPDATE subscriptions
         SET definition = $2, version = $3, revision = revision + 1, orders = orders + 1,
           group_name = $4
         WHERE id = $1",
        running.id,
        Json(definition),
        version,
        group,
    )
    .run(db)
    .await?;
    sql!(
        "UPDATE captures SET trim_at = $2 WHERE subscription_id = $1 AND since IS NOT NULL",
        running.id,
        definition.history_days.map(|_| now()),
    )
    .run(db)
    .await?;
    let before = &running.definition.deliveries;
    deliveries::redefine(db, running.id, before, &definition.deliveries).await?;
    events::add(db, running.id, &[LogEntry::info("The definition has changed.")]).await?;
    match running.problem {
        // A job is given its data sources and its place as it starts.
        None if running.definition.shard_sources() == definition.shard_sources()
            && running.definition.group == definition.group =>
        {
            Ok(())
        }
        _ => supervision::restart(db, running.id).await,
    }
}
