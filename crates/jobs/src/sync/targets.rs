//! Which of a table's columns a job writes, and whether the source's pair up with them.

use arrow::datatypes::SchemaRef;
use headrace_api::{
    Problem, Result,
    job::TableRef,
    source::SourceColumn,
    sync::{Reader, SyncJob, Writer},
    table::Column,
    words::count,
};
use headrace_warehouse::types::file_schema;

pub const FIELD: &str = "writer.columns";

/// A table's columns, each with the position of the source's column that fills it.
pub struct Targets {
    pub table: String,
    pub schema: SchemaRef,
    pub columns: Vec<(Column, Option<usize>)>,
}

impl Targets {
    pub fn find(writer: &Writer, table: &TableRef) -> Result<Self> {
        let (name, definition) = (table.full_name(), &table.definition);
        let names = || definition.columns.iter().map(|column| column.name.as_str());
        let plain = |listed: &String| listed.trim().trim_matches('`').to_lowercase();
        let listed: Vec<String> = match writer.columns.as_slice() {
            [] => names().map(Into::into).collect(),
            listed => listed.iter().flatten().map(plain).collect(),
        };
        for (position, column) in listed.iter().enumerate() {
            let problem = if definition.partition_columns.iter().any(|own| own.name == *column) {
                Problem::invalid(format!("`{column}` is a partition column of `{name}`."))
                    .fix("Leave it out of the mapping: the partition gives its value.")
            } else if !names().any(|known| known == column) {
                Problem::invalid(format!("The table `{name}` has no column `{column}`."))
                    .fix("Add it to the table, or leave it out of the mapping.")
                    .suggest(column, names())
            } else if listed[..position].contains(column) {
                Problem::invalid(format!("The column `{column}` is written twice."))
                    .fix("Map one source column to it.")
            } else {
                continue;
            };
            return Err(problem.field(FIELD));
        }
        let target = |column: &Column| match listed.iter().position(|name| *name == column.name) {
            None if column.not_null => Err(Problem::invalid(format!(
                "The column `{}` of `{name}` is NOT NULL, but nothing is mapped to it.",
                column.name
            ))
            .fix("Map a source column or a constant to it.")
            .field(FIELD)),
            position => Ok((column.clone(), position)),
        };
        let columns = definition.columns.iter().map(target).collect::<Result<_>>()?;
        Ok(Self { table: name, schema: file_schema(definition), columns })
    }

    pub fn check_pairs(&self, job: &SyncJob, sources: &[SourceColumn]) -> Result<()> {
        let (object, table) = (job.reader.object(), &self.table);
        let written = self.columns.iter().filter(|(_, source)| source.is_some()).count();
        if sources.len() != written {
            let read = count(sources.len() as u64, "column");
            let problem = Problem::invalid(format!(
                "The job reads {read} from `{object}`, but writes {written} to `{table}`."
            ));
            return Err(match (&job.reader, sources) {
                (Reader::File(_), [_]) => problem
                    .fix("Check the delimiter, and that no title stands above the first row.")
                    .field("reader.format.delimiter"),
                _ => problem
                    .fix("Columns pair up by position, so list as many on each side.")
                    .field(FIELD),
            });
        }
        // With no list on either side, nobody has chosen to cross columns over.
        if job.reader.column_count() == 0 && job.writer.columns.is_empty() {
            let read: Vec<_> = sources.iter().map(|column| column.name.to_lowercase()).collect();
            let own: Vec<_> = self.columns.iter().map(|(column, _)| column.name.clone()).collect();
            if read != own && own.iter().all(|name| read.contains(name)) {
                return Err(Problem::invalid(format!(
                    "`{object}` has the same columns as `{table}`, but in another order."
                ))
                .fix("Columns pair up by position. List the table's in the source's order.")
                .field(FIELD));
            }
        }
        Ok(())
    }
}
