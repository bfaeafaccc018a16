//! Which moments of a captured table can be read, and waiting for those that soon can.

use std::time::Duration;

use chrono::TimeDelta;
use chrono_tz::Tz;
use headrace_api::{
    Problem, ProblemKind, Result, Timestamp,
    capture::Facet,
    job::{CaptureMoment, CaptureReading, ReadCapture},
    stream::TablePhase,
};
use tokio::time::{Instant, timeout_at};

use super::{
    Capture, Subscribed,
    checkpoints::{self, Limit},
    tables,
    waiting::{self, has_stopped},
};
use crate::{Control, files::confinement, grants, jobs::Lease, store::now};

/// How long a query waits for the stream to pass a time that has come.
const PATIENCE: Duration = Duration::from_secs(8);
/// A node is told after this long, and asks again.
const NODE_PATIENCE: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(200);
/// How far the source's clock may be ahead of what the last commit suggests.
const CLOCK_DOUBT: TimeDelta = TimeDelta::seconds(2);
const NODE_REACH: TimeDelta = TimeDelta::days(1);
const WAIT: &str = "Wait for that, as with `headrace stream wait`.";

pub async fn read(control: Control, lease: Lease, request: ReadCapture) -> Result<CaptureReading> {
    let ReadCapture { capture: id, facet, moment } = request;
    let time = if let CaptureMoment::Before(time) = moment { Some(time) } else { None };
    let (began, mut commits) = (Instant::now(), control.store.commits());
    let mut raised: Option<(u64, Instant)> = None;
    loop {
        let mut db = control.store.read().await?;
        let job = lease.running_job(&mut db).await?;
        let permit = job.permit(&mut db).await?;
        let capture = Capture::load(&mut db, id).await?;
        // A stream reads its own tables whole.
        let mut seen = None;
        if job.subscription != Some(capture.subscription) {
            let table =
                sql!("SELECT id FROM tables WHERE capture_id = $1 AND facet = $2", id, facet);
            let table = table.value(&mut db).await?.unwrap_or(capture.state);
            confinement::check_opened(&control, &mut db, &job, table).await?;
            let table = seen.insert(tables::load(&mut db, table).await?);
            grants::sight(&mut db, &permit, table).await?;
        }
        let stream = Subscribed::load(&mut db, capture.subscription).await?;
        let table =
            Reach { capture: &capture, stream: stream.as_ref(), zone: permit.workspace.timezone };
        let Some(hindrance) =
            table.hindrance(time, job.attempt.is_some() && facet != Facet::Base)?
        else {
            let record = match moment {
                CaptureMoment::Record(record) => record,
                _ => capture.last_record.max(stream.map_or(0, |stream| stream.last_record)),
            };
            let limit = Limit { record, before: time };
            let mut files = checkpoints::files_of(&mut db, &capture, facet, limit).await?;
            if let Some(table) = &seen {
                let columns = files.shapes.definition(id, &files.target, facet, files.partition_by);
                let sight = grants::sight_as(&mut db, &permit, table, &columns).await?;
                files.sight = grants::for_runner(&control, &mut db, table, sight).await?;
            }
            return Ok(CaptureReading::Ready(files.into()));
        };
        drop(db);
        let following = table.following();
        let source_time = following.and_then(Subscribed::source_time);
        let has_come = |slack| time.zip(source_time).is_some_and(|(time, it)| time <= it + slack);
        let waits_on = job.attempt.is_some() && table.may_reach(time);
        if waits_on && began.elapsed() >= NODE_PATIENCE {
            return Ok(CaptureReading::Behind(format!(
                "Waiting for the stream. {}",
                hindrance.message
            )));
        }
        if !waits_on && (!has_come(CLOCK_DOUBT) || began.elapsed() >= PATIENCE) {
            return Err(hindrance);
        }
        if let Some(stream) = following.filter(|_| has_come(TimeDelta::zero()))
            && stream.watermark < time
            && raised.is_none_or(|(ticket, at)| {
                stream.reached_ticket >= ticket && at.elapsed() >= LOOK_EVERY
            })
        {
            raised = Some((waiting::raise_ticket(&control, stream.id).await?, Instant::now()));
        }
        timeout_at(Instant::now() + LOOK_EVERY, commits.changed()).await.ok();
    }
}

/// How far a table's history goes.
struct Reach<'a> {
    capture: &'a Capture,
    stream: Option<&'a Subscribed>,
    zone: Tz,
}

impl Reach<'_> {
    /// Why the state before a time, or else the latest, can't be read yet. It fails for one that
    /// never can, or not until someone acts. A node gets no latest state that has stood still.
    fn hindrance(&self, time: Option<Timestamp>, is_node: bool) -> Result<Option<Problem>> {
        let (capture, name) = (self.capture, self.capture.target());
        let Some(since) = capture.since else {
            let message = format!("The first snapshot of `{name}` is not done.");
            return self.unless_ended(Problem::conflict(message)).map(Some);
        };
        let end = capture.ended_at.or(capture.doubted_at);
        let Some(time) = time else {
            let end = end.filter(|_| is_node && capture.phase != TablePhase::Removed);
            let stale = |end| format!("`{name}` is not current after {}.", self.spelled(end));
            return end.map(|end| self.unless_ended(Problem::conflict(stale(end)))).transpose();
        };
        let refuse = |cause: String| {
            let message = format!("`{name}` can't be read as of {}: {cause}.", self.spelled(time));
            Problem::new(ProblemKind::NotFound, message)
        };
        if time <= since {
            return Err(refuse(format!("its history begins after {}", self.spelled(since)))
                .fix("Give a later time."));
        }
        if let Some(gap) = capture.gaps.iter().find(|gap| gap.from < time && time <= gap.to) {
            let (from, to) = (self.spelled(gap.from), self.spelled(gap.to));
            return Err(refuse(format!("its changes from {from} to {to} were missed"))
                .fix("Give a time before or after that gap."));
        }
        let until = end.or(self.stream.and_then(|stream| stream.watermark));
        if until.is_some_and(|until| time <= until) {
            return Ok(None);
        }
        let problem = match end {
            Some(end) => refuse(format!("its states are known up to {}", self.spelled(end))),
            None => refuse("its stream has not reached that time".into()),
        };
        self.unless_ended(problem).map(Some)
    }

    /// Adds why the table goes no further, and fails if that stays so.
    fn unless_ended(&self, mut problem: Problem) -> Result<Problem> {
        let capture = self.capture;
        let Some(stream) = self.stream.filter(|_| capture.phase != TablePhase::Removed) else {
            problem.message += " It is no longer captured.";
            return Err(problem.fix("Read an earlier state, or add the table to a stream again."));
        };
        let stopped = match (&capture.problem, stream.stopped_by()) {
            (Some(cause), _) => Some(has_stopped("The table", cause)),
            (_, Some(cause)) => Some(has_stopped(&format!("The stream `{}`", stream.name), cause)),
            _ => None,
        };
        if let Some(Problem { message, fix, .. }) = stopped {
            return Err(Problem {
                message: format!("{} {message}", problem.message),
                fix,
                ..problem
            });
        }
        let (why, fix) = match capture.phase {
            _ if stream.paused => (" The stream is paused.", "Resume it."),
            _ if stream.problem.is_some() => {
                (" The stream is connecting again.", "Try again once it has caught up.")
            }
            _ if capture.doubted_at.is_some() => (" It is being checked against the source.", WAIT),
            TablePhase::Live => ("", "Give a time that has passed, in the workspace's time zone."),
            _ => (" It is being copied.", WAIT),
        };
        problem.message += why;
        Ok(problem.fix(fix))
    }

    /// The stream, if it is bringing the table's changes now or is about to.
    fn following(&self) -> Option<&Subscribed> {
        self.stream.filter(|stream| !stream.paused && self.capture.phase == TablePhase::Live)
    }

    /// Whether the time is near enough for a node to wait for it.
    fn may_reach(&self, time: Option<Timestamp>) -> bool {
        let source_time = self.stream.and_then(Subscribed::source_time).unwrap_or_default();
        time.is_none_or(|time| time <= now().max(source_time) + NODE_REACH)
    }

    fn spelled(&self, time: Timestamp) -> String {
        time.with_timezone(&self.zone).format("%Y-%m-%d %H:%M:%S%.f").to_string()
    }
}
