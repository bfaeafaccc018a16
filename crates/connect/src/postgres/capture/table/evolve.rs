//! Moving a table on to other columns, and what that may have done to its rows.

use std::sync::LazyLock;

use headrace_api::{Problem, Result, capture::widens};
use regex::Regex;
use tokio_postgres::types::Type;

use super::{REPARTITIONED, Step, Table, files};
use crate::{
    Cells,
    changes::ColumnOrigin,
    postgres::capture::{
        catalog::{Attribute, Column, Facts, Kind},
        text::TextColumn,
    },
};

const REWRITTEN: &str = "was rewritten by ALTER TABLE, which may have changed its values";

impl Table {
    /// `facts` are of the same time as the columns, or later.
    pub(super) fn evolve(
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
