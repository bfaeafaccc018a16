//! What has been entered, and the step to which each part of it belongs.

use headrace_api::{Problem, Result, names::check_stream, stream::StreamDefinition};
use serde::{Deserialize, Serialize};

const GIGABYTE: f64 = 1e9;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Source,
    Tables,
    Mapping,
    Deliveries,
    Settings,
    Precheck,
}

impl Step {
    pub const ALL: [Self; 6] = [
        Self::Source,
        Self::Tables,
        Self::Mapping,
        Self::Deliveries,
        Self::Settings,
        Self::Precheck,
    ];

    pub fn label(self) -> &'static str {
        ["Source", "Tables", "Mapping", "Deliveries", "Settings", "Precheck"][self as usize]
    }

    /// The one that holds the field which a problem names.
    pub fn of(problem: &Problem) -> Self {
        let mut path = problem.field.as_deref().unwrap_or_default().split('.');
        match (path.next().unwrap_or_default(), path.next()) {
            ("name" | "source" | "settings", _) => Self::Source,
            ("tables", Some(_)) => Self::Mapping,
            ("tables" | "patterns" | "shards", _) => Self::Tables,
            ("deliveries", _) => Self::Deliveries,
            ("", _) => Self::Precheck,
            _ => Self::Settings,
        }
    }
}

/// Numbers are kept as they were typed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    pub name: String,
    /// Of the definition that is being edited. Absent for a new stream.
    pub revision: Option<u64>,
    pub definition: StreamDefinition,
    pub rows_per_second: String,
    pub history_days: String,
    pub lag_seconds: String,
    pub retained_gigabytes: String,
}

/// Absent if nothing was typed.
fn whole(text: &str, field: &str) -> Result<Option<u64>> {
    let digits = Some(text.trim()).filter(|text| !text.is_empty());
    let refuse = |_| Problem::invalid("Enter a whole number.").field(field);
    digits.map(str::parse).transpose().map_err(refuse)
}

impl Draft {
    pub fn of(name: String, revision: Option<u64>, definition: StreamDefinition) -> Self {
        let text = |number: Option<u64>| number.map(|it| it.to_string()).unwrap_or_default();
        Self {
            name,
            revision,
            rows_per_second: text(definition.copy_rows_per_second),
            history_days: text(definition.history_days.map(u64::from)),
            lag_seconds: definition.alert_lag_seconds.to_string(),
            retained_gigabytes: (definition.alert_retained_bytes as f64 / GIGABYTE).to_string(),
            definition,
        }
    }

    /// Refuses with the problem of the earliest step that has one.
    pub fn checked(&self) -> Result<StreamDefinition> {
        check_stream(self.name.trim())?;
        let chosen = self.definition.clone().checked()?;
        let days = whole(&self.history_days, "history_days")?;
        let gigabytes = self.retained_gigabytes.trim().parse::<f64>().ok();
        let gigabytes = gigabytes.filter(|it| (1e-9..=1e9).contains(it)).ok_or_else(|| {
            Problem::invalid("Enter a number above 0, such as 2.5.").field("alert_retained_bytes")
        })?;
        StreamDefinition {
            copy_rows_per_second: whole(&self.rows_per_second, "copy_rows_per_second")?,
            history_days: days.map(|days| days.try_into().unwrap_or(u32::MAX)),
            alert_lag_seconds: whole(&self.lag_seconds, "alert_lag_seconds")?.unwrap_or_default(),
            alert_retained_bytes: (gigabytes * GIGABYTE).round() as u64,
            ..chosen
        }
        .checked()
    }
}

#[cfg(test)]
mod tests {
    use headrace_api::stream::TableChoice;

    use super::*;

    #[test]
    fn a_definition_survives_the_form_and_a_mistake_finds_its_step() {
        let definition = StreamDefinition {
            source: "shop".into(),
            tables: vec![TableChoice { table: "orders".into(), ..Default::default() }],
            history_days: Some(30),
            alert_retained_bytes: 1_234_567_891,
            ..Default::default()
        };
        let draft = Draft::of("shop".into(), None, definition.clone());
        assert_eq!(draft.checked(), Ok(definition));
        let step_of = |spoil: fn(&mut Draft)| {
            let mut draft = draft.clone();
            spoil(&mut draft);
            Step::of(&draft.checked().unwrap_err())
        };
        assert_eq!(step_of(|it| it.name = "a b".into()), Step::Source);
        assert_eq!(step_of(|it| it.definition.tables.clear()), Step::Tables);
        assert_eq!(step_of(|it| it.definition.tables[0].target = Some("1".into())), Step::Mapping);
        assert_eq!(step_of(|it| it.history_days = "4294967297".into()), Step::Settings);
        assert_eq!(step_of(|it| it.retained_gigabytes = "NaN".into()), Step::Settings);
    }
}
