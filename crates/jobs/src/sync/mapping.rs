//! A source's columns as a table's.

use arrow::{
    array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, new_null_array},
    compute::{is_not_null, kernels::zip::zip, nullif},
    datatypes::SchemaRef,
};
use chrono_tz::Tz;
use headrace_api::{
    Problem, Result,
    job::{LogEntry, TableRef},
    problem::OrInternal,
    source::SourceColumn,
    sync::{SyncJob, Writer},
    table::{Column, ColumnType},
    words::count,
};
use headrace_connect::{Batch, Cells, Origin};
use headrace_warehouse::{
    convert::{Misfit, convert},
    text,
    types::{arrow_type, file_schema},
};

const FIELD: &str = "writer.columns";

/// A table's columns, each with the position of the source's column that fills it.
pub struct Targets {
    table: String,
    schema: SchemaRef,
    columns: Vec<(Column, Option<usize>)>,
}

impl Targets {
    pub fn find(writer: &Writer, table: &TableRef) -> Result<Self> {
        let (name, definition) = (table.full_name(), &table.definition);
        let names = || definition.columns.iter().map(|column| column.name.as_str());
        let plain = |listed: &String| listed.trim().trim_matches('`').to_lowercase();
        let listed: Vec<String> = match writer.columns.as_slice() {
            [] => names().map(Into::into).collect(),
            listed => listed.iter().map(plain).collect(),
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
}

pub struct Mapping {
    /// The source's table or file.
    object: String,
    sources: Vec<SourceColumn>,
    targets: Targets,
    empty_as_null: bool,
    zone: Tz,
}

impl Mapping {
    pub fn new(
        job: &SyncJob,
        targets: Targets,
        sources: Vec<SourceColumn>,
        zone: Tz,
    ) -> Result<Self> {
        let object = job.reader.object().to_owned();
        let written = targets.columns.iter().filter(|(_, source)| source.is_some()).count();
        if !sources.is_empty() && sources.len() != written {
            let (read, table) = (count(sources.len() as u64, "column"), &targets.table);
            return Err(Problem::invalid(format!(
                "The job reads {read} from `{object}`, but writes {written} to `{table}`."
            ))
            .fix("Columns pair up by position, so list as many on each side. For a file, check the delimiter too.")
            .field(FIELD));
        }
        Ok(Self { object, sources, targets, empty_as_null: job.writer.empty_as_null, zone })
    }

    /// Names the columns that stay NULL, if there are any.
    pub fn note(&self) -> Option<LogEntry> {
        let unmapped = self.targets.columns.iter().filter(|(_, source)| source.is_none());
        let names: Vec<String> = unmapped.map(|(column, _)| format!("`{}`", column.name)).collect();
        let note = || LogEntry::info(format!("Not mapped, and so NULL: {}.", names.join(", ")));
        (!names.is_empty()).then(note)
    }

    /// The batch in the table's columns and types, or the first value that doesn't fit.
    pub fn apply(&self, batch: &Batch) -> Result<RecordBatch> {
        let column = |(target, source): &(Column, Option<usize>)| {
            let Some(source) = *source else {
                return Ok(new_null_array(&arrow_type(target.column_type), batch.rows));
            };
            let mut values = filled_in(&batch.columns[source], self.zone)?;
            if self.empty_as_null {
                values = without_empty_text(values)?;
            }
            convert(&values, target, self.zone)
                .map_err(|misfit| self.misfit(batch, source, &values, target, misfit))
        };
        let columns = self.targets.columns.iter().map(column).collect::<Result<_>>()?;
        RecordBatch::try_new(self.targets.schema.clone(), columns).or_internal()
    }

    fn misfit(
        &self,
        batch: &Batch,
        source: usize,
        values: &ArrayRef,
        target: &Column,
        Misfit { row, cause }: Misfit,
    ) -> Problem {
        let SourceColumn { name: from, column_type: natural, .. } = &self.sources[source];
        let Column { name, column_type, .. } = target;
        let (object, place, table) =
            (&self.object, batch.origin.describe(row), &self.targets.table);
        let outliers = batch.columns[source].outliers.as_ref();
        let fix = match &batch.origin {
            _ if values.is_null(row) => "Fill in the value, or let the column hold NULL.".into(),
            _ if outliers.is_some_and(|outliers| outliers.is_valid(row)) => format!(
                "Make the column a STRING to keep such values, or read an expression that \
                 replaces them, such as NULLIF({from}, '0000-00-00')."
            ),
            Origin::Lines(lines) if lines[row] == 1 => {
                "If this line is a header, turn on Skip header. Otherwise correct the value, or \
                 change the column's type."
                    .into()
            }
            _ if natural == column_type => "Correct the value, or leave the column out.".into(),
            _ => format!("Correct the value, or change the column's type: {natural} holds it."),
        };
        Problem::invalid(format!(
            "In `{object}`, {place}: `{from}` doesn't fit the {column_type} column `{name}` of \
             `{table}`. The value {cause}."
        ))
        .fix(fix)
        .field(FIELD)
        .row_data(text::excerpt(values, row, self.zone) + &self.key_of(batch, row))
    }

    /// A database's rows have no fixed order, so it takes the key to find one.
    fn key_of(&self, batch: &Batch, row: usize) -> String {
        let keys = self.sources.iter().zip(&batch.columns).filter(|(column, _)| column.primary_key);
        let part = |(column, cells): (&SourceColumn, &Cells)| {
            let values = filled_in(cells, self.zone).ok()?;
            Some(format!("{} = {}", column.name, text::excerpt(&values, row, self.zone)))
        };
        let parts: Vec<String> = keys.filter_map(part).collect();
        if parts.is_empty() { String::new() } else { format!(" (where {})", parts.join(", ")) }
    }
}

/// A column's values in one array, which is text if there are outliers among them.
pub fn filled_in(cells: &Cells, zone: Tz) -> Result<ArrayRef> {
    let Some(outliers) = &cells.outliers else { return Ok(cells.values.clone()) };
    let text = convert(&cells.values, &Column::new("", ColumnType::String), zone)
        .map_err(|misfit| Problem::internal(misfit.cause))?;
    zip(&is_not_null(outliers).or_internal()?, outliers, &text).or_internal()
}

/// Puts a connector's problem in its place in the job.
pub fn in_reader(problem: Problem) -> Problem {
    if problem.field.is_some() { problem.within("reader") } else { problem }
}

fn without_empty_text(values: ArrayRef) -> Result<ArrayRef> {
    let Some(text) = values.as_string_opt::<i32>() else { return Ok(values) };
    nullif(text, &BooleanArray::from_unary(text, str::is_empty)).or_internal()
}
