//! A reply's JSON: its records, and the envelope around them.

use std::ops::Range;

use headrace_api::{
    Problem, ProblemKind, Result,
    words::{either, grouped},
};
use serde::de::IgnoredAny;

use crate::{file::name_key, records::object};

/// The path of a reply itself.
pub const WHOLE: &str = "$";
const MAX_RECORDS: usize = 1_000_000;
/// An envelope is small. These only bound the search in a reply that is none.
const MOST_LEVELS: usize = 5;
const MOST_MEMBERS: usize = 10_000;
const MOST_PATH_BYTES: usize = 256;
const USUAL_LISTS: [&str; 8] =
    ["data", "items", "results", "records", "value", "values", "rows", "content"];
const OTHER_LISTS: [&str; 5] = ["errors", "warnings", "messages", "links", "included"];

#[derive(Default)]
pub struct Page {
    body: String,
    records: Vec<Range<usize>>,
    /// Each value that is no object, by its path.
    envelope: Vec<(String, Range<usize>)>,
}

impl Page {
    /// `path` leads to the records. If it is blank, it is set to where they are found.
    pub fn parse(name: &str, body: Vec<u8>, path: &mut String) -> Result<Self> {
        let mut body = String::from_utf8(body).map_err(|_| not_json(name, ""))?;
        body.truncate(body.trim_end().len());
        body.drain(
            ..body.len() - body.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']).len(),
        );
        let mut envelope = Vec::new();
        if body.starts_with('{') {
            flatten(&body, &body, "", 1, &mut envelope).map_err(|_| not_json(name, &body))?;
        } else if !body.starts_with('[') {
            return Err(not_json(name, &body));
        }
        let mut page = Self { body, records: Vec::new(), envelope };
        if page.body == "{}" {
            return Ok(Self::default());
        }
        if path.is_empty() {
            *path = page.find_records(name)?;
        }
        page.records = page.records_at(name, steps(path))?;
        let is_record =
            |member: &str| steps(path).is_empty() || object::after(member, steps(path)).is_some();
        page.envelope.retain(|(member, _)| !is_record(member));
        match page.error().filter(|_| page.records.is_empty()) {
            Some(key) => Err(reports_error(name, key)),
            None => Ok(page),
        }
    }

    pub fn records(&self) -> impl ExactSizeIterator<Item = &str> + DoubleEndedIterator {
        self.records.iter().map(|place| &self.body[place.clone()])
    }

    pub fn bytes(&self) -> usize {
        self.body.len()
    }

    pub fn skip(&mut self, records: usize) {
        self.records.drain(..records);
    }

    /// The paths and the JSON of the values beside the records.
    pub fn envelope(&self) -> impl Iterator<Item = (&str, &str)> {
        self.envelope.iter().map(|(path, place)| (path.as_str(), &self.body[place.clone()]))
    }

    pub fn at(&self, path: &str) -> Option<&str> {
        let known = self.envelope().find(|(member, _)| *member == steps(path));
        known.map(|(_, json)| json).or_else(|| object::at(&self.body, steps(path)))
    }

    fn records_at(&self, name: &str, path: &str) -> Result<Vec<Range<usize>>> {
        let mut records = Vec::new();
        match self.at(path) {
            Some(list) if list.starts_with('[') => {
                let keep = |item: &str| {
                    if records.len() <= MAX_RECORDS {
                        records.push(object::place(item, &self.body));
                    }
                };
                object::each_item(list, keep).ok_or_else(|| not_json(name, &self.body))?;
            }
            Some(one) if one.starts_with('{') => records.push(object::place(one, &self.body)),
            Some("null") => {}
            _ => return Err(self.no_records(name, &format!("has no records at `{path:.100}`"))),
        }
        if records.len() > MAX_RECORDS {
            let message = format!(
                "A reply for `{name}` has more than {} records.",
                grouped(MAX_RECORDS as u64)
            );
            return Err(Problem::new(ProblemKind::TooLarge, message).fix("Ask for smaller pages."));
        }
        Ok(records)
    }

    /// The paths of the lists that start with an object, or are empty.
    fn lists(&self) -> impl Iterator<Item = &str> {
        let is_list = |json: &str| {
            json.strip_prefix('[').is_some_and(|it| it.trim_start().starts_with(['{', ']']))
        };
        let lists = self.envelope().filter(move |(_, json)| is_list(json)).map(|(path, _)| path);
        lists.filter(|path| !OTHER_LISTS.contains(&last_key(path).as_str()))
    }

    fn find_records(&self, name: &str) -> Result<String> {
        let resource = name_key(name.trim_end_matches('/').rsplit('/').next().unwrap_or_default());
        let all: Vec<_> = self.lists().collect();
        let is_usual = |key: String| key == resource || USUAL_LISTS.contains(&key.as_str());
        let usual: Vec<_> = all.iter().copied().filter(|path| is_usual(last_key(path))).collect();
        match (&all[..], &usual[..]) {
            _ if self.body.starts_with('[') => Ok(WHOLE.into()),
            (_, []) if self.envelope().any(|(path, _)| path == "id") => {
                Err(self.no_records(name, "looks like one record"))
            }
            ([only], _) | (_, [only]) => Ok((*only).into()),
            ([], _) => Err(self.no_records(name, "has no list of objects")),
            _ => Err(self.no_records(name, "has several lists")),
        }
    }

    fn no_records(&self, name: &str, has: &str) -> Problem {
        if let Some(key) = self.error() {
            return reports_error(name, key);
        }
        let lists = self.lists().take(5).chain([WHOLE]).map(|path| format!("`{path}`"));
        Problem::invalid(format!("A reply for `{name}` {has}."))
            .fix(format!(
                "Set the path to the records, such as {} for the whole reply.",
                either(lists)
            ))
            .field("settings.records")
    }

    /// Some APIs answer 200 OK whatever happens.
    fn error(&self) -> Option<&str> {
        let keys = self.envelope().filter_map(|(path, json)| Some((path.split('.').next()?, json)));
        keys.into_iter().find(|(key, json)| tells_of_failure(key, json)).map(|(key, _)| key)
    }
}

fn tells_of_failure(key: &str, json: &str) -> bool {
    let value = json.trim_matches('"');
    match name_key(key).as_str() {
        "error" | "errors" | "errcode" | "errorcode" => {
            let all_well = ["", "null", "false", "[]", "200", "ok", "success"];
            !all_well.contains(&value.trim_start_matches('0').to_lowercase().as_str())
        }
        "ok" | "success" => value == "false",
        "code" | "status" | "statuscode" => {
            ["error", "fail", "failed", "failure"].iter().any(|it| value.eq_ignore_ascii_case(it))
                || matches!(value.parse::<u16>(), Ok(400..600))
        }
        _ => false,
    }
}

/// A path without the `$.` that JSONPath starts it with.
fn steps(path: &str) -> &str {
    object::after(path, WHOLE).unwrap_or(path)
}

/// In lower case, and without separators.
pub fn last_key(path: &str) -> String {
    name_key(path.rsplit('.').next().unwrap_or_default())
}

fn flatten(
    body: &str,
    json: &str,
    parent: &str,
    level: usize,
    members: &mut Vec<(String, Range<usize>)>,
) -> Result<(), String> {
    object::each_member(json, |key, value| {
        if members.len() >= MOST_MEMBERS || parent.len() + key.len() > MOST_PATH_BYTES {
            return;
        }
        let (path, value) = (format!("{parent}{key}"), value.get());
        if !value.starts_with('{') {
            members.push((path, object::place(value, body)));
        } else if level < MOST_LEVELS {
            let _ = flatten(body, value, &(path + "."), level + 1, members);
        }
    })
}

fn not_json(name: &str, body: &str) -> Problem {
    let error = serde_json::from_str::<IgnoredAny>(body).err();
    let error = error.filter(|_| body.starts_with(['{', '[']));
    if error.as_ref().is_some_and(serde_json::Error::is_eof) {
        return Problem::interrupted(format!("A reply for `{name}` ends before its JSON does."))
            .fix("Check the network and the server, then try again.")
            .field("table");
    }
    let is_not = match error {
        Some(error) => format!("valid JSON at line {}, column {}", error.line(), error.column()),
        None => "a JSON object or array in UTF-8".into(),
    };
    Problem::invalid(format!("A reply for `{name}` is not {is_not}."))
        .fix("Check the path and the login. For CSV or JSON Lines, use an HttpFile data source.")
        .field("table")
}

fn reports_error(name: &str, key: &str) -> Problem {
    Problem::unavailable(format!("A reply for `{name}` has `{key}`, which tells of a failure."))
        .fix("Check the path, its parameters and the login, or try again later.")
        .field("table")
}
