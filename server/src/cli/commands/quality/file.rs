//! A table's rules as a TOML file.

use headrace_api::{
    Problem, Result,
    problem::OrInternal,
    quality::{Rule, RuleKind, Suggestion},
};
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File<R> {
    table: String,
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    rule: Vec<R>,
}

pub fn read(text: &str) -> Result<(String, Vec<Rule>)> {
    let file: File<Table> = toml::from_str(text).map_err(|error| {
        Problem::invalid(format!("The file is not one of rules: {}", error.to_string().trim_end()))
            .fix("It has `table = \"NAME\"`, and a [[rule]] for each rule.")
    })?;
    let rule = |(number, mut fields): (usize, Table)| {
        spell_values(&mut fields);
        fields.try_into().map_err(|error: toml::de::Error| {
            Problem::invalid(format!("Rule {number} of the file: {}.", error.message().trim_end()))
        })
    };
    Ok((file.table, (1..).zip(file.rule).map(rule).collect::<Result<_>>()?))
}

/// A column's values travel as text, and may be written as TOML's own numbers and dates.
fn spell_values(fields: &mut Table) {
    let kind = fields.get("kind").and_then(Value::as_str).and_then(|kind| kind.parse().ok());
    if !matches!(kind, Some(RuleKind::Range | RuleKind::AcceptedValues)) {
        return;
    }
    for (_, value) in
        fields.iter_mut().filter(|(key, _)| ["min", "max", "values"].contains(&key.as_str()))
    {
        match value {
            Value::Array(values) => values.iter_mut().for_each(spell),
            one => spell(one),
        }
    }
}

fn spell(value: &mut Value) {
    *value = Value::String(match &*value {
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Boolean(truth) => truth.to_string(),
        Value::Datetime(time) => time.to_string(),
        _ => return,
    });
}

pub fn write(table: &str, rules: &[Rule], suggested: &[Suggestion]) -> Result<String> {
    let mut text =
        toml::to_string(&File { table: table.into(), rule: rules.to_vec() }).or_internal()?;
    for Suggestion { rule, reason } in suggested {
        text +=
            &format!("\n# Suggested: {reason}\n[[rule]]\n{}", toml::to_string(rule).or_internal()?);
    }
    Ok(text)
}
