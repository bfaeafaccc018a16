//! Slows the guessing of passwords. The counts are in the store, so they hold for all servers.

use std::net::IpAddr;

use chrono::TimeDelta;
use headrace_api::{Problem, ProblemKind, Result, Timestamp, words::count};

use crate::{
    Control,
    store::{Db, Row, now},
};

const FIRST_WAIT: TimeDelta = TimeDelta::seconds(10);
const LONGEST_WAIT: TimeDelta = TimeDelta::seconds(300);
const FORGET_AFTER: TimeDelta = TimeDelta::seconds(900);

/// A try at a user's password from an address.
pub(super) struct Guess {
    user: String,
    address: String,
}

/// The wrong guesses for a user, from an address, or both.
struct Failures {
    is_of_user: bool,
    is_of_address: bool,
    count: u32,
    last: Timestamp,
}

impl Failures {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            is_of_user: !row.get::<String>("user_digest")?.is_empty(),
            is_of_address: !row.get::<String>("address")?.is_empty(),
            count: row.get("failures")?,
            last: row.get("last_at")?,
        })
    }

    /// Wider counts allow more, so that one stranger can't lock a user out.
    fn free(&self) -> u32 {
        match (self.is_of_user, self.is_of_address) {
            (true, true) => 5,
            (true, false) => 50,
            (false, _) => 100,
        }
    }

    fn wait(&self, now: Timestamp) -> Option<TimeDelta> {
        let doublings = self.count.checked_sub(self.free())?.min(16);
        let left = self.last + LONGEST_WAIT.min(FIRST_WAIT * (1 << doublings)) - now;
        // A far longer one is from before the clock was put back.
        (left > TimeDelta::zero() && left < FORGET_AFTER).then_some(left)
    }
}

fn user_digest(control: &Control, user: &str) -> Result<String> {
    Ok(control.vault.derive(&format!("wrong passwords of {user}"))?.expose().into())
}

impl Guess {
    pub(super) fn new(control: &Control, user: &str, address: IpAddr) -> Result<Self> {
        Ok(Self { user: user_digest(control, user)?, address: address.to_string() })
    }

    /// Refuses a guess that comes too soon. Tells whether it follows wrong ones of its own.
    pub(super) async fn check(&self, db: &mut Db) -> Result<bool> {
        let failures = sql!(
            "SELECT * FROM sign_in_failures WHERE user_digest IN ($1, '') AND address IN ($2, '')",
            self.user,
            self.address
        );
        let (failures, now) = (failures.all(db, Failures::from_row).await?, now());
        match failures.iter().filter_map(|it| it.wait(now)).max() {
            None => Ok(failures.iter().any(|it| it.is_of_user && it.is_of_address)),
            Some(wait) => {
                let seconds = count(wait.num_seconds().unsigned_abs() + 1, "second");
                Err(Problem::new(ProblemKind::Throttled, "Too many wrong passwords.")
                    .fix(format!("Try again in {seconds}.")))
            }
        }
    }

    pub(super) async fn failed(&self, db: &mut Db) -> Result<()> {
        let now = now();
        sql!("DELETE FROM sign_in_failures WHERE last_at < $1", now - FORGET_AFTER).run(db).await?;
        sql!(
            "INSERT INTO sign_in_failures AS earlier (user_digest, address, failures, last_at)
             VALUES ($1, $2, 1, $3), ($1, '', 1, $3), ('', $2, 1, $3)
             ON CONFLICT (user_digest, address)
             DO UPDATE SET failures = earlier.failures + 1, last_at = $3",
            self.user,
            self.address,
            now
        )
        .run(db)
        .await
        .map(drop)
    }

    pub(super) async fn succeeded(&self, db: &mut Db) -> Result<()> {
        sql!(
            "DELETE FROM sign_in_failures WHERE user_digest = $1 AND address = $2",
            self.user,
            self.address
        )
        .run(db)
        .await
        .map(drop)
    }
}

/// Lets a user in at once whose password an admin has reset.
pub(super) async fn pardon(control: &Control, db: &mut Db, user: &str) -> Result<()> {
    let user = user_digest(control, user)?;
    sql!("DELETE FROM sign_in_failures WHERE user_digest = $1", user).run(db).await.map(drop)
}

pub(super) async fn pardon_all(db: &mut Db) -> Result<()> {
    sql!("DELETE FROM sign_in_failures").run(db).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_starts_after_five_failures_and_doubles() {
        let last = Timestamp::UNIX_EPOCH;
        let wait = |is_of_address, count, seconds_later| {
            let failures = Failures { is_of_user: true, is_of_address, count, last };
            failures.wait(last + TimeDelta::seconds(seconds_later)).map(|it| it.num_seconds())
        };
        let at_once = [4, 5, 6, 40].map(|count| wait(true, count, 0));
        assert_eq!(at_once, [None, Some(10), Some(20), Some(300)]);
        assert_eq!([9, 11, -3600].map(|later| wait(true, 5, later)), [Some(1), None, None]);
        assert_eq!([49, 50].map(|count| wait(false, count, 0)), [None, Some(10)]);
    }
}
