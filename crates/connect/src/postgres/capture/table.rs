//! A followed table as it is at the reader's position, and how it changes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use headrace_api::{
    Problem, Result, Uuid,
    capture::widens,
    source::SourceColumn,
    stream::{Selection, SourceTable},
};
use regex::Regex;
use serde::{Deserialize, Serialize};
use tokio_postgres::types::Type;

use super::{
    RESYNC_TABLE,
    align::{Alignment, align},
    catalog::{Attribute, Column, Facts, Kind, Sighting},
    messages::{Field, Relation},
    moment::Moment,
    obstacles,
    text::TextColumn,
};
use crate::{Cells, changes::ColumnOrigin};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub id: Uuid,
    pub oid: u32,
    pub name: SourceTable,
    /// The transactions that this sees are from before the table was followed.
    pub since: Moment,
    pub listing: Option<u32>,
    pub key: Vec<i16>,
    key_index: Option<u32>,
    /// Those that are left out too.
    columns: Vec<Column>,
    excluded: BTreeSet<i16>,
    /// A new column of such a name is left out as well.
    excluded_names: Vec<String>,
    /// Up to this number, a column that is not among `columns` has been dropped.
    last_number: i16,
    /// The file of the table and of each partition, by oid.
    pub files: BTreeMap<u32, u32>,
}

/// A `Reshape`, but for its transaction.
pub struct Step {
    pub origins: Vec<ColumnOrigin>,
    /// Why the rows may differ from the source's, as the end of a sentence.
    pub doubt: Option<&'static str>,
}

const REWRITTEN: &str = "was rewritten by ALTER TABLE, which may have changed its values";
pub const REPARTITIONED: &str =
    "had a partition attached, detached, dropped, truncated or rewritten";

impl Table {
    pub fn new(id: Uuid, selection: &Selection, facts: &Facts, since: Moment) -> Self {
        let excluded = facts.columns().filter(|column| selection.exclude.contains(&column.name));
        Self {
            id,
            oid: facts.oid,
            name: facts.name.clone(),
            since,
            listing: facts.listing,
            key: facts.key(),
            key_index: facts.own().key_index,
            columns: facts.columns().cloned().collect(),
            excluded: excluded.map(|column| column.number).collect(),
            excluded_names: selection.exclude.clone(),
            last_number: facts.last_number,
            files: files(facts),
        }
    }

    pub fn is_excluded(&self, column: &Column) -> bool {
        self.excluded.contains(&column.number)
            || (self.known(column.number).is_none() && self.excluded_names.contains(&column.name))
    }

    pub fn captured(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| !self.excluded.contains(&column.number))
    }

    pub fn describe(&self) -> Vec<SourceColumn> {
        self.captured().map(|column| column.describe(&self.key)).collect()
    }

    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.columns.iter().map(|column| &column.kind)
    }

    /// Fails if the log has lacked some of its changes, since a time that is not known.
    pub fn check_published(&self, sighting: &Sighting) -> Result<()> {
        let cause = match &sighting.facts {
            _ if sighting.is_replaced => "was replaced by another table of that name",
            Some(facts) if !facts.is_published || facts.listing != self.listing => {
                "was taken out of the stream's publication, in whole or in part"
            }
            _ => return Ok(()),
        };
        Err(self.problem(cause))
    }

    /// Its facts, if it can still be captured.
    pub fn check<'a>(&self, sighting: &'a Sighting) -> Result<&'a Facts> {
        self.check_published(sighting)?;
        let Some(facts) = &sighting.facts else {
            return Err(self
                .problem("was dropped")
                .fix("Remove it from the stream, or resync it once it is back."));
        };
        self.check_name(&facts.name)?;
        obstacles::refuse(obstacles::lasting(facts, |column| self.is_excluded(column))).map_err(
            |problem| {
                let fix = format!(
                    "{} Then resync the table.",
                    problem.fix.as_deref().unwrap_or_default()
                );
                problem.fix(fix)
            },
        )?;
        Ok(facts)
    }

    /// Takes on a state of the catalog, once every change from before that state has been read.
    pub fn catch_up(&mut self, sighting: &Sighting) -> Result<Option<Step>> {
        let facts = self.check(sighting)?;
        let step =
            self.evolve(facts.columns().cloned().collect(), facts.key(), Some(facts), None)?;
        self.last_number = facts.last_number;
        Ok(step)
    }

    /// Takes on the columns of a message, with the help of a later state of the catalog. `kinds`
    /// has each field's type. Also gives the number of each field's column.
    pub fn adopt(
        &mut self,
        relation: &Relation,
        kinds: Vec<Kind>,
        facts: Option<&Facts>,
    ) -> Result<(Vec<Option<i16>>, Option<Step>)> {
        self.check_name(&relation.name)?;
        let Alignment { numbers, has_rival } =
            self.align(&relation.fields, facts).ok_or_else(|| {
                self.problem("changed its columns in a way that the log doesn't tell for certain")
            })?;
        let (mut columns, mut key) = (Vec::new(), Vec::new());
        for ((field, kind), &number) in relation.fields.iter().zip(kinds).zip(&numbers) {
            let now = number.and_then(|number| facts?.attribute(number)).map(|it| &it.column);
            let column = number.and_then(|number| self.known(number)).or(now);
            columns.extend(column.map(|column| Column {
                name: field.name.clone(),
                kind,
                is_generated: false,
                ..column.clone()
            }));
            if field.is_identity && !relation.is_full {
                let is_captured = |column: &&Column| !self.is_excluded(column);
                let lost = || {
                    self.problem(&format!("got a key with `{}`, which is not captured", field.name))
                };
                key.push(column.filter(is_captured).ok_or_else(lost)?.number);
            }
        }
        // The message doesn't tell the key. Whole rows are exact without one, until the catalog does.
        if relation.is_full && facts.is_none_or(|facts| facts.key() == self.key) {
            key.clone_from(&self.key);
        }
        let is_unsent =
            |column: &&Column| column.is_generated && !numbers.contains(&Some(column.number));
        columns.extend(self.columns.iter().filter(is_unsent).cloned());
        columns.sort_by_key(|column| column.number);
        let doubt = has_rival.then_some("changed its columns in a way that has another reading");
        Ok((numbers, self.evolve(columns, key, facts, doubt)?))
    }

    /// A step that changes no column.
    pub fn doubt(&self, cause: &'static str) -> Step {
        Step {
            origins: (0..self.captured().count()).map(ColumnOrigin::Kept).collect(),
            doubt: Some(cause),
        }
    }

    pub fn problem(&self, cause: &str) -> Problem {
        Problem::conflict(format!("`{}` {cause}.", self.name)).fix(RESYNC_TABLE)
    }

    fn check_name(&self, name: &SourceTable) -> Result<()> {
        match *name == self.name {
            true => Ok(()),
            false => Err(self
                .problem(&format!("was renamed to `{name}`"))
                .fix("Capture it under that name, or resync it once a table has the old one.")),
        }
    }

    fn known(&self, number: i16) -> Option<&Column> {
        let found = self.columns.binary_search_by_key(&number, |column| column.number);
        found.ok().map(|index| &self.columns[index])
    }

    fn align(&self, fields: &[Field], facts: Option<&Facts>) -> Option<Alignment> {
        let sent = || self.columns.iter().filter(|column| !column.is_generated);
        let is_same = sent().map(|it| &it.name).eq(fields.iter().map(|it| &it.name));
        let none_dropped = |facts: &Facts| sent().all(|it| facts.attribute(it.number).is_some());
        if is_same && facts.is_none_or(none_dropped) {
            return Some(Alignment {
                numbers: sent().map(|it| Some(it.number)).collect(),
                has_rival: false,
            });
        }
        let now: Vec<_> = facts?.columns().collect();
        align(fields, &self.columns, &now, self.last_number + 1..=facts?.last_number)
    }

    fn evolve(
        &mut self,
        mut columns: Vec<Column>,
        key: Vec<i16>,
        facts: Option<&Facts>,
        mut doubt: Option<&'static str>,
    ) -> Result<Option<Step>> {
        let is_rewritten = facts.is_none_or(|facts| self.is_rewritten(facts));
        let (excluded, captured): (Vec<_>, Vec<_>) =
            columns.iter().partition(|it| self.is_excluded(it));
        if captured.is_empty() {
            return Err(self.problem("has lost every column that is captured"));
        }
        let mut origins = Vec::new();
        for column in &captured {
            let kept = self.captured().enumerate().find(|(_, old)| old.number == column.number);
            let (origin, is_proven) = match kept {
                Some((index, old)) => {
                    (ColumnOrigin::Kept(index), self.retype(old, column, is_rewritten)?)
                }
                None => {
                    let attribute = facts.and_then(|facts| facts.attribute(column.number));
                    let (cells, is_proven) = fill(&column.kind, attribute, is_rewritten)?;
                    (ColumnOrigin::Added(cells), is_proven)
                }
            };
            origins.push(origin);
            doubt = doubt.or((!is_proven).then_some(REWRITTEN));
        }
        let is_same = key == self.key
            && captured.iter().map(|it| it.outline()).eq(self.captured().map(Column::outline));
        let excluded = excluded.iter().map(|column| column.number).collect();
        let is_reached = |facts: &&Facts| {
            facts.key() == key
                && facts.columns().map(Column::outline).eq(columns.iter().map(Column::outline))
        };
        if let Some(facts) = facts.filter(is_reached) {
            doubt = doubt.or(self.unlogged_change(facts, is_rewritten));
            columns = facts.columns().cloned().collect();
            (self.files, self.key_index) = (files(facts), facts.own().key_index);
        }
        (self.columns, self.excluded, self.key) = (columns, excluded, key);
        Ok((!is_same || doubt.is_some()).then_some(Step { origins, doubt }))
    }

    /// Whether a kept column has its values for certain.
    fn retype(&self, old: &Column, new: &Column, is_rewritten: bool) -> Result<bool> {
        let (from, to) = (old.kind.value_type(), new.kind.value_type());
        if !widens(&from.column_type(), &to.column_type()) {
            let (name, from, to) = (&new.name, &old.kind.name, &new.kind.name);
            return Err(self.problem(&format!(
                "changed the type of `{name}` from {from} to {to}, which may change its values"
            )));
        }
        let is_text = |kind: &Kind| [Type::TEXT.oid(), Type::VARCHAR.oid()].contains(&kind.base);
        let reads_alike =
            old.kind.base == new.kind.base || (is_text(&old.kind) && is_text(&new.kind));
        Ok(old.kind.id() == new.kind.id() || (reads_alike && !is_rewritten))
    }

    /// Also true after TRUNCATE and VACUUM FULL. A table's first file is named by its oid.
    fn is_rewritten(&self, facts: &Facts) -> bool {
        let known = |oid| self.files.get(&oid).copied().unwrap_or(oid);
        facts.members.iter().any(|member| member.file != known(member.oid))
    }

    /// What may have changed rows and left the columns as they are.
    fn unlogged_change(&self, facts: &Facts, is_rewritten: bool) -> Option<&'static str> {
        let is_altered = |old: &Column| {
            facts.attribute(old.number).is_some_and(|it| it.column.version != old.version)
        };
        let (kept, new): (Vec<_>, Vec<_>) =
            facts.members.iter().partition(|it| self.files.contains_key(&it.oid));
        let is_repartitioned = is_rewritten
            || kept.len() < self.files.len()
            || new.iter().any(|member| !member.was_born_a_partition);
        // Nothing in the log would tell of a time without the key, when it may have had duplicates.
        let is_rekeyed = facts.own().identity == 'f'
            && facts.key() == self.key
            && facts.own().key_index != self.key_index;
        match () {
            () if is_rewritten && self.captured().any(is_altered) => Some(REWRITTEN),
            () if facts.kind == 'p' && is_repartitioned => Some(REPARTITIONED),
            () => is_rekeyed.then_some("had its primary key made anew"),
        }
    }
}

fn files(facts: &Facts) -> BTreeMap<u32, u32> {
    facts.members.iter().map(|member| (member.oid, member.file)).collect()
}

/// A new column's value in the existing rows, and whether that is certain. A rewrite puts it into
/// the rows and takes it out of the catalog, and then a constant default is the best guess.
fn fill(kind: &Kind, attribute: Option<&Attribute>, is_rewritten: bool) -> Result<(Cells, bool)> {
    static CONSTANT: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"^(?:([\d.]+|true|false)|'((?:[^']|'')*)'::[^:']+)$").ok());
    let guess = || {
        let found = CONSTANT.as_ref()?.captures(attribute?.default.as_deref()?)?;
        Some(found.get(1).or(found.get(2))?.as_str().replace("''", "'"))
    };
    let (text, is_proven) = match attribute.map_or(&[][..], |it| &it.missing) {
        [] if is_rewritten => (guess(), false),
        [] => (None, true),
        [first, others @ ..] => (Some(first.clone()), others.is_empty()),
    };
    let cells = |text| TextColumn::single(&kind.value_type(), text);
    let filled = cells(text.as_deref()).map(|cells| (cells, is_proven));
    filled
        .or_else(|| Some((cells(None)?, false)))
        .ok_or_else(|| Problem::internal("a column can't hold NULL"))
}
