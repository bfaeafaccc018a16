//! The first few rows of each kind of difference, as text.

use std::collections::BTreeMap;

use chrono_tz::Tz;
use headrace_api::{diff::DiffRow, table::ChangeKind};

use super::tally::Row;
use crate::text::{self, shortened};

/// A wide table gets fewer rows, so that the reply stays small.
const MAX_CELLS_OF_A_KIND: usize = 25_000;
/// Of a long start that two values share, this many characters stay before the first difference.
const CONTEXT_CHARS: usize = 100;

pub(super) struct Samples {
    most: usize,
    zone: Tz,
    rows: BTreeMap<ChangeKind, Vec<DiffRow>>,
}

impl Samples {
    pub fn new(wanted: u32, columns: usize, zone: Tz) -> Self {
        Self {
            most: (wanted as usize).min(MAX_CELLS_OF_A_KIND / columns),
            zone,
            rows: BTreeMap::new(),
        }
    }

    pub fn into_rows(self) -> Vec<DiffRow> {
        self.rows.into_values().flatten().collect()
    }

    pub fn unpaired(&mut self, row: &Row, is_dev: bool, times: u64) {
        let kind = if is_dev { ChangeKind::Added } else { ChangeKind::Removed };
        if self.has_room(kind) {
            let values = Some(cut(self.values(row)));
            let (dev, prod) = if is_dev { (values, None) } else { (None, values) };
            self.keep(DiffRow { kind, dev, prod, changed: Vec::new(), times });
        }
    }

    pub fn changed(&mut self, dev: &Row, prod: &Row, changed: Vec<usize>) {
        let kind = ChangeKind::Changed;
        if !self.has_room(kind) {
            return;
        }
        let (mut dev, mut prod) = (self.values(dev), self.values(prod));
        for &column in &changed {
            if let (Some(new), Some(old)) = (&mut dev[column], &mut prod[column]) {
                drop_shared_start(new, old);
            }
        }
        self.keep(DiffRow { kind, dev: Some(cut(dev)), prod: Some(cut(prod)), changed, times: 1 });
    }

    fn has_room(&self, kind: ChangeKind) -> bool {
        self.rows.get(&kind).map_or(0, Vec::len) < self.most
    }

    fn keep(&mut self, row: DiffRow) {
        self.rows.entry(row.kind).or_default().push(row);
    }

    fn values(&self, row: &Row) -> Vec<Option<String>> {
        row.columns().iter().map(|column| text::cell(column, row.index, self.zone)).collect()
    }
}

fn cut(values: Vec<Option<String>>) -> Vec<Option<String>> {
    values.into_iter().map(|value| value.as_deref().map(shortened)).collect()
}

/// So that the difference is not in the part that gets cut off.
fn drop_shared_start(new: &mut String, old: &mut String) {
    let shared = new.chars().zip(old.chars()).take_while(|(new, old)| new == old).count();
    if shared > CONTEXT_CHARS {
        let bytes: usize = new.chars().take(shared - CONTEXT_CHARS).map(char::len_utf8).sum();
        new.replace_range(..bytes, "…");
        old.replace_range(..bytes, "…");
    }
}
