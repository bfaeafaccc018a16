//! Which key feeds which column.

use std::collections::HashMap;

use headrace_api::{Problem, Result, source::SourceColumn, sync::Field, table::ColumnType};

use crate::file::header::{Feed, Wanted, key};

pub struct Keys {
    /// The keys that are read. A feed's field is a position among them.
    pub read: Vec<String>,
    pub feeds: Vec<Feed>,
    /// Those of the first lines.
    seen: Vec<String>,
    exact: HashMap<String, Option<usize>>,
    alike: HashMap<String, usize>,
}

impl Keys {
    /// A key that the first lines lack may still come.
    pub fn choose(file: &str, seen: Vec<String>, wanted: Wanted) -> Result<Self> {
        let fields: Vec<Field> = match (&wanted.reader.columns[..], wanted.expected) {
            ([], []) => seen.iter().cloned().map(Field::Name).collect(),
            ([], expected) => expected.iter().map(|to| Field::Name(to.name.clone())).collect(),
            (listed, _) => listed.iter().map(|column| column.field.clone()).collect(),
        };
        let mut keys = Self {
            read: Vec::new(),
            feeds: Vec::new(),
            exact: seen.iter().map(|name| (name.clone(), None)).collect(),
            alike: HashMap::new(),
            seen,
        };
        for field in fields {
            let feed = match field {
                Field::Constant(text) => Feed::Constant(text),
                Field::Name(name) => keys.add(keys.spelled(file, name)?),
                Field::Index(index) => keys.add(keys.at(file, index)?),
            };
            keys.feeds.push(feed);
        }
        keys.check_not_renamed(file, wanted)?;
        Ok(keys)
    }

    /// The position of a line's key among those that are read.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.exact.get(name).copied().unwrap_or_else(|| self.alike.get(&key(name)).copied())
    }

    pub fn columns(&self) -> Vec<SourceColumn> {
        let describe = |feed: &Feed| match feed {
            Feed::Field(position) => column(&self.read[*position]),
            Feed::Constant(text) => column(&format!("'{text}'")),
        };
        self.feeds.iter().map(describe).collect()
    }

    pub fn available(&self) -> Vec<SourceColumn> {
        self.seen.iter().chain(self.unseen()).map(|name| column(name)).collect()
    }

    fn unseen(&self) -> impl Iterator<Item = &String> {
        self.read.iter().filter(|name| !self.seen.contains(name))
    }

    fn add(&mut self, name: String) -> Feed {
        let known = self.exact.get(&name).copied().flatten();
        Feed::Field(known.unwrap_or_else(|| {
            let position = self.read.len();
            self.alike.entry(key(&name)).or_insert(position);
            self.exact.insert(name.clone(), Some(position));
            self.read.push(name);
            position
        }))
    }

    /// As the file spells it.
    fn spelled(&self, file: &str, name: String) -> Result<String> {
        if self.exact.contains_key(&name) {
            return Ok(name);
        }
        let wanted = key(&name);
        match self.seen.iter().filter(|seen| key(seen) == wanted).collect::<Vec<_>>()[..] {
            [] => Ok(name),
            [only] => Ok(only.clone()),
            _ => Err(Problem::invalid(format!("`{file}` has several keys like `{name}`."))
                .fix("List the one to read, in its exact spelling.")
                .field("columns")),
        }
    }

    fn at(&self, file: &str, index: u32) -> Result<String> {
        match self.seen.get(index as usize) {
            Some(name) => Ok(name.clone()),
            None if self.seen.is_empty() => Ok(format!("_c{index}")),
            None => Err(Problem::invalid(format!("`{file}` has no key of index {index}."))
                .fix("Choose the fields by name.")
                .field("columns")),
        }
    }

    /// A column without a key, beside a key without a column, would load as NULL by mistake.
    fn check_not_renamed(&self, file: &str, wanted: Wanted) -> Result<()> {
        let Some(missing) = self.unseen().next() else { return Ok(()) };
        let unread = || self.seen.iter().filter(|name| self.position(name).is_none());
        let problem =
            Problem::invalid(format!("The first lines of `{file}` have no key `{missing}`."))
                .fix("List the fields by name, as the file has them.")
                .field("columns");
        let is_deliberate =
            !wanted.reader.columns.is_empty() && self.unseen().count() < self.read.len();
        if unread().next().is_none() || is_deliberate {
            return Ok(());
        }
        Err(problem.suggest(missing, unread().map(String::as_str)))
    }
}

fn column(name: &str) -> SourceColumn {
    SourceColumn::new(name, "text", ColumnType::String)
}
