//! Chosen rows of one file, all of one shape.

use std::{error::Error, io, ops::Range, sync::Arc};

use arrow::{
    array::{AsArray, BooleanBufferBuilder, RecordBatch, RecordBatchOptions},
    buffer::BooleanBuffer,
    compute::cast,
    datatypes::FieldRef,
};
use headrace_api::{Problem, Result, capture::AFTER_FLAG, job::DataFile, problem::OrInternal};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{
            ArrowReaderMetadata, ParquetRecordBatchReaderBuilder, RowSelection, RowSelector,
        },
    },
    errors::ParquetError,
    file::{metadata::RowGroupMetaData, statistics::Statistics},
};

use super::{Origin, Workbench, mapping::Mapping, marks::bits};
use crate::{
    depot::{Shelf, Stored},
    reader::{batch_rows, row_bytes},
};

#[derive(Debug)]
pub(crate) struct StoredFile {
    /// For messages.
    pub table: Arc<str>,
    pub shelf: Shelf,
    pub data: DataFile,
}

#[derive(Debug, Clone)]
pub(crate) struct Part {
    pub file: Arc<StoredFile>,
    pub rows: Range<usize>,
    /// Among `rows`. Absent if all are.
    pub chosen: Option<BooleanBuffer>,
    pub shape: usize,
    pub is_log: bool,
}

/// A part's share of one row group.
#[derive(Clone)]
pub(crate) struct Stretch {
    pub part: Part,
    pub group: usize,
    /// How many of the group's rows come before it.
    skipped: usize,
    footer: ArrowReaderMetadata,
}

pub(super) struct Rows {
    pub batch: RecordBatch,
    /// Absent where every row counts as new.
    pub are_new: Option<BooleanBuffer>,
}

impl Rows {
    pub fn is_new(&self, row: usize) -> bool {
        self.are_new.as_ref().is_none_or(|flags| flags.value(row))
    }
}

impl StoredFile {
    fn open(&self) -> io::Result<Stored> {
        self.shelf.open(&self.data.name, self.data.bytes)
    }

    pub(super) fn unreadable(&self, error: impl Error) -> Problem {
        self.shelf.read_failed(&format!("a file of `{}`", self.table), error)
    }
}

impl Part {
    pub(super) fn whole(file: Arc<StoredFile>, shape: usize) -> Self {
        Self { rows: 0..file.data.rows as usize, file, chosen: None, shape, is_log: false }
    }

    pub fn count(&self) -> usize {
        self.chosen.as_ref().map_or(self.rows.len(), BooleanBuffer::count_set_bits)
    }

    pub fn is_whole(&self) -> bool {
        self.chosen.is_none() && self.rows.len() as u64 == self.file.data.rows
    }

    /// Reads the file's footer. Row groups without a chosen row are left out.
    pub fn stretches(&self) -> Result<Vec<Stretch>> {
        let load = || ArrowReaderMetadata::load(&self.file.open()?, Default::default());
        let footer = load().map_err(|error| self.file.unreadable(error))?;
        let (mut stretches, mut end) = (Vec::new(), 0);
        for (group, facts) in footer.metadata().row_groups().iter().enumerate() {
            let start = end;
            end += facts.num_rows() as usize;
            let rows = start.max(self.rows.start)..end.min(self.rows.end);
            if !rows.is_empty() {
                let share =
                    |all: &BooleanBuffer| all.slice(rows.start - self.rows.start, rows.len());
                let (chosen, skipped) = (self.chosen.as_ref().map(share), rows.start - start);
                let part = Self { rows, chosen, ..self.clone() };
                stretches.push(Stretch { part, group, skipped, footer: footer.clone() });
            }
        }
        if end as u64 != self.file.data.rows {
            let cause = ParquetError::General("its rows are not those that were written".into());
            return Err(self.file.unreadable(cause));
        }
        stretches.retain(|stretch| stretch.part.count() > 0);
        Ok(stretches)
    }

    /// About what its rows take in memory.
    pub(super) fn decoded_bytes(&self) -> Result<usize> {
        let bytes = |it: &Stretch| it.part.count() * row_bytes(it.facts()) as usize;
        Ok(self.stretches()?.iter().map(bytes).sum())
    }

    /// `kept` has a bit for each row that is chosen so far.
    fn narrow(&mut self, kept: BooleanBuffer) {
        if kept.count_set_bits() == kept.len() {
            return;
        }
        self.chosen = Some(match &self.chosen {
            None => kept,
            Some(chosen) => {
                let rows = chosen.set_indices().zip(&kept).filter(|(_, is_kept)| *is_kept);
                bits(chosen.len(), rows.map(|(row, _)| row))
            }
        });
    }
}

impl Stretch {
    pub fn groups_in_file(&self) -> usize {
        self.footer.metadata().num_row_groups()
    }

    /// Of its row group's rows. Absent if it has them all.
    pub fn selection(&self) -> Option<RowSelection> {
        let (before, own) = (self.skipped, self.part.rows.len());
        let after = self.facts().num_rows() as usize - before - own;
        let Some(chosen) = &self.part.chosen else {
            let runs =
                [RowSelector::skip(before), RowSelector::select(own), RowSelector::skip(after)];
            return (before + after > 0).then(|| runs.into_iter().collect());
        };
        let mut mask = BooleanBufferBuilder::new(before + own + after);
        mask.append_n(before, false);
        mask.append_buffer(chosen);
        mask.append_n(after, false);
        Some(mask.finish().into())
    }

    /// Just these among its chosen rows.
    pub(super) fn only(mut self, rows: impl Iterator<Item = usize>) -> Self {
        self.part.narrow(bits(self.part.count(), rows));
        self
    }

    /// Exact bounds of a column in its row group, if that is stored as whole numbers and has no NULL.
    pub(super) fn range(&self, column: &str) -> Option<(i64, i64)> {
        let mut chunks = self.facts().columns().iter();
        let statistics = chunks.find(|it| it.column_path().parts() == [column])?.statistics()?;
        match statistics {
            _ if statistics.null_count_opt() != Some(0) => None,
            Statistics::Int32(it) => Some(((*it.min_opt()?).into(), (*it.max_opt()?).into())),
            Statistics::Int64(it) => Some((*it.min_opt()?, *it.max_opt()?)),
            _ => None,
        }
    }

    /// The bounds of a key's first column, if that is of an integer type.
    pub(super) fn leading_range(&self, key: &Mapping) -> Option<(i64, i64)> {
        let Origin::Stored(stored) = key.by_shape[self.part.shape].first()? else { return None };
        self.range(&stored.name).filter(|_| key.schema.field(0).data_type().is_integer())
    }

    pub(super) fn read(
        &self,
        mapping: &Mapping,
    ) -> Result<impl Iterator<Item = Result<Rows>> + use<>> {
        let (mapping, shape) = (mapping.clone(), self.part.shape);
        let flag = (mapping.is_flagged && self.part.is_log).then_some(AFTER_FLAG);
        let stored = mapping.by_shape[shape].iter().filter_map(|origin| match origin {
            Origin::Stored(column) => Some(column.name.as_str()),
            Origin::Constant(_) => None,
        });
        let batches = self.read_stored(&Vec::from_iter(stored.chain(flag)))?;
        Ok(batches.map(move |batch| {
            let batch = batch?;
            let column = |(origin, field): (&Origin, &FieldRef)| {
                let values = match origin {
                    Origin::Stored(column) => batch[column.name.as_str()].clone(),
                    Origin::Constant(it) => it.to_array_of_size(batch.num_rows()).or_internal()?,
                };
                cast(&values, field.data_type()).or_internal()
            };
            let columns = mapping.by_shape[shape].iter().zip(mapping.schema.fields()).map(column);
            let (schema, columns) = (mapping.schema.clone(), columns.collect::<Result<_>>()?);
            let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            let are_new = flag.map(|flag| {
                let flags = batch[flag].as_string::<i32>();
                BooleanBuffer::collect_bool(batch.num_rows(), |row| flags.value(row) == "Y")
            });
            let batch = RecordBatch::try_new_with_options(schema, columns, &rows).or_internal()?;
            Ok(Rows { batch, are_new })
        }))
    }

    /// Each batch has all these columns, in the file's order.
    pub(super) fn read_stored(
        &self,
        names: &[&str],
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let (file, footer) = (self.part.file.clone(), &self.footer);
        let open = || -> Result<_, ParquetError> {
            let roots = names.iter().map(|name| footer.schema().index_of(name));
            let roots = roots.collect::<Result<Vec<_>, _>>()?;
            let (stored, mask) =
                (file.open()?, ProjectionMask::roots(footer.parquet_schema(), roots));
            stored.will_read(self.facts(), |leaf| mask.leaf_included(leaf));
            let builder =
                ParquetRecordBatchReaderBuilder::new_with_metadata(stored, footer.clone())
                    .with_projection(mask)
                    .with_row_groups(vec![self.group])
                    .with_batch_size(batch_rows(row_bytes(self.facts())));
            match self.selection() {
                Some(selection) => builder.with_row_selection(selection).build(),
                None => builder.build(),
            }
        };
        let batches = open().map_err(|error| file.unreadable(error))?;
        Ok(batches.map(move |batch| batch.map_err(|error| file.unreadable(error))))
    }

    fn facts(&self) -> &RowGroupMetaData {
        self.footer.metadata().row_group(self.group)
    }
}

pub(super) fn count(parts: &[Part]) -> usize {
    parts.iter().map(Part::count).sum()
}

/// `kept` has a bit for each chosen row of the parts, in order. Parts without a row go.
pub(super) fn narrow(parts: &mut Vec<Part>, kept: &BooleanBuffer) {
    let mut place = 0;
    parts.retain_mut(|part| {
        let rows = part.count();
        part.narrow(kept.slice(place, rows));
        place += rows;
        part.count() > 0
    });
}

pub(super) fn read_all(
    bench: &Workbench,
    parts: Vec<Part>,
    mapping: Mapping,
) -> impl Iterator<Item = Result<RecordBatch>> + Send + use<> {
    let bench = bench.clone();
    let stretches = stretches(parts);
    let rows = stretches.flat_map(move |it| or_error(it.and_then(|it| it.read(&mapping))));
    rows.map(move |rows| bench.go_on().and(rows).map(|rows| rows.batch))
}

/// One footer is in memory at a time.
pub(super) fn stretches(parts: Vec<Part>) -> impl Iterator<Item = Result<Stretch>> {
    parts.into_iter().flat_map(|part| or_error(part.stretches().map(|it| it.into_iter().map(Ok))))
}

/// The items, or else the error as the only one.
fn or_error<T>(items: Result<impl Iterator<Item = Result<T>>>) -> impl Iterator<Item = Result<T>> {
    let error = items.as_ref().err().cloned();
    items.into_iter().flatten().chain(error.map(Err))
}
