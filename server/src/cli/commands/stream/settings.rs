//! The options for all of a definition but its source and its tables.

use std::str::FromStr;

use clap::Args;
use headrace_api::{Problem, capture::LogPartition, stream::StreamDefinition};

use crate::cli::commands::connector;

#[derive(Args)]
#[command(next_help_heading = "Settings")]
#[group(id = "stream_settings")]
pub struct Settings {
    /// What one partition of a log covers: year, month, day, hour or minute [at first: hour]
    #[arg(long, value_name = "UNIT")]
    partition_by: Option<LogPartition>,
    /// The resource group that it runs in [at first: default]
    #[arg(long, value_name = "NAME")]
    group: Option<String>,
    /// Skip the first snapshot
    #[arg(long, value_name = "false", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    changes_only: Option<bool>,
    /// How many connections read a snapshot [at first: 4]
    #[arg(long, value_name = "N")]
    copy_readers: Option<u32>,
    /// Throttle snapshots, or `unlimited`
    #[arg(long, value_name = "N")]
    copy_rows_per_second: Option<Limit<u64>>,
    /// Store a value that its type can't hold as NULL, rather than stop its table
    #[arg(long, value_name = "false", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    unfit_as_null: Option<bool>,
    /// Keep history for so long, or `unlimited`
    #[arg(long, value_name = "N")]
    history_days: Option<Limit<u32>>,
    /// Keep a workflow that writes each midnight's state into TABLE_daily
    #[arg(long, value_name = "false", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    daily_snapshot: Option<bool>,
    /// Alert when production lags by more [at first: 300]
    #[arg(long, value_name = "N")]
    alert_lag_seconds: Option<u64>,
    /// Alert when production's source retains more log, such as 500MB [at first: 10GB]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    alert_retained_bytes: Option<u64>,
    #[command(flatten)]
    connector: connector::Settings,
}

impl Settings {
    /// Changes what is given, and keeps the rest.
    pub fn apply(self, mut base: StreamDefinition) -> Result<StreamDefinition, Problem> {
        base.settings.extend(self.connector.values()?);
        Ok(StreamDefinition {
            partition_by: self.partition_by.unwrap_or(base.partition_by),
            group: self.group.or(base.group),
            changes_only: self.changes_only.unwrap_or(base.changes_only),
            copy_readers: self.copy_readers.unwrap_or(base.copy_readers),
            copy_rows_per_second: self
                .copy_rows_per_second
                .map_or(base.copy_rows_per_second, |limit| limit.0),
            unfit_as_null: self.unfit_as_null.unwrap_or(base.unfit_as_null),
            history_days: self.history_days.map_or(base.history_days, |limit| limit.0),
            daily_snapshot: self.daily_snapshot.unwrap_or(base.daily_snapshot),
            alert_lag_seconds: self.alert_lag_seconds.unwrap_or(base.alert_lag_seconds),
            alert_retained_bytes: self.alert_retained_bytes.unwrap_or(base.alert_retained_bytes),
            ..base
        })
    }
}

#[derive(Clone)]
struct Limit<T>(Option<T>);

impl<T: FromStr> FromStr for Limit<T> {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.eq_ignore_ascii_case("unlimited") {
            return Ok(Self(None));
        }
        text.parse().map(|most| Self(Some(most))).map_err(|_| "give a whole number, or `unlimited`")
    }
}

/// Reads `1500`, `500MB` or `1.5 GB`.
fn bytes(text: &str) -> Result<u64, &'static str> {
    let text = text.to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = ["", "K", "M", "G", "T"].iter().position(|it| *it == unit.trim_end_matches('B'));
    let bytes = number.trim().parse::<f64>().ok().zip(power);
    let bytes = bytes.map(|(number, power)| (number * 1000_f64.powi(power as i32)).round());
    let bytes = bytes.filter(|bytes| (0.0..1e18).contains(bytes));
    bytes.map(|bytes| bytes as u64).ok_or("give bytes, or a size such as 500MB or 1.5GB")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_may_have_a_unit() {
        let sizes = ["1500", "500MB", "1.5 gb", "2T"].map(bytes);
        assert_eq!(sizes, [1500, 500_000_000, 1_500_000_000, 2_000_000_000_000].map(Ok));
        for bad in ["", "GB", "-1", "1 GiB", "1e9", "9999999TB"] {
            assert!(bytes(bad).is_err(), "{bad}");
        }
    }
}
