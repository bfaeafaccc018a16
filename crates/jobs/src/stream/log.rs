//! One table's changes on their way into files: first held in memory, then encoded, then staged.

use std::{mem::take, sync::Arc};

use chrono_tz::Tz;
use headrace_api::{
    Result,
    capture::{LogPartition, Shape},
    job::{LogFile, TableStep},
    stream::ChangeCounts,
};
use headrace_connect::changes::RowKind;
use headrace_warehouse::capture::{Folder, LogKind, LogRows, LogWriter, State, Workbench};

use super::{
    absent::{Completion, Lost},
    changes::Changes,
};

/// What one lookup of absent values should bring into memory.
const LOOKUP_BYTES: usize = 16 << 20;
/// The rows of a table's first lookup, which tells how large its values are.
const FIRST_LOOKUP_ROWS: usize = 256;
const MOST_LOOKUP_ROWS: usize = 256 << 10;
/// The completed rows that are encoded at once.
const COMPLETED_BYTES: usize = 4 << 20;
/// Changes that come in bulk are encoded whenever there are this many.
pub const BULK_BYTES: usize = 8 << 20;
/// The most logs whose last files are open at once, to be closed together.
pub const CLOSED_TOGETHER: usize = 32;

pub struct LogPlace {
    pub bench: Workbench,
    pub folder: Folder,
    /// For messages.
    pub name: String,
    pub partition_by: LogPartition,
    pub zone: Tz,
}

/// Its calls block. One that is dropped removes the files that it still has.
pub struct Log {
    place: Arc<LogPlace>,
    held: Vec<Changes>,
    held_bytes: usize,
    writer: Option<LogWriter>,
    staged: Vec<LogFile>,
    counts: ChangeCounts,
    /// The last transaction of which a part can no longer be taken back alone.
    bound_to: Option<u64>,
    lookup_rows: usize,
    /// While it is set, gets a copy of each file's entry.
    pub watched: Option<Vec<LogFile>>,
}

impl Log {
    pub fn new(place: Arc<LogPlace>) -> Self {
        Self {
            place,
            held: Vec::new(),
            held_bytes: 0,
            writer: None,
            staged: Vec::new(),
            counts: ChangeCounts::default(),
            bound_to: None,
            lookup_rows: FIRST_LOOKUP_ROWS,
            watched: None,
        }
    }

    pub fn place(&self) -> &LogPlace {
        &self.place
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.counts.total() == 0
    }

    pub fn is_open(&self) -> bool {
        self.writer.is_some()
    }

    pub fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    pub fn lacks_values(&self) -> bool {
        self.held.iter().any(Changes::lacks_values)
    }

    pub fn hold(&mut self, changes: Changes) {
        if !changes.marks.is_empty() {
            self.held_bytes += changes.bytes();
            self.held.push(changes);
        }
    }

    /// Joins what is held, which frees the room that small pieces waste.
    pub fn pack(&mut self) -> Result<()> {
        self.take_held()?.into_iter().for_each(|all| self.hold(all));
        Ok(())
    }

    /// Notes that something of this transaction has been done for good.
    pub fn bind_to(&mut self, transaction: u64) {
        self.bound_to = self.bound_to.max(Some(transaction));
    }

    /// Takes back this transaction and all later ones, and tells whether it could.
    pub fn take_back(&mut self, transaction: u64) -> bool {
        self.held_bytes = 0;
        take(&mut self.held).iter().for_each(|held| self.hold(held.before(transaction)));
        self.bound_to < Some(transaction)
    }

    /// Moves all its rows to another log, and so begins the next commit's.
    pub fn hand_over(&mut self) -> Self {
        let mut next = Self::new(self.place.clone());
        (next.lookup_rows, next.watched) = (self.lookup_rows, self.watched.take());
        std::mem::replace(self, next)
    }

    /// Encodes what is held. Where a value is lost, that transaction and the rest are dropped.
    ///
    /// `stored` gives the table's state without this log. It is called only for absent values.
    pub fn encode(
        &mut self,
        shape: &Shape,
        needs_old_rows: bool,
        mut stored: impl FnMut() -> Result<State>,
    ) -> Result<Option<Lost>> {
        if !self.lacks_values() {
            return self.encode_whole(shape).map(|()| None);
        }
        let Some(all) = self.take_held()? else { return Ok(None) };
        let (mut start, mut state) = (0, None);
        while start < all.len() {
            let part = all.slice(start..all.end_of_part(start, self.lookup_rows));
            start += part.len();
            let completion = Completion::of(&part, shape, needs_old_rows, |keys, columns| {
                let before = state.take().map_or_else(&mut stored, Ok)?;
                self.add_to(state.insert(before))?.lookup(keys, columns)
            })?;
            let affordable = LOOKUP_BYTES / (completion.stored_bytes() / part.len()).max(1);
            self.lookup_rows = affordable.min(32 * self.lookup_rows).clamp(2, MOST_LOOKUP_ROWS);

            let lost_in = completion.lost.map(|lost| lost.mark.transaction);
            let whole = lost_in.map_or(part.len(), |it| part.before(it).len());
            let (mut from, rows) = (0, COMPLETED_BYTES / completion.widest_row().max(1));
            while from < whole {
                let end = part.end_of_part(from, rows).min(whole);
                self.write(shape, completion.rows(from..end)?)?;
                from = end;
            }
            if completion.lost.is_some() {
                return Ok(completion.lost);
            }
        }
        Ok(None)
    }

    /// Stages the rows that are encoded.
    pub fn close(&mut self) -> Result<()> {
        Self::close_all([self])
    }

    /// The same for several, which wait for the disk together.
    pub fn close_all<'a>(logs: impl IntoIterator<Item = &'a mut Self>) -> Result<()> {
        let open = logs.into_iter().filter_map(|log| Some((log.writer.take()?, log)));
        let (writers, logs): (Vec<_>, Vec<_>) = open.unzip();
        for (log, files) in logs.into_iter().zip(LogWriter::finish_all(writers)?) {
            log.watched.iter_mut().for_each(|watched| watched.extend_from_slice(&files));
            log.staged.extend(files);
        }
        Ok(())
    }

    /// Extends a state by the rows that are encoded.
    pub fn add_to<'a>(&mut self, state: &'a mut State) -> Result<&'a State> {
        self.close()?;
        state.add_log(self.place.folder, &self.staged);
        Ok(state)
    }

    /// Encodes what is held, which must lack no value.
    pub fn encode_whole(&mut self, shape: &Shape) -> Result<()> {
        self.take_held()?.into_iter().try_for_each(|all| self.write(shape, all))
    }

    /// The step for one that is closed. Its files then stay, even if the commit seems to fail.
    pub fn into_step(mut self) -> TableStep {
        TableStep::Append { files: take(&mut self.staged), counts: self.counts }
    }

    fn take_held(&mut self) -> Result<Option<Changes>> {
        self.held_bytes = 0;
        Changes::join(take(&mut self.held))
    }

    fn write(&mut self, shape: &Shape, changes: Changes) -> Result<()> {
        self.counts += changes.counts();
        let Changes { marks, columns, .. } = changes;
        marks.last().iter().for_each(|last| self.bind_to(last.transaction));
        let kind = |kind| match kind {
            RowKind::Insert => LogKind::Insert,
            RowKind::Before => LogKind::Before,
            RowKind::After => LogKind::After,
            RowKind::Delete => LogKind::Delete,
        };
        let rows = LogRows {
            records: marks.iter().map(|mark| mark.record).collect(),
            times: marks.iter().map(|mark| mark.micros).collect(),
            kinds: marks.iter().map(|mark| kind(mark.kind)).collect(),
            columns,
        };
        let LogPlace { bench, folder, name, partition_by, zone } = &*self.place;
        let open = || match *folder {
            Folder::Table(log) => LogWriter::new(bench, log, name, shape, *partition_by, *zone),
            Folder::Scratch(id) => LogWriter::scratch(bench, id, name, shape),
        };
        self.writer.get_or_insert_with(open).write(&rows)
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let names = self.staged.iter().map(|staged| staged.file.name.clone());
        self.place.bench.shelf(self.place.folder).discard(names);
    }
}

pub fn row_kind(kind: LogKind) -> RowKind {
    match kind {
        LogKind::Insert => RowKind::Insert,
        LogKind::Before => RowKind::Before,
        LogKind::After => RowKind::After,
        LogKind::Delete => RowKind::Delete,
    }
}
