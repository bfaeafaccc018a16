//! A new shard joins its group with one transaction, which inserts the rows that it has by then.
//!
//! It is followed and a snapshot of it is opened. Its later changes are held until the logs have
//! passed that moment. Until its transaction is stored, no bookmark knows it, and a restart begins anew.

use std::{mem::take, time::Instant};

use futures::{SinkExt, StreamExt, channel::mpsc, executor::block_on};
use headrace_api::{
    Problem, ProblemKind, Result, Timestamp, Uuid, problem::OrInternal, shards::Shard,
    source::SourceColumn,
};
use tokio::task::JoinHandle;

use super::{
    alone,
    copy::{RETRY_AFTER, are_alike},
    group::{Group, Member},
    logs::{Logs, Probes, Run},
    overlap::Overlap,
};
use crate::{
    Batch, Cells, Scan,
    changes::{Change, PORTION_BYTES, RowKind, Rows, Transaction},
    shards::{in_shard, layout::Layout},
};

/// With more changes than this to hold, a join begins again, and its next snapshot has them.
const MOST_HELD_BYTES: usize = 64 << 20;
/// About what a slice of one column takes by itself.
const SLICE_BYTES: usize = 256;

pub struct Join {
    /// Rises with each one.
    pub number: u64,
    pub group: Uuid,
    pub id: Uuid,
    pub shard: Shard,
    due: Instant,
    snapshot: Option<Snapshot>,
}

struct Snapshot {
    columns: Vec<SourceColumn>,
    scan: Scan,
    /// Whether it has none of the held changes.
    is_exact: bool,
    probes: Probes,
    /// When those were taken.
    at: Timestamp,
    held: Vec<Rows>,
    held_bytes: usize,
}

/// A shard's transaction, while it is given.
pub struct Intake {
    pub member: Member,
    pub transaction: Transaction,
    layout: Layout,
    batches: mpsc::Receiver<Batch>,
    reading: JoinHandle<Result<()>>,
    overlap: Option<Overlap>,
    /// What follows the snapshot's rows.
    rest: Vec<Rows>,
}

impl Join {
    pub fn new(number: u64, group: Uuid, id: Uuid, shard: Shard) -> Self {
        Self { number, group, id, shard, due: Instant::now(), snapshot: None }
    }

    /// Does what is due at a boundary, and gives its transaction once that can begin.
    pub async fn advance(
        &mut self,
        group: &Group,
        logs: &mut Logs,
        transaction: impl FnOnce(Timestamp) -> Transaction,
    ) -> Result<Option<Intake>> {
        // A snapshot holds up the shard's DDL, so none is opened during a backlog.
        if self.snapshot.is_none() && self.due <= Instant::now() && !logs.is_behind() {
            self.due = Instant::now() + RETRY_AFTER;
            match Self::open(self.id, &self.shard, logs).await {
                Err(problem) if problem.kind == ProblemKind::Throttled => {}
                opened => self.snapshot = opened.map_err(|it| in_shard(&self.shard, it))?,
            }
        }
        let is_ready = |it: &mut Snapshot| logs.has_passed(&it.probes) && logs.is_marked();
        let Some(snapshot) = self.snapshot.take_if(is_ready) else { return Ok(None) };
        let member = group.admit(self.shard.clone(), snapshot.columns.clone())?;
        let transaction = transaction(snapshot.at);
        Intake::start(group.layout(&member), member, snapshot, transaction).map(Some)
    }

    async fn open(id: Uuid, shard: &Shard, logs: &mut Logs) -> Result<Option<Snapshot>> {
        let log = logs.of(&shard.source)?;
        let columns = log.follow(id, &alone(shard)).await?.columns;
        let (scan, is_exact) = log.snapshot(id).await?;
        if !are_alike(&scan.columns, &columns) {
            return Ok(None);
        }
        let (probes, at) = logs.probe().await?;
        Ok(Some(Snapshot { columns, scan, is_exact, probes, at, held: Vec::new(), held_bytes: 0 }))
    }

    /// Takes a change of the shard. Any but of its rows makes it begin again.
    pub fn take(&mut self, change: &Change, run: &Run) {
        let Some(snapshot) = &mut self.snapshot else { return };
        match change {
            Change::Rows(_) | Change::Truncate(_) if run.transaction.in_copy => {}
            Change::Rows(Rows { kinds, columns, absent, .. }) => {
                let (start, rows) = (run.rows.start, run.rows.len());
                // The slices keep all of the change alive, so each counts for its share of that.
                let bytes: usize = columns.iter().map(|it| it.values.get_array_memory_size()).sum();
                snapshot.held_bytes +=
                    (bytes * rows).div_ceil(kinds.len().max(1)) + columns.len() * SLICE_BYTES;
                snapshot.held.push(Rows {
                    kinds: kinds[run.rows.clone()].to_vec(),
                    transactions: Vec::new(),
                    columns: columns.iter().map(|cells| cells.slice(start, rows)).collect(),
                    absent: absent.iter().map(|it| Some(it.as_ref()?.slice(start, rows))).collect(),
                });
            }
            _ => self.snapshot = None,
        }
        self.snapshot.take_if(|snapshot| snapshot.held_bytes > MOST_HELD_BYTES);
    }
}

impl Intake {
    fn start(
        layout: Layout,
        member: Member,
        snapshot: Snapshot,
        transaction: Transaction,
    ) -> Result<Self> {
        let Snapshot { columns, scan, is_exact, held, .. } = snapshot;
        let (overlap, earlier) =
            if is_exact { None } else { Overlap::of(&columns, &held)? }.unzip();
        let rest = earlier.into_iter().flatten().map(inserts).chain(held).collect();
        // A split calls its sink from inside the runtime, where tokio's channels refuse to block.
        let (mut sender, batches) = mpsc::channel(1);
        let splits = scan.splits;
        let reading = tokio::task::spawn_blocking(move || {
            let mut send = |batch| block_on(sender.send(batch)).map_err(|_| Problem::cancelled());
            splits.into_iter().try_for_each(|split| split.read(&mut send).map(drop))
        });
        Ok(Self { member, transaction, layout, batches, reading, overlap, rest })
    }

    /// A portion's worth of rows, and whether they are the last.
    pub async fn next(&mut self) -> Result<(Vec<Rows>, bool)> {
        let (mut found, mut bytes, mut is_last) = (Vec::new(), 0, false);
        while bytes < PORTION_BYTES && !is_last {
            if let Some(batch) = self.batches.next().await {
                bytes += batch.bytes.max(batch.rows * size_of::<Transaction>());
                found.push(inserts(match &self.overlap {
                    Some(overlap) => overlap.untouched(&batch.columns)?,
                    None => batch.columns,
                }));
            } else {
                let read = (&mut self.reading).await.or_internal()?;
                read.map_err(|problem| in_shard(&self.member.shard, problem))?;
                found.extend(take(&mut self.rest));
                is_last = true;
            }
        }
        let merged = |rows: &Rows| {
            let transactions = vec![(self.transaction, rows.kinds.len())];
            Ok(Rows { transactions, ..self.layout.rows(rows)? })
        };
        let found = found.iter().filter(|rows| !rows.kinds.is_empty()).map(merged);
        Ok((found.collect::<Result<_>>()?, is_last))
    }
}

fn inserts(columns: Vec<Cells>) -> Rows {
    let kinds = vec![RowKind::Insert; columns.first().map_or(0, |cells| cells.values.len())];
    Rows { kinds, transactions: Vec::new(), columns, absent: Vec::new() }
}
