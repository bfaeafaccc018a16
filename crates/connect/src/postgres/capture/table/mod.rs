//! A followed table as it is at the reader's position, and how it changes.

mod align;
mod evolve;

use std::collections::{BTreeMap, BTreeSet};

use headrace_api::{
    Problem, Result, Uuid,
    source::SourceColumn,
    stream::{Selection, SourceTable},
};
use serde::{Deserialize, Serialize};

use self::align::{Alignment, align};
use super::{
    RESYNC_TABLE,
    catalog::{Column, Facts, Kind, Sighting},
    messages::{Field, Relation},
    moment::Moment,
    obstacles,
};
use crate::changes::ColumnOrigin;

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
        // The message doesn't tell the key, and whole rows are exact without one meanwhile.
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
}

fn files(facts: &Facts) -> BTreeMap<u32, u32> {
    facts.members.iter().map(|member| (member.oid, member.file)).collect()
}
