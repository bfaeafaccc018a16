//! The rows in which two states differ, and the changes that make them equal.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, RecordBatch},
    compute::{concat_batches, interleave_record_batch},
};
use chrono_tz::Tz;
use headrace_api::{
    Problem, Result, Timestamp,
    capture::ShapeColumn,
    job::LogFile,
    problem::OrInternal,
    stream::{DifferenceKind, Differences, RowDifference, TableComparison},
};

use super::{
    Folder, LogKind, Part, State,
    compare::{Side, compare},
    digest::{Buckets, digests},
    find::find,
    ledger::Rule,
    part::{count, read_all},
    survivors::{Keyed, thin_out},
    tail::in_order,
};
use crate::text;

const PAIRS_AT_ONCE: usize = 4096;

/// It reads the files of both states again when it is asked for rows.
pub struct Diff {
    source: Side,
    warehouse: Side,
}

/// Compares rows by the source's key, or as multisets if it has none. The last shapes of the two
/// have the same types in the same order. Rows that share a key never count as changed.
pub fn diff(source: &State, warehouse: &State) -> Result<Diff> {
    let types = |state: &State| {
        Vec::from_iter(state.shape().columns.iter().map(|it| it.column_type.clone()))
    };
    if types(source) != types(warehouse) {
        return Err(Problem::internal("two states with different columns were compared"));
    }
    let [source, warehouse] = compare([source, warehouse], &key_of(source))?;
    Ok(Diff { source, warehouse })
}

fn key_of(state: &State) -> Vec<usize> {
    let columns = state.shape().columns.iter().enumerate();
    columns.filter(|(_, column)| column.is_key).map(|(index, _)| index).collect()
}

impl Diff {
    pub fn comparison(&self, as_of: Timestamp) -> TableComparison {
        TableComparison {
            as_of,
            source_rows: self.source.rows,
            warehouse_rows: self.warehouse.rows,
            missing: count(&self.source.lone) as u64,
            extra: count(&self.warehouse.lone) as u64,
            changed: count(&self.source.changed) as u64,
        }
    }

    /// At most so many rows: the changed, then the missing, then the extra.
    pub fn first(&self, most: usize, zone: Tz) -> Result<Differences> {
        let Self { source, warehouse } = self;
        let (key, mut rows) = (key_of(&source.state), Vec::new());
        let every = Vec::from_iter(0..source.state.shape().columns.len());
        for (kind, side, parts) in [
            (DifferenceKind::Changed, source, &source.changed),
            (DifferenceKind::Missing, source, &source.lone),
            (DifferenceKind::Extra, warehouse, &warehouse.lone),
        ] {
            let mut batches = side.read(parts)?;
            while rows.len() < most
                && let Some(batch) = batches.next().transpose()?
            {
                let batch = batch.slice(0, batch.num_rows().min(most - rows.len()));
                let (new, old) = match kind {
                    DifferenceKind::Missing => (Some(batch.columns()), None),
                    DifferenceKind::Extra => (None, Some(batch.columns().to_vec())),
                    DifferenceKind::Changed => {
                        let (state, keys) = (&warehouse.state, batch.project(&key).or_internal()?);
                        let (key, every) = (state.picked(&key)?, state.picked(&every)?);
                        let old =
                            find(&state.bench, &warehouse.changed, &key, keys.columns(), &every)?;
                        (Some(batch.columns()), Some(old.columns))
                    }
                };
                rows.extend((0..batch.num_rows()).map(|row| RowDifference {
                    kind,
                    source: new.map(|columns| shown(columns, row, zone)),
                    warehouse: old.as_ref().map(|columns| shown(columns, row, zone)),
                }));
            }
        }
        let (shape, name) = (warehouse.state.shape(), |column: &ShapeColumn| column.name.clone());
        let key = key.iter().map(|&index| name(&shape.columns[index])).collect();
        Ok(Differences { columns: shape.columns.iter().map(name).collect(), key, rows })
    }

    /// Forgets the differences of the keys that these later log files touch, which have the
    /// warehouse's last shape. It tells how many those were, and may be called again with more.
    ///
    /// With a key, the later change has put the row right. Without one, only missing rows are
    /// forgotten, as one of them may have been deleted since. They may thus stay missing.
    pub fn leave_out(&mut self, folder: Folder, later: &[LogFile]) -> Result<u64> {
        let before = self.comparison(Timestamp::default()).differing();
        let Self { source, warehouse } = self;
        let mut key = key_of(&source.state);
        let mut lists = vec![(&source.state, &mut source.lone)];
        if key.is_empty() {
            key.extend(0..source.state.shape().columns.len());
        } else {
            lists.push((&source.state, &mut source.changed));
            lists.push((&warehouse.state, &mut warehouse.changed));
            lists.push((&warehouse.state, &mut warehouse.lone));
        }
        let state = &warehouse.state;
        let tail = in_order(&state.bench, &state.windows(folder, later, i64::MIN), &state.shapes)?;
        let log_keys = state.picked(&key)?;
        for (own, parts) in lists.into_iter().filter(|(_, parts)| !parts.is_empty()) {
            let log = Keyed { parts: &mut tail.clone(), keys: &log_keys };
            let old = Keyed { parts, keys: &own.picked(&key)? };
            thin_out(&state.bench, Rule::LastOfKey, old, log)?;
        }
        Ok(before - self.comparison(Timestamp::default()).differing())
    }

    /// Gives the rows that turn the warehouse's state into the source's: deletes, then updates,
    /// then inserts. Both rows of an update come in one call.
    pub fn changes(
        &self,
        mut each: impl FnMut(Vec<LogKind>, Vec<ArrayRef>) -> Result<()>,
    ) -> Result<()> {
        let mut give = |kinds: &[LogKind], batch: RecordBatch| {
            each(kinds.repeat(batch.num_rows() / kinds.len()), batch.columns().to_vec())
        };
        let Self { source, warehouse } = self;
        warehouse.read(&warehouse.lone)?.try_for_each(|it| give(&[LogKind::Delete], it?))?;
        self.updates(|pairs| give(&[LogKind::Before, LogKind::After], pairs))?;
        source.read(&source.lone)?.try_for_each(|it| give(&[LogKind::Insert], it?))
    }

    /// The two sides have the changed rows in different orders, so they meet bucket by bucket.
    fn updates(&self, mut each: impl FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        let (sides, key) = ([&self.warehouse, &self.source], key_of(&self.source.state));
        let bench = &self.warehouse.state.bench;
        let keys = |batch: &RecordBatch| digests(batch.project(&key).or_internal()?.columns());
        let sizes = sides.iter().flat_map(|side| &side.changed).map(Part::decoded_bytes);
        let bytes = 2 * sizes.sum::<Result<usize>>()?;
        let spread = |side: &Side| {
            let mut buckets = Buckets::new(bench, bytes);
            for batch in side.read(&side.changed)? {
                let batch = batch?;
                buckets.add(&keys(&batch)?, batch)?;
            }
            buckets.finish()
        };
        let mut piles = [spread(sides[0])?, spread(sides[1])?];
        for bucket in piles[0].keys() {
            let [old, new] = piles.each_mut().map(|piles| -> Result<_> {
                let pieces = piles.pieces(&bucket).collect::<Result<Vec<_>>>()?;
                let schema = pieces.first().map(RecordBatch::schema);
                let schema = schema.ok_or_else(|| Problem::internal("a changed row is lost"))?;
                let rows = concat_batches(&schema, &pieces).or_internal()?;
                let mut order = Vec::from_iter(keys(&rows)?.into_iter().zip(0_usize..));
                order.sort_unstable();
                Ok((rows, order))
            });
            let ((old, old_order), (new, new_order)) = (old?, new?);
            let pairs = old_order.iter().zip(&new_order).flat_map(|(a, b)| [(0, a.1), (1, b.1)]);
            for rows in Vec::from_iter(pairs).chunks(2 * PAIRS_AT_ONCE) {
                bench.go_on()?;
                each(interleave_record_batch(&[&old, &new], rows).or_internal()?)?;
            }
        }
        Ok(())
    }
}

impl Side {
    fn read(&self, parts: &[Part]) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let mapping = self.state.mapping(&self.state.shape().columns)?;
        Ok(read_all(&self.state.bench, parts.to_vec(), mapping))
    }
}

fn shown(columns: &[ArrayRef], row: usize, zone: Tz) -> Vec<Option<String>> {
    let cell = |values| text::cell(Arc::as_ref(values), row, zone).map(|it| text::shortened(&it));
    columns.iter().map(cell).collect()
}
