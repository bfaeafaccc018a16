//! One row group of a file, and what a merge is to do to it.

use arrow::array::{ArrayRef, BooleanBufferBuilder};
use headrace_api::{Result, job::DataFile, table::Column};
use parquet::file::{metadata::RowGroupMetaData, statistics::Statistics};

use super::Merge;
use crate::{
    DataFileReader,
    reader::{Part, footer, row_bytes},
};

/// The least and the greatest value.
pub type Range = (i64, i64);

pub struct Group<'a> {
    pub file: &'a DataFile,
    /// Among the file's.
    pub index: usize,
    /// The number of its first row, counting through all the files.
    pub first: u64,
    pub rows: usize,
    pub stored_bytes: u64,
    pub decoded_bytes: u64,
    /// For each key column, if it is stored as whole numbers.
    pub key_ranges: Vec<Option<Range>>,
    /// Set for each row that goes. Absent while none does.
    pub dropped: Option<BooleanBufferBuilder>,
    pub patches: Vec<Patch>,
    /// For each column of the files, whether a patch changes it.
    pub changed: Vec<bool>,
}

/// A row that takes a staged row's values.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Patch {
    pub row: usize,
    pub staged: usize,
}

impl<'a> Group<'a> {
    /// `first` is the number of the file's first row.
    pub fn all_of(merge: &Merge, file: &'a DataFile, mut first: u64) -> Result<Vec<Self>> {
        let (_, metadata) = footer(&merge.bench.storage, merge.table, file)?;
        let mut groups = Vec::new();
        for (index, stored) in metadata.row_groups().iter().enumerate() {
            let rows = stored.num_rows() as u64;
            groups.push(Self {
                file,
                index,
                first,
                rows: rows as usize,
                stored_bytes: stored.compressed_size() as u64,
                decoded_bytes: rows * row_bytes(stored) as u64,
                key_ranges: merge.key.iter().map(|column| range(stored, column)).collect(),
                dropped: None,
                patches: Vec::new(),
                changed: Vec::new(),
            });
            first += rows;
        }
        Ok(groups)
    }

    pub fn shares_file(&self, other: &Self) -> bool {
        self.file.name == other.file.name
    }

    /// Hands `each` the columns' values batch by batch, with how many rows came before.
    pub fn read(
        &self,
        merge: &Merge,
        columns: Vec<&Column>,
        only: Option<&[usize]>,
        mut each: impl FnMut(Vec<ArrayRef>, usize) -> Result<()>,
    ) -> Result<()> {
        let (storage, part) = (&merge.bench.storage, Part { group: self.index, rows: only });
        let mut reader =
            DataFileReader::open_part(storage, merge.table, self.file, columns, Some(part))?;
        let mut before = 0;
        while let Some((values, rows)) = reader.next_rows()? {
            merge.bench.go_on()?;
            each(values, before)?;
            before += rows;
        }
        Ok(())
    }

    pub fn drop_row(&mut self, row: usize) {
        let none = || {
            let mut bits = BooleanBufferBuilder::new(self.rows);
            bits.append_n(self.rows, false);
            bits
        };
        self.dropped.get_or_insert_with(none).set_bit(row, true);
    }

    pub fn is_dropped(&self, row: usize) -> bool {
        self.dropped.as_ref().is_some_and(|bits| bits.get_bit(row))
    }
}

/// The group of the row with this number, and the row's index there.
pub fn locate(groups: &[Group], number: u64) -> (usize, usize) {
    let group = groups.partition_point(|group| group.first <= number) - 1;
    (group, (number - groups[group].first) as usize)
}

fn range(group: &RowGroupMetaData, column: &Column) -> Option<Range> {
    let name = std::slice::from_ref(&column.name);
    let chunk = group.columns().iter().find(|chunk| chunk.column_path().parts() == name)?;
    match chunk.statistics()? {
        Statistics::Int32(it) => Some(((*it.min_opt()?).into(), (*it.max_opt()?).into())),
        Statistics::Int64(it) => Some((*it.min_opt()?, *it.max_opt()?)),
        _ => None,
    }
}
