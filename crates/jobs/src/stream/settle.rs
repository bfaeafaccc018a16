//! Makes the source's exact state from a copy and its spool, and a base or a comparison from that.

use std::sync::Arc;

use chrono_tz::Tz;
use headrace_api::{
    Problem, Result, Timestamp,
    capture::{LogPartition, Shape, Shapes},
    job::Folded,
    stream::{Differences, LISTED_DIFFERENCES, SourceTable},
};
use headrace_warehouse::capture::{Diff, Folder, Start, State, Workbench, diff};

use super::{
    absent::Lost,
    copy::{Copied, Unpublished},
    log::{BULK_BYTES, Log, LogPlace},
    sequence::Sequence,
    spool::Spool,
};

pub struct Settling {
    pub bench: Workbench,
    pub table: SourceTable,
    pub shape: Shape,
    pub copied: Copied,
    pub spool: Spool,
    /// Set if the spool is applied to the warehouse's state, none of whose record ids is above this.
    pub replay_after: Option<i64>,
    pub zone: Tz,
}

pub struct Settled {
    pub outcome: Outcome,
    pub unfit: u64,
}

pub enum Outcome {
    Base(Unpublished),
    Compared(Box<Compared>),
}

pub struct Compared {
    pub diff: Diff,
    pub first: Differences,
    /// The diff reads their files.
    _source: (Log, Copied),
}

impl Settling {
    /// Compares with the warehouse's state of the same boundary, or else folds a base.
    pub fn run(self, warehouse: Option<State>) -> Result<Settled> {
        let Self { bench, table, shape, mut copied, spool, replay_after, zone } = self;
        let (name, shape) = (table.to_string(), Shape { record: 0, ..shape });
        let files = copied.files.files.clone();
        let start = Start { folder: copied.folder, shape: 0, record: 0, files };
        let (mut source, record) = match (&warehouse, replay_after) {
            (Some(warehouse), Some(record)) => (warehouse.clone(), record),
            _ => (State::new(&bench, &name, Shapes(vec![shape.clone()]), start), 0),
        };

        let (folder, partition_by) = (Folder::Scratch(copied.scratch.id), LogPartition::default());
        let place = LogPlace { bench: bench.clone(), folder, name, partition_by, zone };
        let mut log = Log::new(Arc::new(place));
        // A copy may have been read after a change, so an old row need not be in it.
        let encode = |log: &mut Log| match log.encode(&shape, false, || Ok(source.clone()))? {
            Some(lost) => Err(lost_value(&table, &shape, lost)),
            None => Ok(()),
        };
        let mut sequence = Sequence { record, time: Timestamp::UNIX_EPOCH, transaction: 0 };
        let mut replay = spool.replay()?;
        while let Some(changes) = replay.next(&mut sequence)? {
            if bench.stop.is_cancelled() {
                return Err(Problem::cancelled());
            }
            log.hold(changes);
            if log.held_bytes() >= BULK_BYTES {
                encode(&mut log)?;
            }
        }
        encode(&mut log)?;
        log.add_to(&mut source)?;

        let unfit = copied.unfit;
        let Some(warehouse) = warehouse else {
            let Folded { kept, mut files } = source.fold(copied.folder)?;
            files.extend(copied.files.files.extract_if(.., |file| kept.contains(&file.name)));
            let base = Unpublished::new(&bench, copied.folder, files);
            return Ok(Settled { outcome: Outcome::Base(base), unfit });
        };
        let diff = diff(&source, &warehouse)?;
        let first = diff.first(LISTED_DIFFERENCES, zone)?;
        let compared = Compared { diff, first, _source: (log, copied) };
        Ok(Settled { outcome: Outcome::Compared(Box::new(compared)), unfit })
    }
}

pub fn lost_value(table: &SourceTable, shape: &Shape, lost: Lost) -> Problem {
    let column = &shape.columns[lost.column].source_name;
    Problem::conflict(format!(
        "The source's log leaves `{column}` out of a change of `{table}`, and the warehouse has no \
         such row to take the value from."
    ))
    .fix(
        "Have the source log whole rows, with `REPLICA IDENTITY FULL` on PostgreSQL or \
         `binlog_row_image = FULL` on MySQL. Then resync the table.",
    )
}
