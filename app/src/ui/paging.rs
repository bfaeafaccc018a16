//! Long lists, a hundred items at a time.

use std::ops::Range;

use headrace_api::words::grouped;
use leptos::prelude::*;

use super::{Glyph, IconButton};

const PAGE_SIZE: usize = 100;

#[derive(Clone, Copy)]
pub struct Paging {
    /// The page in view is the one with this item.
    item: RwSignal<usize>,
    total: Memo<usize>,
    shown: Memo<Range<usize>>,
}

impl Paging {
    pub fn new(total: impl Fn() -> usize + Send + Sync + 'static) -> Self {
        let (item, total) = (RwSignal::new(0), Memo::new(move |_| total()));
        let shown = Memo::new(move |_| {
            let start = item.get().min(total.get().saturating_sub(1)) / PAGE_SIZE * PAGE_SIZE;
            start..total.get().min(start + PAGE_SIZE)
        });
        Self { item, total, shown }
    }

    pub fn shown(self) -> Range<usize> {
        self.shown.get()
    }

    pub fn reveal(self, item: usize) {
        self.item.set(item);
    }
}

/// Shows nothing while all items fit on one page.
#[component]
pub fn Pager(paging: Paging) -> impl IntoView {
    let Paging { total, shown, .. } = paging;
    let position = move || {
        let [first, last, total] =
            [shown.get().start + 1, shown.get().end, total.get()].map(|at| grouped(at as u64));
        format!("{first}–{last} of {total}")
    };
    let is_long = move || total.get() > PAGE_SIZE;
    view! {
        <Show when=is_long>
            <div class="pager">
                <span class="number">{position}</span>
                <IconButton
                    icon=Glyph::ChevronLeft
                    label="Previous page"
                    small=true
                    disabled=Signal::derive(move || shown.get().start == 0)
                    on:click=move |_| paging.reveal(shown.get().start.saturating_sub(1))
                />
                <IconButton
                    icon=Glyph::ChevronRight
                    label="Next page"
                    small=true
                    disabled=Signal::derive(move || shown.get().end == total.get())
                    on:click=move |_| paging.reveal(shown.get().end)
                />
            </div>
        </Show>
    }
}
