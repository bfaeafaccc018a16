//! SQL for the two types whose values would not arrive exactly if they were simply selected.

use crate::mysql::settings::Zone;

/// Servers send a BIT as bytes or as digits, depending on the plan.
pub fn bits(column: &str, width: u32) -> String {
    format!("CAST({column} AS {})", if width < 64 { "SIGNED" } else { "UNSIGNED" })
}

/// A TIMESTAMP is sent as a wall clock in the session's zone. Where clocks are ever put back, this
/// gives its seconds since 1970 instead, which are 0 for the zero timestamp.
///
/// Those are exact for a column that is `stored` in the table being read. Through a view, a nested
/// query or a function, MySQL passes it on as a wall clock, so in a repeated hour it becomes text,
/// and so an outlier.
pub fn instant(column: &str, zone: Zone, stored: bool) -> String {
    if zone.is_fixed {
        return column.into();
    }
    let seconds = format!("COALESCE(UNIX_TIMESTAMP({column}), IF({column} IS NULL, NULL, 0))");
    if stored {
        return seconds;
    }
    let clock = |shift: &str| {
        let moment = format!("CAST(FLOOR(UNIX_TIMESTAMP({column})) AS SIGNED) + {shift}");
        format!("CAST(FROM_UNIXTIME({moment}) AS DATETIME)")
    };
    let put_back =
        format!("(172800 - TIMESTAMPDIFF(SECOND, {}, {}))", clock("-86400"), clock("86400"));
    let twins = [clock(&put_back), clock(&format!("-{put_back}"))].join(", ");
    let is_repeated = format!("{put_back} > 0 AND {} IN ({twins})", clock("0"));
    format!("IF({is_repeated}, CONCAT({column}, ' in a repeated hour'), {seconds})")
}
