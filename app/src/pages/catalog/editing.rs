//! The state of the table editor.

use headrace_api::{Problem, table::TableDefinition};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use crate::editor::SavedDraft;

#[derive(Serialize, Deserialize)]
struct Saved {
    base: Option<TableDefinition>,
    draft: Draft,
}

#[derive(Clone, Copy)]
pub struct Editing {
    pub draft: RwSignal<Draft>,
    /// The definition that the edits began from. A new table has none.
    pub base: RwSignal<Option<TableDefinition>>,
    /// Shown beside the field that it names, until the next edit.
    pub problem: RwSignal<Option<Problem>>,
    pub is_edited: Memo<bool>,
    pub store: SavedDraft,
}

impl Editing {
    /// Starts from `committed`, then takes up any edits that the browser has kept.
    pub fn new(committed: Option<TableDefinition>) -> Self {
        let name = committed.as_ref().map_or("", |table| &table.name);
        let store = SavedDraft::new(&format!("table/{name}"));
        let draft = RwSignal::new(Draft::starting_from(committed.as_ref()));
        let (base, problem) = (RwSignal::new(committed), RwSignal::new(None));
        let start = Memo::new(move |_| Draft::starting_from(base.read().as_ref()));
        let is_edited = Memo::new(move |_| *draft.read() != *start.read());
        Effect::new(move |previous: Option<()>| {
            if let Some(saved) = previous.is_none().then(|| store.load::<Saved>()).flatten() {
                base.set(saved.base);
                draft.set(saved.draft);
            }
            let now = Saved { base: base.get(), draft: draft.get() };
            if is_edited.get() {
                store.save(&now)
            } else {
                store.forget()
            }
            problem.set(None);
        });
        Self { draft, base, problem, is_edited, store }
    }

    /// Drops the edits, and starts again from `committed`.
    pub fn reset(self, committed: Option<TableDefinition>) {
        self.draft.set(Draft::starting_from(committed.as_ref()));
        self.base.set(committed);
        self.store.forget();
    }

    /// The definition as edited. If it has a problem, that is shown instead.
    pub fn checked(self) -> Option<TableDefinition> {
        let checked = self.draft.read_untracked().checked();
        self.problem.set(checked.as_ref().err().cloned());
        checked.ok()
    }
}
