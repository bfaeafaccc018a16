//! The settings of connectors, as options and as a list.

use std::path::Path;

use clap::Args;
use headrace_api::{
    Problem, Result,
    connector::{Connector, FormField, FormValue, FormValues, Input},
};

use crate::cli::{input::text_file, rows::Cell};

#[derive(Args, Default)]
pub struct Settings {
    /// One of a connector's settings, which `source kinds` lists. Repeat a list's for each item
    #[arg(long = "set", value_name = "NAME=VALUE")]
    given: Vec<String>,
    /// The same from a file, as for a secret or a certificate. `-` is standard input
    #[arg(long = "set-file", value_name = "NAME=FILE")]
    files: Vec<String>,
}

impl Settings {
    pub fn values(&self) -> Result<FormValues> {
        let mut values = FormValues::new();
        for setting in &self.given {
            let (name, value) = split(setting)?;
            let value = match values.remove(name) {
                Some(FormValue::Text(first)) => FormValue::List(vec![first, value.into()]),
                Some(FormValue::List(more)) => FormValue::List([more, vec![value.into()]].concat()),
                _ => FormValue::Text(value.into()),
            };
            values.insert(name.into(), value);
        }
        for setting in &self.files {
            let (name, file) = split(setting)?;
            let text = text_file(Path::new(file))?;
            values.insert(name.into(), FormValue::Text(text.trim_end_matches(['\r', '\n']).into()));
        }
        Ok(values)
    }
}

fn split(setting: &str) -> Result<(&str, &str)> {
    let (name, value) = setting.split_once('=').ok_or_else(|| {
        Problem::invalid("A setting has no `=`.").fix("Write it like --set name=value.")
    })?;
    Ok((name.trim(), value))
}

/// Each with its connector and its use.
pub type Listed<'a> = (&'a Connector, &'static str, &'a FormField);

pub fn settings_of(connectors: &[Connector]) -> Vec<Listed<'_>> {
    let mut listed = Vec::new();
    for connector in connectors {
        let forms = [
            ("source", Some(&connector.connection)),
            ("sync", Some(&connector.reading)),
            ("stream", connector.following.as_ref()),
            ("delivery", connector.receiving.as_ref()),
        ];
        for (purpose, form) in forms {
            listed.extend(form.into_iter().flatten().map(|field| (connector, purpose, field)));
        }
    }
    listed
}

pub fn cells((connector, purpose, field): &Listed) -> [Cell; 5] {
    let takes = match &field.input {
        Input::Text => "text".into(),
        Input::Number => "a number".into(),
        Input::Flag => "true|false".into(),
        Input::List => "a list".into(),
        Input::Secret => "a secret".into(),
        Input::Choice(choices) => Vec::from_iter(choices.iter().map(|it| &*it.value)).join("|"),
    };
    [
        Cell::text("kind", &connector.name),
        Cell::text("url", &connector.example_url),
        Cell::text("for", purpose),
        Cell::text("setting", &field.name),
        Cell::text("takes", takes),
    ]
}
