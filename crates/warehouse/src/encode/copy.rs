//! A row group of which some columns are copied from another file, without being decoded.

use std::collections::HashSet;

use arrow::array::Array;
use parquet::{
    column::writer::ColumnCloseResult,
    errors::Result,
    file::metadata::{ColumnChunkMetaData, RowGroupMetaData},
};

use super::{FileEncoder, PAGE_ROWS};
use crate::depot::Stored;

pub(crate) struct GroupCopy<'a> {
    encoder: &'a mut FileEncoder,
    source: &'a Stored,
    group: &'a RowGroupMetaData,
    /// For each column, the chunk that is copied.
    copied: Vec<Option<&'a ColumnChunkMetaData>>,
}

impl FileEncoder {
    pub fn copy_group<'a>(
        &'a mut self,
        source: &'a Stored,
        group: &'a RowGroupMetaData,
    ) -> Result<GroupCopy<'a>> {
        self.end_group()?;
        let columns = self.file.schema_descr().columns().iter();
        let copied = columns
            .map(|column| group.columns().iter().find(|chunk| chunk.column_descr() == &**column));
        let copied = copied.collect();
        Ok(GroupCopy { encoder: self, source, group, copied })
    }
}

impl GroupCopy<'_> {
    /// Whether the other file stores the column as this one does. If not, it has to be written.
    pub fn has(&self, column: usize) -> bool {
        self.copied[column].is_some()
    }

    /// Takes a column's next values. Once it has any, it needs one for each of the group's rows.
    pub fn write(&mut self, column: usize, values: &dyn Array) -> Result<()> {
        self.copied[column] = None;
        let FileEncoder { chunks, workspace, .. } = &mut *self.encoder;
        for start in (0..values.len()).step_by(PAGE_ROWS) {
            let page = values.slice(start, PAGE_ROWS.min(values.len() - start));
            chunks[column].add_page(&page, workspace)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        let starts = self.copied.iter().flatten().map(|chunk| chunk.data_page_offset());
        let starts = HashSet::<i64>::from_iter(starts);
        let is_copied = |index| starts.contains(&self.group.column(index).data_page_offset());
        self.source.will_read(self.group, is_copied);
        let FileEncoder { file, chunks, workspace, .. } = self.encoder;
        let mut group = file.next_row_group()?;
        for (chunk, copied) in chunks.iter_mut().zip(self.copied) {
            let Some(stored) = copied else {
                chunk.empty_into(&mut group, workspace)?;
                continue;
            };
            let closed = ColumnCloseResult {
                bytes_written: stored.compressed_size() as u64,
                rows_written: self.group.num_rows() as u64,
                metadata: stored.clone(),
                bloom_filter: None,
                column_index: None,
                offset_index: None,
            };
            group.append_column(self.source, closed)?;
        }
        group.close().map(drop)
    }
}
