//! Joins small files of a table, a batch of rows at a time.

use arrow::array::RecordBatch;
use headrace_api::{
    Result, Uuid,
    history::Operation,
    job::{DataFile, Replace, TableRef, TableWrite},
    problem::OrInternal,
};

use crate::{DataFileReader, PartitionWriter, depot::Depot, types::file_schema};

/// Stages one file for each group, which is of one partition, with its rows in their order.
///
/// It blocks. `go_on` is asked before each batch, and ends the work by returning an error.
pub fn compact(
    storage: &Depot,
    job: Uuid,
    table: &TableRef,
    groups: &[Vec<DataFile>],
    go_on: impl Fn() -> Result<()>,
) -> Result<TableWrite> {
    let schema = file_schema(&table.definition);
    let mut writer = PartitionWriter::new(storage, job, table, Vec::new()).rolling_at(usize::MAX);
    let mut removed = Vec::new();
    for group in groups {
        let Some(first) = group.first() else { continue };
        writer.switch_to(first.partition.clone())?;
        for file in group {
            let columns = table.definition.columns.iter().collect();
            let mut reader = DataFileReader::open(storage, table, file, columns)?;
            while let Some((values, _)) = reader.next_rows()? {
                go_on()?;
                writer.write(&RecordBatch::try_new(schema.clone(), values).or_internal()?)?;
            }
            removed.push(file.name.clone());
        }
    }
    let files = writer.finish()?;
    Ok(TableWrite { removed, files, ..TableWrite::new(table, Operation::Compact, Replace::Files) })
}
