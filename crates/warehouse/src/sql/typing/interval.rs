//! A time plus or minus an INTERVAL.

use chrono::{Datelike, Months, NaiveDateTime, TimeDelta};
use datafusion::logical_expr::{Expr, cast};
use headrace_api::{
    Problem, Result,
    table::ColumnType::{Date, DateTime, Timestamp},
};
use serde::{Deserialize, Serialize};

use super::{
    Binder, Step, Typed,
    rules::{is_time, needed},
};
use crate::types::arrow_type;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(in crate::sql) enum Interval {
    Months(i64),
    Micros(i64),
}

impl Interval {
    pub const DAY: i64 = 86_400_000_000;

    pub fn negated(self) -> Self {
        match self {
            Self::Months(count) => Self::Months(-count),
            Self::Micros(count) => Self::Micros(-count),
        }
    }

    fn after(self, time: NaiveDateTime) -> Option<NaiveDateTime> {
        let months = |count: i64| count.unsigned_abs().try_into().ok().map(Months::new);
        let moved = match self {
            Self::Months(count @ 0..) => time.checked_add_months(months(count)?),
            Self::Months(count) => time.checked_sub_months(months(count)?),
            Self::Micros(count) => time.checked_add_signed(TimeDelta::microseconds(count)),
        };
        moved.filter(|time| (1..=9999).contains(&time.year()))
    }
}

impl Binder {
    /// Months go by the calendar. A DATE stays one unless it moves by part of a day.
    pub fn shifted(&self, time: Typed, by: Interval) -> Result<Expr> {
        let _noted = self.note(Step::Shifted(by), [&time]);
        let kind = match (&time.kind, by) {
            (Some(Date), Interval::Micros(count)) if count % Interval::DAY != 0 => DateTime,
            (Some(kind), _) if is_time(kind) => kind.clone(),
            (Some(kind), _) if !kind.is_text() => return Err(needed("A date or a time", kind)),
            _ => DateTime,
        };
        let is_instant = kind == Timestamp && matches!(by, Interval::Micros(_));
        let start = if is_instant { time.expr } else { self.cast(time, DateTime)? };
        let moved = self.per_row(&format!("shift<{by:?}>"), vec![start], move |row| {
            let outside = || Problem::invalid("A date falls outside the years 1 to 9999.");
            by.after(row.time(0)).map(Some).ok_or_else(outside)
        });
        if is_instant {
            return Ok(cast(moved, arrow_type(&kind)));
        }
        self.exactly(Typed::new(moved, DateTime), kind)
    }
}
