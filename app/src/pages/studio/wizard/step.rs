//! The wizard's steps.

use std::{fmt, str::FromStr};

use headrace_api::Problem;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Source,
    Destination,
    Mapping,
    Settings,
    Check,
}

impl Step {
    pub const ALL: [Self; 5] =
        [Self::Source, Self::Destination, Self::Mapping, Self::Settings, Self::Check];

    pub fn label(self) -> &'static str {
        match self {
            Self::Source => "Source",
            Self::Destination => "Destination",
            Self::Mapping => "Mapping",
            Self::Settings => "Settings",
            Self::Check => "Check",
        }
    }

    pub fn next(self) -> Option<Self> {
        Self::ALL.into_iter().find(|&step| step > self)
    }

    pub fn previous(self) -> Option<Self> {
        Self::ALL.into_iter().rfind(|&step| step < self)
    }

    /// The step that holds the field which a problem names.
    pub fn of(problem: &Problem) -> Option<Self> {
        Self::with_field(problem.field.as_deref()?)
    }

    pub fn with_field(path: &str) -> Option<Self> {
        let mut path = path.split('.');
        match (path.next()?, path.next()) {
            ("reader" | "writer", Some("columns")) | ("steps" | "source_columns", _) => {
                Some(Self::Mapping)
            }
            ("reader" | "increment", _) => Some(Self::Source),
            ("writer", _) => Some(Self::Destination),
            ("channel", _) => Some(Self::Settings),
            _ => None,
        }
    }
}

/// As in the URL.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label().to_lowercase())
    }
}

impl FromStr for Step {
    type Err = ();

    fn from_str(word: &str) -> Result<Self, ()> {
        Self::ALL.into_iter().find(|step| step.label().eq_ignore_ascii_case(word)).ok_or(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_problem_goes_to_the_step_that_has_its_field() {
        for (field, step) in [
            ("reader.format.encoding", Some(Step::Source)),
            ("reader.columns.2", Some(Step::Mapping)),
            ("writer.columns", Some(Step::Mapping)),
            ("steps.0.condition", Some(Step::Mapping)),
            ("writer.target.partition", Some(Step::Destination)),
            ("channel.concurrency", Some(Step::Settings)),
            ("host", None),
        ] {
            assert_eq!(Step::of(&Problem::invalid("Wrong.").field(field)), step, "{field}");
        }
    }
}
