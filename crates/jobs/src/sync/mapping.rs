//! A source's columns as a table's.

use arrow::{
    array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, new_null_array},
    compute::{is_not_null, kernels::zip::zip, nullif},
};
use chrono_tz::Tz;
use headrace_api::{
    Problem, Result,
    job::LogEntry,
    problem::OrInternal,
    source::SourceColumn,
    sync::SyncJob,
    table::{Column, ColumnType},
};
use headrace_connect::{Batch, Cells, Origin};
use headrace_warehouse::{
    convert::{Misfit, convert},
    text,
    types::arrow_type,
};

use super::targets::{FIELD, Targets};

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
        if !sources.is_empty() {
            targets.check_pairs(job, &sources)?;
        }
        Ok(Self {
            object,
            sources,
            targets,
            empty_as_null: job.writer.target.warehouse().is_some_and(|target| target.empty_as_null),
            zone,
        })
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
        let wants_time = matches!(column_type, ColumnType::DateTime | ColumnType::Timestamp);
        let fix = match &batch.origin {
            _ if values.is_null(row) => "Fill in the value, or let the column hold NULL.".into(),
            _ if outliers.is_some_and(|outliers| outliers.is_valid(row)) => format!(
                "Make the column a STRING to keep such values, or read an expression that \
                 replaces them, such as NULLIF({from}, '0000-00-00')."
            ),
            Origin::Lines { lines, .. } if lines[row] == 1 => {
                "If this line is a header, turn on Skip header. Otherwise correct the value, or \
                 change the column's type."
                    .into()
            }
            _ if natural.is_text() && *column_type == ColumnType::Date => {
                "Write it as 2027-01-31, or make the column a DATETIME or a STRING.".into()
            }
            _ if natural.is_text() && wants_time => {
                "Write it as 2027-01-31 or 2027-01-31 23:59:59, or make the column a STRING.".into()
            }
            Origin::Lines { .. } if !column_type.is_text() => {
                "Correct the value, set it as the NULL text if it stands for none, or make the \
                 column a STRING. A title above the header has to be removed."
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
