//! Which job a runner gets next.

use headrace_api::{Result, Uuid};
use headrace_schedule::decide::slots::{Admission, Seat, admit};

use super::{Job, lane};
use crate::store::{Db, Row};

/// How many queued attempts are looked at in one go. The first nearly always starts.
const PAGE: u64 = 8;

/// Streams and what someone waits for come first, then instances, and upkeep last.
pub(super) async fn next(db: &mut Db, slots: u64) -> Result<Option<Uuid>> {
    match next_other(db, slots).await? {
        Some(job) if job.user.is_some() || job.subscription.is_some() => Ok(Some(job.id)),
        upkeep => Ok(next_attempt(db, slots).await?.or(upkeep.map(|job| job.id))),
    }
}

/// The oldest queued job whose lane has a free slot. No one user gets all the slots for queries.
/// A stream's job needs no slot, but waits until the last one has let go of the source.
async fn next_other(db: &mut Db, slots: u64) -> Result<Option<Job>> {
    use lane::{CHECK, EXPORT, FOLD, INSPECT, PROFILE, QUERY, REWRITE, STREAM, UPKEEP};
    const RUNNING: &str =
        "FROM jobs other WHERE other.state = 'running' AND other.lane = jobs.lane";
    sql!(
        "SELECT * FROM jobs WHERE state = 'waiting'
         AND lane IN ('{CHECK}', '{EXPORT}', '{INSPECT}', '{PROFILE}', '{QUERY}', '{REWRITE}',
           '{UPKEEP}', '{FOLD}', '{STREAM}')
         AND CASE WHEN lane = '{STREAM}' THEN NOT EXISTS (SELECT 1 FROM jobs other
             WHERE other.subscription_id = jobs.subscription_id AND other.lease_digest IS NOT NULL)
           ELSE (SELECT COUNT(*) {RUNNING}) < $1 END
         AND (lane <> '{QUERY}' OR (SELECT COUNT(*) {RUNNING} AND other.user_id = jobs.user_id) < $2)
         ORDER BY lane <> '{STREAM}', user_id IS NULL, id LIMIT 1",
        slots,
        (slots - 1).max(1),
    )
    .first(db, Job::from_row)
    .await
}

async fn next_attempt(db: &mut Db, slots: u64) -> Result<Option<Uuid>> {
    use lane::SYNC;
    const SEATS: &str = "SELECT id, slot_rank, exclusion FROM jobs";
    let seat =
        |row: &Row| Ok(Seat { rank: row.get("slot_rank")?, exclusion: row.get("exclusion")? });
    let (mut running, mut passed) = (Vec::new(), 0_u64);
    loop {
        let queued = sql!(
            "{SEATS} WHERE state = 'waiting' AND lane = '{SYNC}'
             ORDER BY slot_rank, id LIMIT $1 OFFSET $2",
            PAGE + passed,
            passed
        );
        let queued = queued.all(db, |row| Ok((row.get("id")?, seat(row)?))).await?;
        if queued.is_empty() {
            return Ok(None);
        }
        if passed == 0 {
            running =
                sql!("{SEATS} WHERE state = 'running' AND lane = '{SYNC}'").all(db, seat).await?;
        }
        for (job, seat) in queued {
            match admit(slots, &running, &seat) {
                Admission::Start => return Ok(Some(job)),
                Admission::PassOver => passed += 1,
                Admission::Full => return Ok(None),
            }
        }
    }
}
