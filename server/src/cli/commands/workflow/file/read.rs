//! From a file to a definition.

use std::{mem, path::Path};

use headrace_api::{
    Problem, Result,
    database_sync::DatabaseSync,
    params::{Params, parse_bizdate},
    source::SourceColumn,
    sync::{SyncJob, script},
    workflow::{Definition, Node, NodeKind, NodeSettings, Point, Task, check_graph},
};
use serde::{Deserialize, de::DeserializeOwned};
use toml::{
    Spanned,
    de::{DeArray, DeTable, DeValue, Deserializer, Error},
};

use crate::cli::input::text_file;

/// The keys of a workflow that are no settings.
#[derive(Deserialize)]
struct Head {
    name: String,
    #[serde(default)]
    description: String,
}

const HEAD_KEYS: &[&str] = &["name", "description", "node"];

/// The keys of a node that are no settings.
#[derive(Deserialize)]
struct NodeHead {
    name: Spanned<String>,
    kind: NodeKind,
    #[serde(default)]
    after: Vec<String>,
    position: Option<Point>,
    code: Option<Spanned<String>>,
    code_file: Option<Spanned<String>>,
    source_columns: Option<Spanned<Vec<SourceColumn>>>,
}

const NODE_KEYS: &[&str] =
    &["name", "kind", "after", "position", "code", "code_file", "source_columns"];

/// The workflow's name and definition.
pub fn read(path: &Path) -> Result<(String, Definition)> {
    File { path, text: &with_plain_line_ends(path)? }.workflow()
}

/// TOML would keep CRLF inside a string, so that a checkout on Windows changed all code.
fn with_plain_line_ends(path: &Path) -> Result<String> {
    text_file(path).map(|text| text.replace("\r\n", "\n"))
}

struct File<'a> {
    path: &'a Path,
    text: &'a str,
}

impl<'a> File<'a> {
    fn workflow(&self) -> Result<(String, Definition)> {
        let mut root = DeTable::parse(self.text).map_err(|error| self.refusal(&error, &[]))?;
        let listed = root.get_mut().remove("node");
        let (Head { name, description }, settings) = self.split(root, HEAD_KEYS)?;
        let mut nodes = Vec::new();
        for item in listed.into_iter().flat_map(items) {
            let span = item.span();
            let DeValue::Table(table) = item.into_inner() else {
                let problem = Problem::invalid("A node has to be a table.");
                return Err(self.placed(span.start, problem.fix("Start each with [[node]].")));
            };
            nodes.push(self.node(Spanned::new(span, table))?);
        }
        check_graph(&nodes).map_err(|problem| prefixed(problem, self.name()))?;
        Ok((name, Definition { description, settings, nodes }))
    }

    fn node(&self, table: Spanned<DeTable<'a>>) -> Result<Node> {
        let keys: Vec<_> = table.get_ref().keys().cloned().collect();
        let (head, settings): (NodeHead, NodeSettings) = self.split(table, NODE_KEYS)?;
        let NodeHead { name, kind, after, position, code, code_file, source_columns } = head;
        let at = |offset: usize| {
            let name = name.get_ref();
            move |problem| self.placed(offset, prefixed(problem, format!("In the node `{name}`")))
        };
        let refuse = |offset, message: &str| Err(at(offset)(Problem::invalid(message)));
        settings.check().map_err(|problem| {
            let key = keys.iter().find(|key| problem.field.as_deref() == Some(key.get_ref()));
            at(key.map_or(name.span(), Spanned::span).start)(problem)
        })?;
        let code = match (code, code_file) {
            (Some(code), None) => Some((code.span().start, code.into_inner())),
            (None, Some(file)) => {
                let start = file.span().start;
                Some((start, self.code_in(file.get_ref()).map_err(at(start))?))
            }
            (Some(_), Some(file)) => {
                return refuse(file.span().start, "Give `code` or `code_file`, not both.");
            }
            (None, None) => None,
        };
        let task = match (kind, code, source_columns) {
            (NodeKind::Sync, Some((start, code)), columns) => {
                let source_columns = columns.map(Spanned::into_inner).unwrap_or_default();
                let job = sync_job(&code).map_err(at(start))?;
                Task::Sync { job: Box::new(SyncJob { source_columns, ..job }) }
            }
            (
                NodeKind::Sync
                | NodeKind::DatabaseSync
                | NodeKind::Sql
                | NodeKind::Shell
                | NodeKind::Python,
                None,
                _,
            ) => {
                return refuse(name.span().start, "`code` or `code_file` is missing.");
            }
            (_, _, Some(columns)) => {
                return refuse(columns.span().start, "Only a sync has `source_columns`.");
            }
            (NodeKind::DatabaseSync, Some((start, code)), None) => {
                let sync = DatabaseSync::from_json(&code).map_err(at(start))?;
                Task::DatabaseSync { sync: Box::new(sync) }
            }
            (NodeKind::Sql, Some((_, code)), None) => Task::Sql { code },
            (NodeKind::Shell, Some((_, code)), None) => Task::Shell { code },
            (NodeKind::Python, Some((_, code)), None) => Task::Python { code },
            (NodeKind::ZeroLoad, Some((start, code)), None) if !code.trim().is_empty() => {
                return refuse(start, "A zero-load node runs no code.");
            }
            (NodeKind::ZeroLoad, _, None) => Task::ZeroLoad,
        };
        Ok(Node { name: name.into_inner(), task, after, position, settings })
    }

    /// Every member can read a node's code, so a file from elsewhere must not pull in a key or
    /// a login.
    fn code_in(&self, name: &str) -> Result<String> {
        let ending = Path::new(name).extension().unwrap_or_default().to_ascii_lowercase();
        if !["sql", "json", "sh", "py"].iter().any(|known| ending == *known) {
            return Err(Problem::invalid("A `code_file` ends in .sh, .py, .sql or .json."));
        }
        with_plain_line_ends(&self.path.with_file_name("").join(name))
    }

    /// Reads a table's `own` keys as one thing, and all others as settings.
    fn split<H: DeserializeOwned, S: DeserializeOwned>(
        &self,
        table: Spanned<DeTable<'a>>,
        own: &[&str],
    ) -> Result<(H, S)> {
        let span = table.span();
        let (mut head, mut settings) = (DeTable::new(), DeTable::new());
        for (key, mut value) in table.into_inner() {
            self.spell_out(key.get_ref(), &mut value);
            let part = if own.contains(&&**key.get_ref()) { &mut head } else { &mut settings };
            part.insert(key, value);
        }
        let part = |table| Deserializer::from(Spanned::new(span.clone(), table));
        // A misspelt key is reported before the one that is then missing.
        let keys: Vec<_> = settings.keys().map(Spanned::span).collect();
        let settings = S::deserialize(part(settings)).map_err(|error| {
            let is_at_top = error.span().is_some_and(|span| keys.contains(&span));
            self.refusal(&error, if is_at_top { own } else { &[] })
        })?;
        Ok((H::deserialize(part(head)).map_err(|error| self.refusal(&error, &[]))?, settings))
    }

    /// Turns the short ways to write a value into the API's.
    fn spell_out(&self, key: &str, value: &mut Spanned<DeValue<'a>>) {
        let span = value.span();
        let word = |word: &'static str| Spanned::new(span.clone(), word.into());
        let taken = |value: &mut DeValue<'a>| {
            Spanned::new(span.clone(), mem::replace(value, DeValue::Boolean(false)))
        };
        match (key, value.get_mut()) {
            ("schedule", text @ DeValue::String(_)) => {
                let cron = Spanned::new(span.clone(), DeValue::String("cron".into()));
                let keys = [(word("cycle"), cron), (word("expression"), taken(text))];
                *text = DeValue::Table(DeTable::from_iter(keys));
            }
            ("kind" | "mode" | "rerun", DeValue::String(word)) => {
                *word = word.to_lowercase().into()
            }
            ("after", one @ DeValue::String(_)) => {
                *one = DeValue::Array(DeArray::from_iter([taken(one)]));
            }
            ("params", DeValue::Table(params)) => {
                let is_scalar = |it: &DeValue| !it.is_str() && !it.is_array() && !it.is_table();
                for (_, value) in params.iter_mut().filter(|(_, it)| is_scalar(it.get_ref())) {
                    *value.get_mut() =
                        DeValue::String(self.text[value.span()].replace('_', "").into());
                }
            }
            ("effective", DeValue::Table(ends)) => {
                for end in ends.iter_mut().map(|(_, end)| end) {
                    let written = self.text[end.span()].trim_matches(['"', '\'']);
                    if let Ok(day) = parse_bizdate(written) {
                        *end.get_mut() = DeValue::String(day.to_string().into());
                    }
                }
            }
            (_, other) => quote_dates(other),
        }
    }

    /// `siblings` are keys that the table may have besides those that the error lists.
    fn refusal(&self, error: &Error, siblings: &[&str]) -> Problem {
        let message = error.message().trim();
        let mut quoted = message.split('`').skip(1).step_by(2);
        let problem = match (message.split(" `").next(), quoted.next()) {
            (Some("unknown field"), Some(key)) => {
                let known: Vec<_> = siblings.iter().copied().chain(quoted).collect();
                Problem::invalid(format!("There is no key `{key}` here."))
                    .fix(format!("The keys are {}.", known.join(", ")))
                    .suggest(key, known)
            }
            (Some("unknown variant"), Some(word)) => {
                let known: Vec<_> = quoted.collect();
                Problem::invalid(format!("`{word}` is not one of {}.", known.join(", ")))
                    .suggest(word, known)
            }
            (Some("missing field"), Some(key)) => Problem::invalid(format!("`{key}` is missing.")),
            _ => Problem::invalid(format!("{}.", in_plain_words(message.trim_end_matches('.')))),
        };
        self.placed(error.span().map_or(0, |span| span.start), problem)
    }

    fn placed(&self, offset: usize, problem: Problem) -> Problem {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        prefixed(problem, format!("{}, line {line}, column {column}", self.name()))
    }

    fn name(&self) -> String {
        format!("`{}`", self.path.display())
    }
}

fn prefixed(problem: Problem, place: String) -> Problem {
    let inner = problem.position.map(|at| format!(", line {} of its code", at.line));
    let message = format!("{place}{}: {}", inner.unwrap_or_default(), problem.message);
    Problem { message, position: None, ..problem }
}

/// The parser names what it expected by Rust's types.
fn in_plain_words(message: &str) -> String {
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message.into() };
    let expected = match expected {
        "u8" | "u32" | "u64" => "a whole number that is not negative",
        "i8" | "i32" => "a whole number",
        "a sequence" => "a list",
        "a map" => "a table, such as { name = \"value\" }",
        _ if expected.starts_with("struct ") || expected.contains(" enum ") => "a table",
        _ => expected,
    };
    format!("{found}, expected {expected}")
}

fn items(value: Spanned<DeValue>) -> Vec<Spanned<DeValue>> {
    let span = value.span();
    match value.into_inner() {
        DeValue::Array(items) => items.into_iter().collect(),
        one => vec![Spanned::new(span, one)],
    }
}

/// TOML has dates and times of its own, which the API takes as text, and without seconds.
fn quote_dates(value: &mut DeValue) {
    match value {
        DeValue::Datetime(moment) => {
            let text = moment.to_string();
            let short = text.strip_suffix(":00").filter(|time| time.len() == "00:00".len());
            *value = DeValue::String(short.unwrap_or(&text).to_owned().into());
        }
        DeValue::Array(items) => items.iter_mut().for_each(|it| quote_dates(it.get_mut())),
        DeValue::Table(table) => table.iter_mut().for_each(|(_, it)| quote_dates(it.get_mut())),
        _ => {}
    }
}

fn sync_job(code: &str) -> Result<SyncJob> {
    let script = script::parse_draft(code, &Params::new())?;
    if !script.inline_sources.is_empty() {
        return Err(Problem::invalid(
            "The job has an address or credentials of its own, which a workflow never stores.",
        )
        .fix(
            "Register them with `headrace source add`, and name that as the job's `datasource`.",
        ));
    }
    Ok(script.job)
}
