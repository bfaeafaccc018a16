//! Which field feeds which column.

use std::collections::HashMap;

use headrace_api::{
    Problem, Result,
    job::LogEntry,
    sync::{Field, FileReader},
    table::Column,
    words::count,
};

use super::{Feed, Layout, Wanted, key};

const MOST_NAMES_LISTED: usize = 10;

pub(super) fn choose(
    name: &str,
    layout: &mut Layout,
    wanted: Wanted,
    first: Option<&Layout>,
) -> Result<Vec<Feed>> {
    // As in a file that was cut into parts, of which only the first has the header.
    let continued = first.filter(|first| {
        first.header.is_some() && layout.header.is_none() && first.fields == layout.fields
    });
    if let Some(first) = continued {
        layout.width = first.width;
        return Ok(first.feeds.clone());
    }
    let file = File::new(name, layout);
    let feeds = match first {
        Some(first) if first.header.is_some() && layout.header.is_some() => {
            file.following(first)?
        }
        _ if wanted.reader.columns.is_empty() => file.unlisted(wanted)?,
        _ => file.listed(wanted)?,
    };
    if let Some(first) = first.filter(|first| first.feeds.len() != feeds.len()) {
        return Err(file.wrong_width(&format!("the first file has {}", first.feeds.len())));
    }
    let mut is_read = vec![false; layout.width];
    for feed in &feeds {
        if let Feed::Field(field) = feed
            && let Some(is_read) = is_read.get_mut(*field)
        {
            *is_read = true;
        }
    }
    let is_new = |field: &usize| match (first, layout.label(*field)) {
        (None, _) => true,
        (Some(first), Some(label)) => {
            !first.header.iter().flatten().any(|known| known == label || key(known) == key(label))
        }
        (Some(first), None) => *field >= first.width,
    };
    let unread: Vec<_> =
        (0..layout.width).filter(|field| !is_read[*field]).filter(is_new).collect();
    if !unread.is_empty() {
        let names = listed(unread.iter().map(|field| layout.column(*field).name));
        let fields = count(unread.len() as u64, "field");
        layout
            .notes
            .push(LogEntry::warn(format!("The job leaves out {fields} of `{name}`: {names}.")));
    }
    Ok(feeds)
}

/// For a file that has nothing to check them against.
pub(super) fn by_position(reader: &FileReader, fields: usize) -> Vec<Feed> {
    if reader.columns.is_empty() {
        return (0..fields).map(Feed::Field).collect();
    }
    let feed = |(position, field): (usize, &Field)| match field {
        Field::Index(index) => Feed::Field(*index as usize),
        Field::Name(_) => Feed::Field(position),
        Field::Constant(text) => Feed::Constant(text.clone()),
    };
    reader.columns.iter().map(|column| &column.field).enumerate().map(feed).collect()
}

struct File<'a> {
    name: &'a str,
    layout: &'a Layout,
    fields_by_key: HashMap<String, Vec<usize>>,
}

impl<'a> File<'a> {
    fn new(name: &'a str, layout: &'a Layout) -> Self {
        let mut fields_by_key: HashMap<_, Vec<_>> = HashMap::new();
        for field in 0..layout.width {
            if let Some(label) = layout.label(field) {
                fields_by_key.entry(key(label)).or_default().push(field);
            }
        }
        Self { name, layout, fields_by_key }
    }

    fn named(&self, label: &str) -> &[usize] {
        self.fields_by_key.get(&key(label)).map_or(&[], Vec::as_slice)
    }

    /// The one field of this name. Among several that are alike, its exact spelling decides.
    fn field(&self, label: &str) -> Result<Feed> {
        let (name, alike) = (self.name, self.named(label));
        let is_exact = |field: &usize| self.layout.label(*field) == Some(label.trim());
        let exact: Vec<usize> = alike.iter().copied().filter(is_exact).collect();
        let labels = || self.layout.header.iter().flatten().map(String::as_str);
        match (alike, &exact[..]) {
            ([field], _) | (_, [field]) => Ok(Feed::Field(*field)),
            ([], _) if self.lies_in_folder_of(label) => Err(Problem::invalid(format!(
                "`{name}` has `{label}` only in its folder's name, which is not read as a column."
            ))
            .fix("Read one folder in each run, and give its value as a constant or as the partition.")),
            ([], _) => Err(Problem::invalid(format!(
                "The header of `{name}` has no column `{label}`."
            ))
            .fix("Have it added to the file, or change the job's columns. Check the delimiter too.")
            .suggest(label, labels())
            .row_data(super::excerpt(self.layout.header.as_deref().unwrap_or_default()))),
            _ => Err(Problem::invalid(format!(
                "The header of `{name}` has `{label}` more than once."
            ))
            .fix("Rename one of them, or choose fields by index.")),
        }
        .map_err(|problem| problem.field("columns"))
    }

    /// As in `dt=2027/part-0.parquet`, where Hive and Spark keep a partition's value.
    fn lies_in_folder_of(&self, label: &str) -> bool {
        let mut folders = self.name.rsplit('/').skip(1).filter_map(|folder| folder.split_once('='));
        folders.any(|(column, _)| key(column) == key(label))
    }

    fn following(&self, first: &Layout) -> Result<Vec<Feed>> {
        let same_label = |field| first.label(field).map(key) == self.layout.label(field).map(key);
        if first.width == self.layout.width && (0..first.width).all(same_label) {
            return Ok(first.feeds.clone());
        }
        let follow = |feed: &Feed| match feed {
            Feed::Constant(_) => Ok(feed.clone()),
            Feed::Field(field) => match first.label(*field) {
                Some(label) => self.field(label),
                None if *field < self.layout.width && same_label(*field) => Ok(feed.clone()),
                None => self.field(&first.column(*field).name),
            },
        };
        first.feeds.iter().map(follow).collect()
    }

    fn unlisted(&self, wanted: Wanted) -> Result<Vec<Feed>> {
        let (expected, width) = (wanted.expected, self.layout.width);
        let in_order = by_position(wanted.reader, width);
        let named = expected.iter().filter(|column| !self.named(&column.name).is_empty()).count();
        let is_in_place = |(position, column): (usize, &Column)| {
            let fields = self.named(&column.name);
            fields.is_empty() || fields.contains(&position)
        };
        if expected.is_empty()
            || (width == expected.len() && expected.iter().enumerate().all(is_in_place))
        {
            Ok(in_order)
        } else if named * 2 >= expected.len() || width == expected.len() {
            expected.iter().map(|column| self.field(&column.name)).collect()
        } else {
            Err(self
                .wrong_width(&format!("the job fills {}", count(expected.len() as u64, "column"))))
        }
    }

    fn listed(&self, wanted: Wanted) -> Result<Vec<Feed>> {
        let feed = |(position, field): (usize, &Field)| match field {
            Field::Constant(text) => Ok(Feed::Constant(text.clone())),
            Field::Name(label) => self.field(label),
            Field::Index(index) if (*index as usize) < self.layout.fields => {
                self.check_not_crossed(*index as usize, position, wanted)?;
                Ok(Feed::Field(*index as usize))
            }
            Field::Index(index) => Err(self
                .wrong_width(&format!("the job reads the one of index {index}, counting from 0"))),
        };
        wanted.reader.columns.iter().map(|column| &column.field).enumerate().map(feed).collect()
    }

    /// Refuses an index that has come to hold another of the job's columns.
    fn check_not_crossed(&self, field: usize, position: usize, wanted: Wanted) -> Result<()> {
        let Some(target) = wanted.expected.get(position) else { return Ok(()) };
        let own = self.named(&target.name);
        if own.is_empty() || own.contains(&field) {
            return Ok(());
        }
        match wanted.expected.iter().find(|other| self.named(&other.name).contains(&field)) {
            None => Ok(()),
            Some(other) => Err(Problem::invalid(format!(
                "The job fills `{}` from index {field}, but the header of `{}` has `{}` there.",
                target.name, self.name, other.name
            ))
            .fix("Choose the fields by name, or list none, and their order won't matter.")
            .field("columns")),
        }
    }

    fn wrong_width(&self, but: &str) -> Problem {
        let (name, width) = (self.name, self.layout.width);
        let fields = count(width as u64, "field");
        let problem = if self.layout.header.is_some() {
            Problem::invalid(format!("The header of `{name}` has {fields}, but {but}.")).fix(
                "Check the delimiter and the job's columns. If that line is no header, skip it (in JSON `skipLines`) and turn the header off.",
            )
        } else {
            Problem::invalid(format!("The rows of `{name}` have {fields}, but {but}."))
                .fix("Check the delimiter, the lines to skip and the job's columns.")
        };
        problem.field(if width == 1 { "format.delimiter" } else { "columns" })
    }
}

fn listed(names: impl ExactSizeIterator<Item = String>) -> String {
    let more = if names.len() > MOST_NAMES_LISTED { ", …" } else { "" };
    let names: Vec<_> = names.take(MOST_NAMES_LISTED).map(|name| format!("`{name}`")).collect();
    names.join(", ") + more
}
