//! Places in the log, and which of its transactions a snapshot has.

use std::fmt;

use headrace_api::Timestamp;
use serde::{Deserialize, Serialize};
use tokio_postgres::Row;

/// Three columns for `Moment::of`. The clock is read first, and the end of the log last.
pub const MOMENT: &str = "(extract(epoch FROM now()) * 1e6)::int8, pg_current_snapshot()::text, \
    pg_current_wal_insert_lsn()::text";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Lsn(pub u64);

impl Lsn {
    pub fn parse(text: &str) -> Option<Self> {
        let half = |digits| u32::from_str_radix(digits, 16).ok().map(u64::from);
        let (high, low) = text.split_once('/')?;
        Some(Self(half(high)? << 32 | half(low)?))
    }
}

impl fmt::Display for Lsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:X}/{:X}", self.0 >> 32, self.0 as u32)
    }
}

/// A transaction in the log.
#[derive(Debug, Clone, Copy)]
pub struct Commit {
    pub xid: u32,
    /// Where its commit record starts.
    pub lsn: Lsn,
}

/// A snapshot of the source.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    pub at: Timestamp,
    /// Every transaction that it sees has its commit before this.
    pub end: Lsn,
    first_unborn: u32,
    running: Vec<u32>,
}

impl Moment {
    pub fn of(row: &Row) -> Option<Self> {
        let at = Timestamp::from_timestamp_micros(row.try_get(0).ok()?)?;
        Self::parse(at, row.try_get(1).ok()?, Lsn::parse(row.try_get(2).ok()?)?)
    }

    /// The log has only the low half of a transaction's id. That is enough before `end`, since a
    /// slot keeps the server from getting 2³¹ transactions ahead.
    #[inline]
    pub fn sees(&self, Commit { xid, lsn }: Commit) -> bool {
        lsn < self.end
            && (xid.wrapping_sub(self.first_unborn) as i32) < 0
            && !self.running.contains(&xid)
    }

    /// Of a snapshot such as `10:20:10,14`.
    fn parse(at: Timestamp, snapshot: &str, end: Lsn) -> Option<Self> {
        let low_half = |id: &str| id.parse::<u64>().ok().map(|id| id as u32);
        let (first_unborn, running) = snapshot.split_once(':')?.1.split_once(':')?;
        let running = running.split_terminator(',').map(low_half).collect::<Option<_>>()?;
        Some(Self { at, end, first_unborn: low_half(first_unborn)?, running })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snapshot_tells_its_transactions_across_the_wrap_of_their_ids() {
        let snapshot = "4294967290:4294967306:4294967290,4294967300";
        let moment = Moment::parse(Timestamp::UNIX_EPOCH, snapshot, Lsn(100)).unwrap();
        for (case, xid, lsn, expected) in [
            ("ended before the wrap", u32::MAX, 99, true),
            ("ended after it", 5, 99, true),
            ("running since before it", u32::MAX - 5, 99, false),
            ("running since after it", 4, 99, false),
            ("not yet begun", 10, 99, false),
            ("an id that has come round again", 5, 100, false),
        ] {
            assert_eq!(moment.sees(Commit { xid, lsn: Lsn(lsn) }), expected, "{case}");
        }
    }
}
