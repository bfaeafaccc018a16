//! Writing an alert, and a delivery for each channel that wants it.

use chrono::{FixedOffset, TimeDelta};
use headrace_api::{
    Problem, Result, Timestamp, Uuid,
    alert::Trigger,
    run::{RunKind, State},
};

use super::{
    About, Event, Facts,
    channels::Options,
    pace::{LONGEST_QUIET, Slot},
};
use crate::store::{Db, Json, Row, now};

/// For an instance that has failed for good or been skipped, in the transaction that says so.
pub(crate) async fn note_failure(db: &mut Db, instance: Uuid, cause: &Problem) -> Result<()> {
    let Some(instance) = Troubled::load(db, instance, &cause.to_string()).await? else {
        return Ok(());
    };
    let event = if instance.state == State::Skipped { Event::Skipped } else { Event::Failed };
    instance.raise(db, event).await
}

/// For a stream's trouble as it begins. Alerts of one `subject` repeat one another.
pub(crate) async fn note_stream(
    db: &mut Db,
    workspace: Uuid,
    subject: String,
    event: Event,
    about: About,
    cause: &str,
) -> Result<()> {
    let (facts, occasion) = (&Facts::new(about, cause), (Uuid::now_v7(), 0));
    NewAlert { workspace, occasion, event, subject, workflow: None, facts }.write(db).await
}

/// For rows that fail a weak rule, in the transaction that publishes them.
pub(crate) async fn note_quality(
    db: &mut Db,
    workspace: Uuid,
    table: &str,
    writer: Option<Uuid>,
    cause: &str,
) -> Result<()> {
    let writer = Troubled::load(db, writer.unwrap_or_default(), cause).await?;
    let alert = NewAlert {
        workspace,
        occasion: (Uuid::now_v7(), 0),
        event: Event::WeakRuleFailed,
        subject: format!("{workspace}/{table}/quality"),
        workflow: writer.as_ref().map(|it| (it.workflow.0, it.workflow.1.as_str())),
        facts: &Facts::new(About::Quality { checked_table: table.into() }, cause),
    };
    alert.write(db).await
}

/// A production instance of a workflow, and what is wrong with it.
pub(super) struct Troubled {
    id: Uuid,
    pub workspace: Uuid,
    workflow: (Uuid, String),
    pub state: State,
    attempts: u64,
    /// The same for the instances whose alerts repeat one another.
    line: String,
    facts: Facts,
}

impl Troubled {
    pub(super) async fn load(db: &mut Db, id: Uuid, cause: &str) -> Result<Option<Self>> {
        sql!(
            "SELECT instances.*, node_specs.owner, workflows.name AS workflow FROM instances
             JOIN node_specs ON node_specs.id = spec_id
             JOIN workflows ON workflows.id = instances.workflow_id
             WHERE instances.id = $1 AND env = 'prod'",
            id
        )
        .first(db, |row| Self::from_row(row, cause))
        .await
    }

    fn from_row(row: &Row, cause: &str) -> Result<Self> {
        let offset = i32::try_from(row.get::<i64>("utc_offset")?)
            .ok()
            .and_then(FixedOffset::east_opt)
            .ok_or_else(|| Problem::internal("a stored offset is damaged"))?;
        let workflow: (Uuid, String) = (row.get("workflow_id")?, row.get("workflow")?);
        let (node, run_kind): (String, RunKind) = (row.get("node_name")?, row.get("run_kind")?);
        // A backfill's failures must not quieten tonight's.
        let line = format!("{}/{node}/{run_kind}", workflow.0);
        let about = About::Instance {
            workflow: workflow.1.clone(),
            node,
            run_kind,
            bizdate: row.get("bizdate")?,
            scheduled_at: row.get::<Timestamp>("scheduled_at")?.with_timezone(&offset),
            owner: row.get("owner")?,
        };
        Ok(Self {
            id: row.get("id")?,
            workspace: row.get("workspace_id")?,
            workflow,
            state: row.get("state")?,
            attempts: row.get("attempts")?,
            line,
            facts: Facts::new(about, cause),
        })
    }

    /// Does nothing if this has been said of the attempt, or for a deadline of the instance.
    pub(super) async fn raise(&self, db: &mut Db, event: Event) -> Result<()> {
        let attempt = if event.trigger() == Trigger::Deadline { 0 } else { self.attempts };
        let alert = NewAlert {
            workspace: self.workspace,
            occasion: (self.id, attempt),
            event,
            subject: format!("{}/{event:?}", self.line),
            workflow: Some((self.workflow.0, &self.workflow.1)),
            facts: &self.facts,
        };
        alert.write(db).await
    }
}

struct NewAlert<'a> {
    workspace: Uuid,
    /// An instance and its attempt, or an episode of a stream. Each has one alert of an event.
    occasion: (Uuid, u64),
    event: Event,
    subject: String,
    workflow: Option<(Uuid, &'a str)>,
    facts: &'a Facts,
}

impl NewAlert<'_> {
    async fn write(self, db: &mut Db) -> Result<()> {
        let Self { workspace, occasion: (instance, attempt), event, subject, workflow, facts } =
            self;
        let (id, now) = (Uuid::now_v7(), now());
        let last = sql!(
            "SELECT due_at, quiet_minutes FROM alerts WHERE subject = $1 AND due_at <= $2
             ORDER BY due_at DESC LIMIT 1",
            subject,
            now + LONGEST_QUIET
        )
        .first(db, |row| {
            let quiet = TimeDelta::minutes(row.get("quiet_minutes")?);
            Ok(Slot { due_at: row.get("due_at")?, quiet })
        })
        .await?;
        let slot = Slot::after(last, now);
        let insert = sql!(
            "INSERT INTO alerts (id, workspace_id, instance_id, attempt, event, subject, raised_at,
               due_at, quiet_minutes, facts)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT DO NOTHING",
            id,
            workspace,
            instance,
            attempt,
            Json(event),
            subject,
            now,
            slot.due_at,
            slot.quiet.num_minutes(),
            Json(facts),
        );
        if insert.run(db).await? == 0 {
            return Ok(());
        }
        let channels = sql!(
            "SELECT id, options FROM alert_channels WHERE workspace_id = $1 AND enabled = 1",
            workspace
        )
        .all(db, |row| Ok((row.get::<Uuid>("id")?, row.json::<Options>("options")?)))
        .await?;
        for (channel, options) in channels {
            if options.wants(event.trigger(), workflow) {
                sql!(
                    "INSERT INTO alert_deliveries (alert_id, channel_id, state, due_at)
                     VALUES ($1, $2, 'pending', $3)",
                    id,
                    channel,
                    slot.due_at
                )
                .run(db)
                .await?;
            }
        }
        Ok(())
    }
}
