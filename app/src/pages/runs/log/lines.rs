//! Choosing and exporting the lines of a log.

use std::fmt::Write;

use headrace_api::run::{Level, LogLine};

/// Whether a line is at least as grave as `level` and holds `search`, in any case.
pub fn matches(line: &LogLine, level: Level, search: &str) -> bool {
    let search = search.trim().to_lowercase();
    let mut texts = [&line.message].into_iter().chain(&line.row_data);
    line.level >= level && texts.any(|text| text.to_lowercase().contains(&search))
}

/// The log as a text file, with times in UTC.
pub fn to_text(lines: &[LogLine]) -> String {
    lines.iter().fold(String::new(), |mut text, line| {
        let level = line.level.as_str().to_uppercase();
        let _ = writeln!(text, "{:?} {level:5} {}", line.at, line.message);
        if let Some(values) = &line.row_data {
            let _ = writeln!(text, "    {values}");
        }
        text
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rejected() -> LogLine {
        LogLine {
            number: 1,
            at: "2027-01-01T00:30:00.250Z".parse().unwrap(),
            level: Level::Warn,
            message: "Line 7 doesn't fit.".into(),
            row_data: Some("12X".into()),
            row_data_withheld: false,
        }
    }

    #[test]
    fn a_search_covers_message_and_values_from_a_level_up() {
        for (level, search, expected) in [
            (Level::Info, "", true),
            (Level::Warn, "line 7", true),
            (Level::Warn, "12x", true),
            (Level::Warn, "line 8", false),
            (Level::Error, "", false),
        ] {
            assert_eq!(matches(&rejected(), level, search), expected, "{level} {search}");
        }
    }

    #[test]
    fn a_download_has_time_level_message_and_values() {
        let expected = "2027-01-01T00:30:00.250Z WARN  Line 7 doesn't fit.\n    12X\n";
        assert_eq!(to_text(&[rejected()]), expected);
    }
}
