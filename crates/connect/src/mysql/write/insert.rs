//! Inserting many rows at a time, and finding the ones that the server won't take.
//!
//! A statement that fails is undone as a whole, so it is halved until one row is left. A warning
//! means that a value was changed, and counts as a failure.

use headrace_api::{Problem, Result, sync::LoadMode};

use super::{columns::Written, link::Link};
use crate::{
    Refusal, Staged,
    mysql::{
        sql::{TAG, quote},
        table::Name,
        wire::{Error, Row},
    },
};

const CLASH: &str = "Its key is already taken by another row.";
/// Warnings about the statement and not its values: deprecated syntax, and the binary log's format.
const HARMLESS: [u16; 3] = [1287, 1681, 1592];
/// After this many clashes in a row, the next rows likely clash too.
const STREAK: usize = 4;
/// As many warnings as any server lists.
const PROBE_ROWS: usize = 64;

/// Rows that wait to be inserted.
pub trait Pending: Sync {
    fn count(&self) -> usize;

    /// A row's number among all the job's.
    fn number(&self, index: usize) -> u64;

    /// Adds SQL that gives at least one and up to `most` rows from `start`, and tells how many.
    fn write(&self, start: usize, most: usize, sql: &mut String) -> usize;
}

pub struct Inserter {
    mode: LoadMode,
    /// From `INTO` to the list of columns.
    into: String,
    /// What follows the rows.
    tail: String,
    names: Vec<String>,
    /// How many rows to try next.
    stride: usize,
    /// Whether the savepoint is at the last statement that was kept.
    saved: bool,
}

struct Fault {
    column: Option<usize>,
    reason: String,
}

impl Inserter {
    /// `list` are the columns, and `new_value` gives the SQL for one's value in an upsert.
    pub fn new(
        table: &Name,
        list: &str,
        written: &Written,
        mode: LoadMode,
        new_value: impl Fn(&str) -> String,
    ) -> Self {
        let table = table.sql();
        let updated = written.columns.iter().filter(|column| column.updated);
        let names = updated.map(|column| quote(&column.declared.name));
        let updates: Vec<_> =
            names.map(|name| format!("{table}.{name} = {}", new_value(&name))).collect();
        let tail = match mode {
            LoadMode::Upsert => format!(" ON DUPLICATE KEY UPDATE {}", updates.join(", ")),
            _ => String::new(),
        };
        let names = written.columns.iter().map(|column| column.declared.name.clone()).collect();
        let into = format!("INTO {table} ({list}) ");
        Self { mode, into, tail, names, stride: usize::MAX, saved: false }
    }

    pub fn for_values(table: &Name, written: &Written, mode: LoadMode) -> Self {
        Self::new(table, &written.list(), written, mode, |name| format!("VALUES({name})"))
    }

    /// At most how many bytes a statement has beside its rows.
    pub fn overhead(&self) -> usize {
        self.into.len() + self.tail.len() + 64
    }

    /// Inserts the rows in order, refuses those that fail, and gives their numbers.
    pub async fn insert(
        &mut self,
        link: &mut Link,
        pending: &dyn Pending,
        rows: &mut dyn Staged,
    ) -> Result<Vec<u64>> {
        let mut refused = Vec::new();
        // Some row before `suspect` is known to fail, and all from `clean` to `next` went in.
        let (mut next, mut suspect, mut clean, mut clashes) = (0, 0, 0, 0);
        while next < pending.count() {
            let clashing =
                if clashes >= STREAK { self.clashing(link, pending, next).await? } else { 0 };
            let (count, fault) = match clashing {
                0 if suspect > next => {
                    self.attempt(link, pending, next, (suspect - next) / 2).await?
                }
                0 => self.attempt(link, pending, next, self.stride).await?,
                count => (count, Some(Fault { column: None, reason: CLASH.into() })),
            };
            if clashes >= STREAK && clashing == 0 {
                clashes = 0;
            }
            match fault {
                None => {
                    (next, clashes) = (next + count, 0);
                    self.stride = self.stride.saturating_mul(2);
                }
                Some(_) if count > 1 && clashing == 0 => suspect = next + count,
                Some(Fault { column, reason }) => {
                    for row in (next..next + count).map(|index| pending.number(index)) {
                        rows.refuse(Refusal { row, column, reason: reason.clone() })?;
                        refused.push(row);
                    }
                    let is_clash = reason == CLASH && self.mode == LoadMode::Insert;
                    clashes = if is_clash { clashes + 1 } else { 0 };
                    // The next failure is likely as far off as this one was.
                    self.stride = (next - clean).max(1);
                    next += count;
                    (clean, suspect) = (next, 0);
                }
            }
        }
        Ok(refused)
    }

    /// Tries up to `most` rows. Tells how many that were, and why none of them went in.
    async fn attempt(
        &mut self,
        link: &mut Link,
        pending: &dyn Pending,
        start: usize,
        most: usize,
    ) -> Result<(usize, Option<Fault>)> {
        let verb = if self.mode == LoadMode::Replace { "REPLACE" } else { "INSERT" };
        let (sql, count) = self.statement(link, verb, pending, start, most.max(1)).await?;
        let fault = match link.attempt(&sql).await? {
            Ok(outcome) => match changed_value(link, outcome.warnings).await? {
                Some(warning) => {
                    link.execute("ROLLBACK TO SAVEPOINT headrace").await?;
                    Some(self.fault(warning.number(1).unwrap_or_default(), warning.text(2)))
                }
                None => None,
            },
            Err(Error::Server(error)) if is_about_a_row(error.code, &error.state) => {
                Some(self.fault(error.code, &error.message))
            }
            Err(error) => return Err(link.failed(&error)),
        };
        self.saved = fault.is_some();
        Ok((count, fault))
    }

    /// How many of the next rows are shown by one statement to clash, every one. That saves a
    /// round trip for each when a job is run a second time.
    async fn clashing(
        &mut self,
        link: &mut Link,
        pending: &dyn Pending,
        start: usize,
    ) -> Result<usize> {
        let (sql, count) =
            self.statement(link, "INSERT IGNORE", pending, start, PROBE_ROWS).await?;
        let all_clash = match link.attempt(&sql).await? {
            Ok(outcome) if outcome.affected == 0 && usize::from(outcome.warnings) == count => {
                let warnings = link.query("SHOW WARNINGS").await?;
                warnings.iter().all(|warning| warning.number(1).and_then(reason) == Some(CLASH))
            }
            Ok(_) => false,
            Err(Error::Server(error)) if is_about_a_row(error.code, &error.state) => false,
            Err(error) => return Err(link.failed(&error)),
        };
        link.execute("ROLLBACK TO SAVEPOINT headrace").await?;
        Ok(if all_clash { count } else { 0 })
    }

    /// A statement that can be undone, and how many rows it has.
    async fn statement(
        &mut self,
        link: &mut Link,
        verb: &str,
        pending: &dyn Pending,
        start: usize,
        most: usize,
    ) -> Result<(String, usize)> {
        if !self.saved {
            link.execute("SAVEPOINT headrace").await?;
            self.saved = true;
        }
        let mut sql = format!("{verb} {TAG} {}", self.into);
        let count = pending.write(start, most.min(pending.count() - start), &mut sql);
        Ok((sql + &self.tail, count))
    }

    /// The server's words may quote values, so they only serve to find the column.
    fn fault(&self, code: u16, words: &str) -> Fault {
        let is_named = |name: &String| {
            let endings = [format!("'{name}' at row"), format!("`{name}` at row")];
            endings.iter().any(|ending| words.contains(ending))
                || words.starts_with(&format!("Column '{name}'"))
        };
        let unknown = || format!("The server refused it with MySQL error {code}.");
        Fault {
            column: self.names.iter().position(is_named),
            reason: reason(code).map_or_else(unknown, Into::into),
        }
    }
}

/// The first of the last statement's warnings that is about a value.
async fn changed_value(link: &mut Link, count: u16) -> Result<Option<Row>> {
    if count == 0 {
        return Ok(None);
    }
    let listed = link.query("SHOW WARNINGS").await?;
    let is_complete = listed.len() >= count.into();
    let is_harmless =
        |warning: &Row| warning.number(1).is_some_and(|code| HARMLESS.contains(&code));
    match listed.into_iter().find(|warning| !is_harmless(warning)) {
        None if !is_complete => {
            Err(Problem::unavailable("The server doesn't list all its warnings.")
                .fix("Add the session statement SET max_error_count = 10000.")
                .field("target.session_sql"))
        }
        found => Ok(found),
    }
}

/// SQLSTATE 22 is about data, and 23 about constraints.
fn is_about_a_row(code: u16, state: &str) -> bool {
    reason(code).is_some() || state.starts_with("22") || state.starts_with("23")
}

fn reason(code: u16) -> Option<&'static str> {
    Some(match code {
        1022 | 1062 | 1169 | 1586 => CLASH,
        1048 | 1263 => "It is NULL, which the column doesn't allow.",
        1216 | 1452 => "A foreign key finds no row for it.",
        1217 | 1451 => "A foreign key still refers to the row that it would change.",
        1264 => "The value is out of the column's range.",
        1265 => "The value would be cut or rounded.",
        1292 | 1367 | 1416 | 3140 | 3643 => "The value is not valid for the column's type.",
        1300 | 1366 | 3854 | 3988 => "The column's type or character set can't hold the value.",
        1406 => "The value is too long for the column.",
        1526 => "No partition of the table takes it.",
        1644 => "A trigger refused it.",
        3819 | 4025 => "It fails a CHECK constraint.",
        _ => return None,
    })
}
