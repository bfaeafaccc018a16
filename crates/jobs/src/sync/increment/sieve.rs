//! Has a scan bring the column that tells new rows, and lets only some of its rows through.

use std::{ops::Range, sync::Arc};

use arrow::{
    array::{AsArray, BooleanArray, Int64Array},
    compute::{cast, kernels::cast_utils::string_to_datetime},
    datatypes::{DataType, Int64Type, TimeUnit},
};
use chrono_tz::Tz;
use headrace_api::{
    Problem, Result,
    cursor::{CursorState, Scale},
    job::LogEntry,
    problem::OrInternal,
    shards::ORIGIN_COLUMNS,
    source::SourceColumn,
    sync::Reader,
};
use headrace_connect::{Batch, Cells, Extent, Origin, Scan, Sink, Split};

use super::COLUMN;
use crate::sync::{pairing::position_of, rows::selected};

/// Tells which of a batch's rows the run takes.
pub type Choose = Arc<dyn Fn(&Batch) -> Result<Vec<bool>> + Send + Sync>;

/// Whether what a user has written is this column's name.
pub fn names(written: &str, column: &str) -> bool {
    unquoted(written).to_lowercase() == unquoted(column).to_lowercase()
}

fn unquoted(written: &str) -> String {
    let inside = |mark: &str| {
        let inside = written.trim().strip_prefix(mark)?.strip_suffix(mark)?;
        Some(inside.replace(&mark.repeat(2), mark))
    };
    ["`", "\""].into_iter().find_map(inside).unwrap_or_else(|| written.trim().into())
}

/// A job's reader with the columns that only the increment needs.
pub struct Widened {
    pub reader: Reader,
    before: usize,
    after: usize,
}

impl Widened {
    pub fn new(reader: &Reader, column: &str, needs_origin: bool) -> Self {
        let (mut reader, mut before) = (reader.clone(), 0);
        let origins =
            if needs_origin && !reader.shards().is_empty() { &ORIGIN_COLUMNS[..] } else { &[] };
        let listed = match &mut reader {
            Reader::Mysql(it) | Reader::Postgres(it) if !it.has_query() => {
                if it.columns.is_empty() && it.without_origin && !origins.is_empty() {
                    (it.without_origin, before) = (false, origins.len());
                }
                Some(&mut it.columns)
            }
            Reader::Warehouse(it) => Some(&mut it.columns),
            Reader::Connector(it) => Some(&mut it.columns),
            _ => None,
        };
        let mut after = 0;
        if let Some(listed) = listed.filter(|listed| !listed.is_empty()) {
            for name in origins.iter().copied().chain([column.trim()]) {
                if !listed.iter().any(|item| names(item, name)) {
                    listed.push(name.into());
                    after += 1;
                }
            }
        }
        Self { reader, before, after }
    }

    /// Makes a scan of `self.reader` one of the job's own reader.
    pub fn sift(&self, mut scan: Scan, choose: Choose) -> Scan {
        let shown = self.before..scan.columns.len() - self.after;
        let is_hidden = |it: &SourceColumn| self.before > 0 && ORIGIN_COLUMNS.contains(&&*it.name);
        scan.available.retain(|column| !is_hidden(column));
        scan.columns = scan.columns[shown.clone()].to_vec();
        if !matches!(self.reader, Reader::Mysql(_) | Reader::Postgres(_)) {
            scan.extent = Extent::Unknown;
        }
        let sieve = |split| -> Box<dyn Split> {
            Box::new(Sieve { split, choose: choose.clone(), shown: shown.clone() })
        };
        Scan { splits: scan.splits.into_iter().map(sieve).collect(), ..scan }
    }
}

struct Sieve {
    split: Box<dyn Split>,
    choose: Choose,
    shown: Range<usize>,
}

impl Split for Sieve {
    fn read(self: Box<Self>, sink: Sink) -> Result<Vec<LogEntry>> {
        let Self { split, choose, shown } = *self;
        split.read(&mut |mut batch| {
            if batch.rows == 0 {
                return sink(batch);
            }
            let keep = choose(&batch)?;
            batch.columns = batch.columns[shown.clone()].to_vec();
            let rows = keep.iter().filter(|keep| **keep).count();
            if rows < batch.rows {
                if let Origin::Lines { lines: numbers, .. }
                | Origin::FileRows { rows: numbers, .. } = &mut batch.origin
                {
                    let mut stays = keep.iter();
                    numbers.retain(|_| stays.next() == Some(&true));
                }
                batch.columns = selected(&batch.columns, &BooleanArray::from(keep))?;
                (batch.bytes, batch.rows) = (batch.bytes * rows / batch.rows, rows);
            }
            if rows == 0 && batch.rejects.is_empty() { Ok(()) } else { sink(batch) }
        })
    }
}

/// The column that tells new rows, among those that a scan brings.
#[derive(Clone)]
pub struct Marker {
    pub index: usize,
    pub name: String,
    pub scale: Scale,
    zone: Tz,
}

impl Marker {
    /// `state` is that of the cursor from which the run goes on.
    pub fn find(
        columns: &[SourceColumn],
        available: &[SourceColumn],
        written: &str,
        state: Option<&CursorState>,
        zone: Tz,
    ) -> Result<Self> {
        let written = &*unquoted(written);
        let is_stored = |name: &str| available.is_empty() || position_of(name, available).is_some();
        let is_it = |&index: &usize| {
            names(written, &columns[index].name) && is_stored(&columns[index].name)
        };
        let Some(index) = position_of(written, columns).filter(is_it) else {
            return Err(Problem::invalid(format!("The job reads no column `{written}`."))
                .fix("Name a column of the source that grows with each change, such as `updated_at`.")
                .suggest(written, columns.iter().map(|column| column.name.as_str()))
                .field(COLUMN));
        };
        let SourceColumn { name, source_type, column_type, .. } = &columns[index];
        let Some(scale) = Scale::of(column_type) else {
            return Err(Problem::invalid(format!(
                "`{name}` is {source_type}, which can't tell new rows."
            ))
            .fix("Choose a date, a time or a whole number.")
            .field(COLUMN));
        };
        if state.is_some_and(|state| state.scale.is_some_and(|known| known != scale)) {
            return Err(Problem::conflict(format!(
                "`{name}` has become {source_type} since its cursor was made."
            ))
            .fix("Reset the cursor.")
            .field(COLUMN));
        }
        Ok(Self { index, name: name.clone(), scale, zone })
    }

    /// A value that has no place on the scale, such as a zero date, counts as NULL.
    pub fn values(&self, batch: &Batch) -> Result<Int64Array> {
        let Cells { values, .. } = &batch.columns[self.index];
        if let Some(texts) = values.as_string_opt::<i32>() {
            return Ok(texts.iter().map(|text| self.read(text?)).collect());
        }
        let values = match values.data_type() {
            DataType::Date32 => cast(values, &DataType::Timestamp(TimeUnit::Microsecond, None)),
            _ => Ok(values.clone()),
        };
        let values = values.and_then(|values| cast(&values, &DataType::Int64)).or_internal()?;
        Ok(values.as_primitive::<Int64Type>().clone())
    }

    /// A value that the source gives as text.
    pub fn read(&self, text: &str) -> Option<i64> {
        match self.scale {
            Scale::Text => {
                string_to_datetime(&self.zone, text.trim()).ok().map(|at| at.timestamp_micros())
            }
            scale => scale.parse(text, &self.zone).ok(),
        }
    }

    /// Refuses a batch in which text is there, and none of it is a time.
    pub fn check_text(&self, batch: &Batch, values: &Int64Array) -> Result<()> {
        let texts = batch.columns[self.index].values.as_string_opt::<i32>();
        let first =
            texts.and_then(|texts| texts.iter().flatten().find(|text| !text.trim().is_empty()));
        match first.filter(|_| values.iter().all(|value| value.is_none())) {
            None => Ok(()),
            Some(text) => {
                Err(Problem::invalid(format!("`{}` holds text that is no time.", self.name))
                    .row_data(text.chars().take(200).collect::<String>())
                    .fix("Choose a column of dates, times or whole numbers, or of ISO 8601 text.")
                    .field(COLUMN))
            }
        }
    }
}
