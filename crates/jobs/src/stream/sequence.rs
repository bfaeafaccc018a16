//! Gives each change its record id and its time, in the order of the source's commits.

use std::ops::Range;

use headrace_api::{Result, Timestamp, Uuid};
use headrace_connect::changes::{Change, RowKind, Rows, Transaction};

use super::changes::Mark;

/// How far the stream has come. No part ever falls.
#[derive(Debug, Clone, Copy)]
pub struct Sequence {
    pub record: i64,
    /// At a boundary, the watermark.
    pub time: Timestamp,
    pub transaction: u64,
}

impl Sequence {
    pub fn next_record(&mut self) -> i64 {
        self.record += 1;
        self.record
    }

    pub fn reach(&mut self, time: Timestamp) {
        self.time = self.time.max(time);
    }

    /// Marks rows as the next changes, made now.
    pub fn mark(&mut self, kinds: impl IntoIterator<Item = RowKind>) -> impl Iterator<Item = Mark> {
        let (micros, transaction) = (self.time.timestamp_micros(), self.transaction);
        kinds.into_iter().map(move |kind| {
            let record = if kind == RowKind::After { self.record } else { self.next_record() };
            Mark { record, micros, transaction, kind, in_copy: false }
        })
    }
}

/// Takes a portion's changes, each table's in order.
pub trait Sequenced {
    fn sequence(&mut self) -> &mut Sequence;
    /// `marks` are those of `range` among `rows`.
    fn rows(
        &mut self,
        table: Uuid,
        rows: &Rows,
        range: Range<usize>,
        marks: Vec<Mark>,
    ) -> Result<()>;
    /// Any change but rows. All that comes before it has been given, and nothing after it is marked.
    fn other(&mut self, table: Uuid, change: &Change) -> Result<()>;
}

/// What one transaction has of one change.
struct Run {
    transaction: Transaction,
    change: usize,
    rows: usize,
}

/// A change's rows that are marked and not yet handed on.
#[derive(Default, Clone)]
struct Marked {
    start: usize,
    marks: Vec<Mark>,
}

pub fn in_order(changes: &[(Uuid, Change)], taker: &mut impl Sequenced) -> Result<()> {
    let mut marked = vec![Marked::default(); changes.len()];
    for Run { transaction, change: index, rows } in runs(changes) {
        let (table, change) = &changes[index];
        taker.sequence().reach(transaction.at);
        taker.sequence().transaction = transaction.number;
        let Change::Rows(Rows { kinds, .. }) = change else {
            hand_on(changes, &mut marked, taker)?;
            taker.other(*table, change)?;
            continue;
        };
        let Marked { start, marks } = &mut marked[index];
        let kinds = kinds[*start + marks.len()..][..rows].iter().copied();
        let new = taker.sequence().mark(kinds);
        marks.extend(new.map(|mark| Mark { in_copy: transaction.in_copy, ..mark }));
    }
    hand_on(changes, &mut marked, taker)
}

fn runs(changes: &[(Uuid, Change)]) -> Vec<Run> {
    let mut runs = Vec::new();
    for (index, (_, change)) in changes.iter().enumerate() {
        let run = |transaction, rows| Run { transaction, change: index, rows };
        match change {
            Change::Rows(rows) => runs.extend(rows.transactions.iter().map(|it| run(it.0, it.1))),
            Change::Reshape(reshape) => runs.push(run(reshape.transaction, 0)),
            Change::Truncate(transaction)
            | Change::Clear(transaction, _)
            | Change::Stop(transaction, _) => {
                runs.push(run(*transaction, 0));
            }
        }
    }
    runs.sort_by_key(|run| run.transaction.number);
    runs
}

fn hand_on(
    changes: &[(Uuid, Change)],
    marked: &mut [Marked],
    taker: &mut impl Sequenced,
) -> Result<()> {
    for ((table, change), Marked { start, marks }) in changes.iter().zip(marked) {
        if let Change::Rows(rows) = change
            && !marks.is_empty()
        {
            let range = *start..*start + marks.len();
            *start = range.end;
            taker.rows(*table, rows, range, std::mem::take(marks))?;
        }
    }
    Ok(())
}
