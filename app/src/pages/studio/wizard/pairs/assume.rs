//! The columns of a source that can't be read now.

use std::collections::HashSet;

use headrace_api::{
    source::SourceColumn,
    sync::{Field, Reader, SyncJob},
    table::{ColumnType, MAX_COLUMNS},
};

use super::{
    TargetColumn, computed_names, is_fixed,
    spelling::{column_name, has_names, sql_columns, unnamed_field},
};

/// A source that can't be read now, such as a file that arrives tomorrow, is taken to have the
/// columns that it had. Failing that, it has those that the job reads and those of the target.
pub fn assume(job: &SyncJob, target: &[TargetColumn]) -> Vec<SourceColumn> {
    if !job.source_columns.is_empty() {
        return job.source_columns.clone();
    }
    let targets = target.iter().map(|column| column.name.as_str());
    let (fields, named): (usize, Vec<&str>) = match &job.reader {
        Reader::File(reader) => {
            let (mut fields, mut named) = (0, Vec::new());
            for column in &reader.columns {
                match &column.field {
                    Field::Index(at) => fields = fields.max((*at as usize).saturating_add(1)),
                    Field::Name(name) => named.push(name.as_str()),
                    Field::Constant(_) => {}
                }
            }
            if fields == 0 && has_names(&reader.format) {
                (0, named.into_iter().chain(targets).collect())
            } else {
                (fields.max(target.len()), named)
            }
        }
        Reader::Connector(reader) => {
            (0, reader.columns.iter().map(String::as_str).chain(targets).collect())
        }
        Reader::Stream(reader) => (reader.columns.len(), Vec::new()),
        reader if is_fixed(reader) => match job.writer.columns.len() {
            0 => (target.len(), Vec::new()),
            written => (written.saturating_sub(computed_names(&job.steps).len()), Vec::new()),
        },
        reader => {
            let items = sql_columns(reader).into_iter().flatten();
            (0, items.filter_map(|item| column_name(item, reader)).chain(targets).collect())
        }
    };
    let mut names: Vec<String> = (0..fields.min(MAX_COLUMNS)).map(unnamed_field).collect();
    let mut seen: HashSet<String> = names.iter().cloned().collect();
    names.extend(named.into_iter().filter(|name| seen.insert(name.to_lowercase())).map(Into::into));
    names.into_iter().map(|name| SourceColumn::new(name, "", ColumnType::String)).collect()
}
