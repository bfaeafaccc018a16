//! Which source column fills which target column.

use headrace_api::{
    params::sql_string,
    source::{SourceColumn, SourceKind},
    sync::{FileColumn, Reader, SyncJob},
    table::{Column, ColumnType, MAX_COLUMNS},
};

/// What fills a target column.
#[derive(Debug, Clone, PartialEq)]
pub enum Input {
    /// The source's column in this position.
    Column(usize),
    Constant(String),
    /// A MySQL expression, from a job that was written as JSON.
    Expression(String),
    /// A column or field that the source doesn't have.
    Missing(Missing),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Missing {
    Column(String),
    Field(u32),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Pair {
    pub input: Input,
    pub target: String,
}

/// The columns on both sides of a sync.
#[derive(Debug, Clone, PartialEq)]
pub struct Sides {
    pub kind: SourceKind,
    pub source: Vec<SourceColumn>,
    /// Without the partition columns.
    pub target: Vec<Column>,
    /// Whether the source's columns are a guess.
    pub assumed: bool,
}

impl Sides {
    /// For a source that can't be read now, such as a file that arrives tomorrow: it is taken to
    /// have the columns that the job names, and one for each of the target's.
    pub fn assumed(reader: &Reader, target: Vec<Column>) -> Self {
        let names: Vec<String> = match reader {
            Reader::Mysql(reader) => {
                let is_target = |name: &str| target.iter().any(|column| same(&column.name, name));
                let listed = reader.columns.iter().filter_map(|item| column_name(item));
                let targets = target.iter().map(|column| column.name.as_str());
                targets.chain(listed.filter(|name| !is_target(name))).map(Into::into).collect()
            }
            Reader::HttpFile(reader) => {
                let listed = reader.columns.iter().filter_map(|column| match column {
                    FileColumn::Field(index) => Some(*index as usize + 1),
                    FileColumn::Constant(_) => None,
                });
                let fields = listed.fold(target.len(), usize::max);
                (0..fields.min(MAX_COLUMNS)).map(unnamed_field).collect()
            }
        };
        let column = |name| SourceColumn {
            name,
            source_type: String::new(),
            column_type: ColumnType::String,
            primary_key: false,
        };
        Self {
            kind: reader.kind(),
            source: names.into_iter().map(column).collect(),
            target,
            assumed: true,
        }
    }

    fn source_named(&self, name: &str) -> Option<usize> {
        self.source.iter().position(|column| same(&column.name, name))
    }

    pub fn has_target(&self, name: &str) -> bool {
        self.target.iter().any(|column| same(&column.name, name))
    }

    pub fn by_name(&self) -> Vec<Pair> {
        let pair = |Column { name, .. }: &Column| {
            Some(Pair { input: Input::Column(self.source_named(name)?), target: name.clone() })
        };
        self.target.iter().filter_map(pair).collect()
    }

    pub fn by_position(&self) -> Vec<Pair> {
        let inputs = (0..self.source.len()).map(Input::Column);
        inputs
            .zip(&self.target)
            .map(|(input, to)| Pair { input, target: to.name.clone() })
            .collect()
    }

    /// By name, or by position where no names match.
    pub fn suggested(&self) -> Vec<Pair> {
        Some(self.by_name()).filter(|pairs| !pairs.is_empty()).unwrap_or_else(|| self.by_position())
    }

    /// The job's pairs. An empty list on either side stands for all of that side's columns.
    pub fn pairs_of(&self, job: &SyncJob) -> Vec<Pair> {
        let inputs: Vec<Input> = match &job.reader {
            reader if reader.column_count() == 0 => {
                (0..self.source.len()).map(Input::Column).collect()
            }
            Reader::Mysql(reader) => {
                reader.columns.iter().map(|item| self.sql_input(item)).collect()
            }
            Reader::HttpFile(reader) => {
                reader.columns.iter().map(|item| self.file_input(item)).collect()
            }
        };
        let targets: Vec<String> = match job.writer.columns.as_slice() {
            [] => self.target.iter().map(|column| column.name.clone()).collect(),
            listed => listed.iter().map(|name| name.to_lowercase()).collect(),
        };
        inputs.into_iter().zip(targets).map(|(input, target)| Pair { input, target }).collect()
    }

    fn sql_input(&self, item: &str) -> Input {
        let name = column_name(item);
        match (self.source_named(name.unwrap_or(item)), name, constant(item)) {
            (Some(index), ..) => Input::Column(index),
            (None, Some(name), _) => Input::Missing(Missing::Column(name.into())),
            (None, None, Some(text)) => Input::Constant(text),
            (None, None, None) => Input::Expression(item.into()),
        }
    }

    fn file_input(&self, column: &FileColumn) -> Input {
        match *column {
            FileColumn::Field(index) if (index as usize) < self.source.len() => {
                Input::Column(index as usize)
            }
            FileColumn::Field(index) => Input::Missing(Missing::Field(index)),
            FileColumn::Constant(ref text) => Input::Constant(text.clone()),
        }
    }

    /// Writes the pairs into the job as two explicit lists.
    pub fn store(&self, pairs: &[Pair], job: &mut SyncJob) {
        job.writer.columns.clear();
        match &mut job.reader {
            Reader::Mysql(reader) => reader.columns.clear(),
            Reader::HttpFile(reader) => reader.columns.clear(),
        }
        for Pair { input, target } in pairs {
            match (&mut job.reader, input) {
                (Reader::Mysql(reader), Input::Column(index)) => {
                    reader.columns.push(self.source[*index].name.clone());
                }
                (Reader::Mysql(reader), Input::Constant(text)) => {
                    reader.columns.push(sql_string(text))
                }
                (
                    Reader::Mysql(reader),
                    Input::Expression(sql) | Input::Missing(Missing::Column(sql)),
                ) => {
                    reader.columns.push(sql.clone());
                }
                (Reader::HttpFile(reader), Input::Column(index)) => {
                    reader.columns.push(FileColumn::Field(*index as u32));
                }
                (Reader::HttpFile(reader), Input::Constant(text)) => {
                    reader.columns.push(FileColumn::Constant(text.clone()));
                }
                (Reader::HttpFile(reader), Input::Missing(Missing::Field(index))) => {
                    reader.columns.push(FileColumn::Field(*index));
                }
                // The input belongs to the other kind of source.
                _ => continue,
            }
            job.writer.columns.push(target.clone());
        }
    }

    /// The pairs with `target` filled by `input`, or by nothing, in the table's order.
    pub fn with(&self, mut pairs: Vec<Pair>, target: &str, input: Option<Input>) -> Vec<Pair> {
        pairs.retain(|pair| pair.target != target);
        pairs.extend(input.map(|input| Pair { input, target: target.into() }));
        self.in_order(pairs)
    }

    pub fn in_order(&self, mut pairs: Vec<Pair>) -> Vec<Pair> {
        pairs.sort_by_key(|pair| self.target.iter().position(|column| column.name == pair.target));
        pairs
    }

    /// Brings a job's mapping, which was made for `old` sides or for none, up to date.
    pub fn remap(&self, job: &mut SyncJob, old: Option<&Self>) {
        let pairs = match old {
            Some(old) if old == self && !job.writer.columns.is_empty() => self.pairs_of(job),
            Some(old) => self.carried_over(&old.pairs_of(job), old),
            None if job.writer.columns.is_empty() => self.suggested(),
            None => self.carried_over(&self.pairs_of(job), self),
        };
        self.store(&pairs, job);
    }

    /// What becomes of pairs made for `old` sides. Suggested ones are suggested again. Of those
    /// made by hand, each stays while both its ends do, and new target columns pair by name.
    fn carried_over(&self, pairs: &[Pair], old: &Self) -> Vec<Pair> {
        if self.kind != old.kind || old.in_order(pairs.to_vec()) == old.suggested() {
            return self.suggested();
        }
        let carry = |Pair { input, target }: &Pair| {
            let input = match input {
                Input::Column(index) => Input::Column(self.successor(*index, old)?),
                Input::Missing(_) => return None,
                other => other.clone(),
            };
            self.has_target(target).then(|| Pair { input, target: target.clone() })
        };
        let added = self.by_name().into_iter().filter(|pair| !old.has_target(&pair.target));
        let carried = self.in_order(pairs.iter().filter_map(carry).chain(added).collect());
        if carried.is_empty() { self.suggested() } else { carried }
    }

    /// The column that continues one of `old`: its namesake or, when a file's header has just
    /// been turned on or off, the field in the same position.
    fn successor(&self, index: usize, old: &Self) -> Option<usize> {
        let name = &old.source[index].name;
        self.source_named(name).or_else(|| {
            let names = [name, &self.source.get(index)?.name];
            names.contains(&&unnamed_field(index)).then_some(index)
        })
    }
}

fn same(name: &str, other: &str) -> bool {
    name.to_lowercase() == other.to_lowercase()
}

fn unnamed_field(index: usize) -> String {
    format!("_c{index}")
}

/// The column that a MySQL select item names, if it is just a name.
fn column_name(item: &str) -> Option<&str> {
    let quoted = item.strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
    let is_word = item.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && item.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !["null", "true", "false", "current_date", "current_timestamp"]
            .contains(&&*item.to_lowercase());
    quoted.filter(|name| !name.contains('`')).or(is_word.then_some(item))
}

/// The text that `sql_string` turns into this select item, if there is one.
fn constant(item: &str) -> Option<String> {
    let mut rest = item.strip_prefix('\'')?.strip_suffix('\'')?.chars();
    let mut text = String::new();
    while let Some(next) = rest.next() {
        text.push(if next == '\\' { rest.next()? } else { next });
    }
    (sql_string(&text) == item).then_some(text)
}

#[cfg(test)]
mod tests;
