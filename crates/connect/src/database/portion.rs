//! Gathering a change reader's next portion.

use std::mem;

use headrace_api::{Uuid, job::LogEntry};

use crate::{
    Cells,
    changes::{
        Boundary, Change, MOST_PORTION_BYTES, PORTION_BYTES, Portion, RowKind, Rows, Transaction,
    },
};

/// What the rows in a table's column builders are, and whose.
#[derive(Default)]
pub struct RowMarks {
    kinds: Vec<RowKind>,
    transactions: Vec<(Transaction, usize)>,
}

impl RowMarks {
    #[inline]
    pub fn push(&mut self, kind: RowKind, transaction: Transaction) {
        self.kinds.push(kind);
        match self.transactions.last_mut() {
            Some((last, rows)) if last.number == transaction.number => *rows += 1,
            _ => self.transactions.push((transaction, 1)),
        }
    }

    pub fn len(&self) -> usize {
        self.kinds.len()
    }

    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    /// Joins the marks to their columns, with no value absent, and starts anew.
    pub fn finish(&mut self, columns: Vec<Cells>) -> Rows {
        let Self { kinds, transactions } = mem::take(self);
        Rows { kinds, transactions, columns, absent: Vec::new() }
    }
}

/// A table's rows go in before any other change of it, and all before `finish`.
#[derive(Default)]
pub struct PortionBuilder {
    portion: Portion,
    bytes: usize,
}

impl PortionBuilder {
    pub fn push(&mut self, table: Uuid, change: Change) {
        self.portion.changes.push((table, change));
    }

    pub fn note(&mut self, note: LogEntry) {
        self.portion.notes.push(note);
    }

    /// Counts rows as they go into column builders. A NULL takes up its column's width there too.
    #[inline]
    pub fn count(&mut self, bytes: usize) {
        self.bytes += bytes;
    }

    /// Whether the portion should end at the next boundary.
    pub fn is_full(&self) -> bool {
        self.bytes >= PORTION_BYTES
    }

    /// Whether it has to end even inside a transaction.
    pub fn is_overfull(&self) -> bool {
        self.bytes >= MOST_PORTION_BYTES
    }

    pub fn finish(&mut self, boundary: Option<Boundary>) -> Portion {
        Portion { boundary, ..mem::take(self).portion }
    }
}
