//! A followed table, with what the reader holds for it in memory.
//!
//! The catalog is ahead of the log by the reader's lag. So each state in which it is seen waits
//! here until the log has come as far, and meanwhile helps to make sense of the log's messages.

use std::{collections::VecDeque, sync::Arc};

use headrace_api::{Problem, Result, job::LogEntry, source::SourceColumn};

use super::{
    catalog::{Kind, Sighting, Wanted},
    messages::Relation,
    moment::{Commit, Moment},
    rows::{RowBuilder, RowChange, Unfit},
    table::{REPARTITIONED, Step, Table},
};
use crate::{
    changes::{Change, Reshape, Transaction},
    database::portion::PortionBuilder,
    postgres::errors,
};

/// One state of the catalog, with the first and the last moment that had it.
pub struct Seen {
    pub first: Arc<Moment>,
    last: Arc<Moment>,
    pub sighting: Sighting,
}

impl Seen {
    pub fn new(moment: Arc<Moment>, sighting: Sighting) -> Self {
        Self { first: moment.clone(), last: moment, sighting }
    }
}

pub struct Copied {
    pub moment: Moment,
    pub columns: Vec<SourceColumn>,
}

pub struct Follower {
    pub table: Table,
    /// The last state of the catalog that the table has taken on, and those still to come.
    reached: Option<Seen>,
    pub ahead: VecDeque<Seen>,
    /// The number of each field's column. Absent until the latest `Relation` message is adopted.
    pub fields: Option<Vec<Option<i16>>>,
    rows: Option<RowBuilder>,
    pub copy: Option<Copied>,
}

impl Follower {
    pub fn new(table: Table, reached: Option<Seen>) -> Self {
        Self { table, reached, ahead: VecDeque::new(), fields: None, rows: None, copy: None }
    }

    pub fn wanted(&self) -> Wanted<'_> {
        let stamp = self.ahead.back().or(self.reached.as_ref()).map_or("", |it| &it.sighting.stamp);
        Wanted { oid: self.table.oid, name: &self.table.name, stamp }
    }

    /// Notes a moment, and the catalog then if it has changed.
    pub fn saw(&mut self, moment: &Arc<Moment>, changed: Option<Sighting>) {
        if let Some(sighting) = changed {
            self.ahead.push_back(Seen::new(moment.clone(), sighting));
        } else if let Some(seen) = self.ahead.back_mut().or(self.reached.as_mut()) {
            seen.last = moment.clone();
        }
    }

    /// The earliest state of the catalog that is not older than a transaction.
    pub fn after(&self, commit: Commit) -> Option<&Sighting> {
        after(&self.reached, &self.ahead, commit)
    }

    pub fn kind(&self, id: (u32, i32), commit: Commit) -> Option<&Kind> {
        let facts = self.after(commit).and_then(|sighting| sighting.facts.as_ref());
        let present =
            facts.into_iter().flat_map(|facts| facts.columns()).map(|column| &column.kind);
        self.table.kinds().chain(present).find(|kind| kind.id() == id)
    }

    /// The transaction as this table is given it.
    #[inline]
    pub fn mark(&self, transaction: Transaction, commit: Commit) -> Transaction {
        let in_copy = self.copy.as_ref().is_some_and(|copy| copy.moment.sees(commit));
        Transaction { in_copy, ..transaction }
    }

    /// Takes on the next state of the catalog. Call `flush` first, and a problem stops the table.
    pub fn catch_up(
        &mut self,
        transaction: Transaction,
        portion: &mut PortionBuilder,
    ) -> Result<()> {
        let Some(seen) = self.ahead.pop_front() else { return Ok(()) };
        let step = self.table.catch_up(&seen.sighting)?;
        let in_copy = self.copy.as_ref().is_some_and(|copy| seen.first.at <= copy.moment.at);
        self.give(step, Transaction { in_copy, ..transaction }, portion);
        self.reached = Some(seen);
        Ok(())
    }

    /// The same, for a message that came in this transaction.
    pub fn adopt(
        &mut self,
        relation: &Relation,
        kinds: Vec<Option<Kind>>,
        (transaction, commit): (Transaction, Commit),
        portion: &mut PortionBuilder,
    ) -> Result<()> {
        // ALTER TABLE waits for writers, so a state without this one is no newer than its rows.
        while self.ahead.front().is_some_and(|seen| !seen.first.sees(commit)) {
            self.catch_up(transaction, portion)?;
        }
        let kinds = kinds.into_iter().collect::<Option<_>>();
        let kinds =
            kinds.ok_or_else(|| self.table.problem("had a column of a type that is gone"))?;
        let facts = after(&self.reached, &self.ahead, commit).and_then(|it| it.facts.as_ref());
        let (fields, step) = self.table.adopt(relation, kinds, facts)?;
        for (field, _) in relation.fields.iter().zip(&fields).filter(|(_, number)| number.is_none())
        {
            portion.note(LogEntry::warn(format!(
                "The column `{}` of `{}` is left out. It was dropped again before the stream \
                 learned which value it gave to the existing rows.",
                field.name, self.table.name
            )));
        }
        self.fields = Some(fields);
        self.give(step, self.mark(transaction, commit), portion);
        Ok(())
    }

    /// Casts doubt if a partition came and went between two looks at the catalog.
    pub fn meet_partition(
        &self,
        oid: u32,
        (transaction, commit): (Transaction, Commit),
        portion: &mut PortionBuilder,
    ) {
        let Some(facts) = self.after(commit).and_then(|it| it.facts.as_ref()) else { return };
        if !self.table.files.contains_key(&oid) && facts.members.iter().all(|it| it.oid != oid) {
            self.give(
                Some(self.table.doubt(REPARTITIONED)),
                self.mark(transaction, commit),
                portion,
            );
        }
    }

    #[inline]
    pub fn push(&mut self, change: &RowChange, transaction: Transaction) -> Result<usize, Unfit> {
        if self.rows.is_none() {
            self.rows =
                self.fields.as_ref().and_then(|fields| RowBuilder::new(&self.table, fields));
        }
        self.rows.as_mut().ok_or(Unfit::Malformed)?.push(change, transaction)
    }

    /// Hands on its rows so far, and their buffers with them.
    pub fn flush(&mut self, portion: &mut PortionBuilder) -> Result<()> {
        if let Some(rows) = self.rows.take().filter(|rows| !rows.is_empty()) {
            portion.push(self.table.id, Change::Rows(rows.finish().ok_or_else(|| self.garbled())?));
        }
        Ok(())
    }

    pub fn garbled(&self) -> Problem {
        errors::garbled(&self.table.name.to_string())
    }

    fn give(&self, step: Option<Step>, mut transaction: Transaction, portion: &mut PortionBuilder) {
        let Some(Step { origins, doubt }) = step else { return };
        let columns = self.table.describe();
        // The log shows a change of columns only with the next row, which may be after the copy.
        transaction.in_copy |=
            self.copy.as_ref().is_some_and(|copy| doubt.is_none() && copy.columns == columns);
        if let Some(cause) = doubt {
            portion.note(LogEntry::warn(format!("`{}` {cause}.", self.table.name)));
        }
        let reshape = Reshape { transaction, columns, origins, is_doubtful: doubt.is_some() };
        portion.push(self.table.id, Change::Reshape(reshape));
    }
}

fn after<'a>(
    reached: &'a Option<Seen>,
    ahead: &'a VecDeque<Seen>,
    commit: Commit,
) -> Option<&'a Sighting> {
    reached.iter().chain(ahead).find(|seen| seen.last.sees(commit)).map(|seen| &seen.sighting)
}
