//! A statement's rows, fetched a page at a time.

use headrace_api::{
    Problem,
    query::{GetResultPage, ResultPage},
};
use leptos::prelude::*;

use crate::{
    client::{Operation, use_action},
    grid::Row,
};

/// No further page is fetched past either limit. Browsers can't scroll through many more rows.
const MAX_ROWS: usize = 250_000;
const MAX_BYTES: usize = 256 << 20;
/// What a value costs in memory besides its text.
const VALUE_OVERHEAD: usize = 24;

#[derive(Clone, Copy, Default)]
struct Fetched {
    pages: u32,
    bytes: usize,
}

#[derive(Clone, Copy)]
pub struct Pages {
    rows: RwSignal<Vec<Row>>,
    fetched: RwSignal<Fetched>,
    count: u32,
    first: StoredValue<GetResultPage>,
    fetch: Operation<GetResultPage>,
}

impl Pages {
    pub fn new(first: GetResultPage, count: u32) -> Self {
        let (rows, fetched) = (RwSignal::<Vec<Row>>::default(), RwSignal::<Fetched>::default());
        let fetch = use_action::<GetResultPage>(move |page: ResultPage| {
            let size =
                |value: &Option<String>| VALUE_OVERHEAD + value.as_ref().map_or(0, String::len);
            fetched.update(|fetched| {
                fetched.pages += 1;
                fetched.bytes += page.rows.iter().flatten().map(size).sum::<usize>();
            });
            rows.update(|rows| rows.extend(page.rows.into_iter().take(MAX_ROWS - rows.len())));
        });
        Self { rows, fetched, count, first: StoredValue::new(first), fetch }
    }

    pub fn rows(self) -> ReadSignal<Vec<Row>> {
        self.rows.read_only()
    }

    /// Whether there is something to show: the first page, or that there is none.
    pub fn has_begun(self) -> bool {
        self.count == 0 || self.fetched.get().pages > 0
    }

    /// Whether the browser holds as many rows as it is going to.
    pub fn is_full(self) -> bool {
        self.rows.read().len() >= MAX_ROWS || self.fetched.get().bytes >= MAX_BYTES
    }

    pub fn problem(self) -> Signal<Option<Problem>> {
        self.fetch.problem()
    }

    pub fn fetch_next(self) {
        let page = self.fetched.get_untracked().pages;
        if page < self.count && !untrack(|| self.is_full()) {
            self.fetch.send(GetResultPage { page, ..self.first.get_value() });
        }
    }
}
