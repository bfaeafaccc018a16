//! A batch of text, made row by row.

use std::{mem::take, sync::Arc};

use arrow::array::{ArrayRef, StringBuilder};

use super::header::Feed;
use crate::{BATCH_ROWS, Batch, Origin, Reject, batch::BATCH_BYTES};

pub struct TextRows<'a> {
    file: Arc<str>,
    origin: fn(Arc<str>, Vec<u64>) -> Origin,
    feeds: &'a [Feed],
    columns: Vec<StringBuilder>,
    numbers: Vec<u64>,
    rejects: Vec<Reject>,
    bytes: usize,
}

impl<'a> TextRows<'a> {
    pub fn of_lines(file: Arc<str>, feeds: &'a [Feed]) -> Self {
        let columns = feeds.iter().map(|_| StringBuilder::with_capacity(0, 0)).collect();
        let origin = |file, lines| Origin::Lines { file, lines };
        Self { file, origin, feeds, columns, numbers: Vec::new(), rejects: Vec::new(), bytes: 0 }
    }

    pub fn of_sheet(file: Arc<str>, feeds: &'a [Feed]) -> Self {
        Self { origin: |file, rows| Origin::FileRows { file, rows }, ..Self::of_lines(file, feeds) }
    }

    pub fn push<'b>(&mut self, number: u64, field: impl Fn(usize) -> Option<&'b str>) {
        for (feed, column) in self.feeds.iter().zip(&mut self.columns) {
            let text = match feed {
                Feed::Field(index) => field(*index),
                Feed::Constant(text) => Some(text.as_str()),
            };
            self.bytes += text.map_or(0, str::len) + 1;
            column.append_option(text);
        }
        self.numbers.push(number);
    }

    pub fn reject(&mut self, number: u64, reason: String, fix: &str, text: String) {
        let position = (self.origin)(self.file.clone(), vec![number]).describe(0);
        self.bytes += text.len();
        self.rejects.push(Reject { position, reason, fix: fix.into(), text });
    }

    pub fn is_full(&self) -> bool {
        self.numbers.len() + self.rejects.len() >= BATCH_ROWS || self.bytes >= BATCH_BYTES
    }

    /// The rows since the last call, if there are any.
    pub fn take(&mut self) -> Option<Batch> {
        let finish = |column: &mut StringBuilder| (Arc::new(column.finish()) as ArrayRef).into();
        (self.numbers.len() + self.rejects.len() > 0).then(|| Batch {
            columns: self.columns.iter_mut().map(finish).collect(),
            rows: self.numbers.len(),
            bytes: take(&mut self.bytes),
            origin: (self.origin)(self.file.clone(), take(&mut self.numbers)),
            rejects: take(&mut self.rejects),
        })
    }
}
