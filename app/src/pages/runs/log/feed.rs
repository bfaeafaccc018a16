//! Fetching a node's log as it grows.

use headrace_api::{
    Problem,
    run::{GetLog, LogLine},
};
use leptos::{prelude::*, task::spawn_local};

use crate::client::call;

#[derive(Clone, Copy)]
pub struct Feed {
    pub lines: RwSignal<Vec<LogLine>>,
    pub problem: RwSignal<Option<Problem>>,
}

impl Feed {
    /// Reads the log that `request` names, a page at a time, until it has `length` lines.
    pub fn new(request: GetLog, length: Memo<u64>) -> Self {
        let feed = Self { lines: RwSignal::new(Vec::new()), problem: RwSignal::new(None) };
        // The last line seen and the log's length when it was last asked for more.
        let asked = StoredValue::new(None);
        let fetching = RwSignal::new(false);
        Effect::new(move || {
            let after = feed.lines.read().last().map_or(0, |line| line.number);
            let wanted = Some((after, length.get()));
            let is_held_up = fetching.get() || feed.problem.read().is_some();
            if is_held_up || after >= length.get() || asked.get_value() == wanted {
                return;
            }
            fetching.set(true);
            let request = GetLog { after, ..request.clone() };
            spawn_local(async move {
                match call(request).await {
                    Ok(page) => {
                        asked.try_set_value(wanted);
                        feed.lines.try_update(|lines| lines.extend(page));
                    }
                    Err(problem) => _ = feed.problem.try_set(Some(problem)),
                }
                fetching.try_set(false);
            });
        });
        feed
    }

    pub fn retry(self) {
        self.problem.set(None);
    }
}
