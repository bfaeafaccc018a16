//! A batch on its way through a job, and the rows that have left it.

use std::{collections::BTreeMap, ops::Range};

use arrow::{
    array::{Array, AsArray, BooleanArray},
    compute::FilterBuilder,
};
use chrono_tz::Tz;
use headrace_api::{Result, problem::OrInternal};
use headrace_connect::{Batch, Cells, Origin};
use headrace_warehouse::text;
use serde::{Deserialize, Serialize};

/// Why a row is dirty. Only `value` holds any of its values.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Fault {
    pub column: Option<String>,
    pub value: Option<String>,
    /// A sentence that a message puts before the reason.
    pub lead: Option<String>,
    pub reason: String,
    pub fix: Option<String>,
    /// The setting to look at, as a path inside the job.
    pub field: String,
}

/// Each dirty row's first fault, by the row's index.
pub type Faults = BTreeMap<usize, Fault>;

pub struct Rows {
    pub read: Batch,
    /// The remaining rows' values. Once no row remains, those of the last that did.
    pub columns: Vec<Cells>,
    pub remaining: usize,
    /// By index in `read`.
    pub dirty: Faults,
    pub filtered: usize,
    /// The last step that left a row out.
    pub filtered_by: Option<usize>,
    /// How many were turned into NULL.
    pub zero_dates: usize,
    /// The remaining rows' values as the steps left them, if another try would give others.
    pub drawn: Vec<Cells>,
    /// Where in `read` the remaining rows are, once any has left.
    kept: Option<Vec<usize>>,
}

impl Rows {
    pub fn new(read: Batch) -> Self {
        let (columns, remaining, dirty) = (read.columns.clone(), read.rows, Faults::new());
        Self {
            read,
            columns,
            remaining,
            dirty,
            filtered: 0,
            filtered_by: None,
            zero_dates: 0,
            drawn: Vec::new(),
            kept: None,
        }
    }

    /// Where in `read` a remaining row is.
    pub fn index_of(&self, row: usize) -> usize {
        self.kept.as_ref().map_or(row, |kept| kept[row])
    }

    /// Gives columns new values, or adds one after the last, and sets the faulty rows aside.
    pub fn update(
        &mut self,
        changes: impl IntoIterator<Item = (usize, Cells)>,
        faults: Faults,
    ) -> Result<()> {
        if faults.len() < self.remaining {
            for (index, values) in changes {
                match self.columns.get_mut(index) {
                    Some(cells) => *cells = values,
                    None => self.columns.push(values),
                }
            }
        }
        if faults.is_empty() {
            return Ok(());
        }
        let keep: Vec<bool> = (0..self.remaining).map(|row| !faults.contains_key(&row)).collect();
        self.set_aside(faults);
        self.retain(&keep.into())
    }

    /// Keeps the rows for which `keep` is true. It is not for any that has a fault.
    pub fn filter(&mut self, step: usize, keep: &BooleanArray, faults: Faults) -> Result<()> {
        let filtered = self.remaining - keep.true_count() - faults.len();
        if filtered > 0 {
            self.filtered += filtered;
            self.filtered_by = Some(step);
        }
        self.set_aside(faults);
        self.retain(keep)
    }

    /// The remaining rows' values as they were read.
    pub fn remaining_as_read(&self) -> Result<Vec<Cells>> {
        let Some(kept) = &self.kept else { return Ok(self.read.columns.clone()) };
        let mut keep = vec![false; self.read.rows];
        kept.iter().for_each(|&row| keep[row] = true);
        selected(&self.read.columns, &keep.into())
    }

    fn set_aside(&mut self, faults: Faults) {
        for (row, fault) in faults {
            self.dirty.insert(self.index_of(row), fault);
        }
    }

    fn retain(&mut self, keep: &BooleanArray) -> Result<()> {
        if keep.true_count() == self.remaining {
            return Ok(());
        }
        let kept = keep.iter().enumerate().filter(|(_, keep)| *keep == Some(true));
        let kept: Vec<usize> = kept.map(|(row, _)| self.index_of(row)).collect();
        if !kept.is_empty() {
            self.columns = selected(&self.columns, keep)?;
            if !self.drawn.is_empty() {
                self.drawn = selected(&self.drawn, keep)?;
            }
        }
        self.remaining = kept.len();
        self.kept = Some(kept);
        Ok(())
    }
}

pub fn selected(columns: &[Cells], keep: &BooleanArray) -> Result<Vec<Cells>> {
    let keep = FilterBuilder::new(keep).optimize().build();
    let select = |cells: &Cells| {
        let outliers = cells.outliers.as_ref().map(|all| keep.filter(all)).transpose();
        let outliers = outliers.or_internal()?.map(|kept| kept.as_string().clone());
        Ok(Cells { values: keep.filter(&cells.values).or_internal()?, outliers })
    };
    columns.iter().map(select).collect()
}

/// Some of a batch's rows, without its rejects.
pub fn slice(batch: &Batch, range: Range<usize>) -> Batch {
    let (start, rows) = (range.start, range.len());
    let bytes_before = |row: usize| batch.bytes * row / batch.rows.max(1);
    let bytes = bytes_before(range.end) - bytes_before(start);
    let origin = match &batch.origin {
        Origin::Lines { file, lines } => {
            Origin::Lines { file: file.clone(), lines: lines[range].into() }
        }
        Origin::FileRows { file, rows } => {
            Origin::FileRows { file: file.clone(), rows: rows[range].into() }
        }
        Origin::Offsets { partition, offsets } => {
            Origin::Offsets { partition: partition.clone(), offsets: offsets[range].into() }
        }
        Origin::RowsFrom(first) => Origin::RowsFrom(first + start as u64),
    };
    let columns = batch.columns.iter().map(|cells| cells.slice(start, rows)).collect();
    Batch { columns, rows, bytes, origin, rejects: Vec::new() }
}

pub fn outlier(cells: &Cells, row: usize) -> Option<&str> {
    cells.outliers.as_ref().filter(|all| all.is_valid(row)).map(|all| all.value(row))
}

/// One value as text, or `None` for NULL.
pub fn text_at(cells: &Cells, row: usize, zone: Tz) -> Option<String> {
    let outlier = cells.outliers.as_ref().and_then(|outliers| text::cell(outliers, row, zone));
    outlier.or_else(|| text::cell(&cells.values, row, zone))
}

pub fn row_text(columns: &[Cells], row: usize, zone: Tz) -> Vec<Option<String>> {
    columns.iter().map(|cells| text_at(cells, row, zone)).collect()
}

/// Cuts text that is only shown.
pub fn shortened(mut text: String, most_chars: usize) -> String {
    if let Some((end, _)) = text.char_indices().nth(most_chars) {
        text.replace_range(end.., "…");
    }
    text
}
