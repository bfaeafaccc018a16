//! Unfinished work, kept in the browser so that a reload or a stray click doesn't lose it.

use leptos::prelude::*;
use serde::{Serialize, de::DeserializeOwned};
use web_sys::Storage;

use crate::{shell::use_session, ui::use_workspace};

/// One draft of one user in one environment. Use it only in effects and event handlers.
#[derive(Clone, Copy)]
pub struct SavedDraft {
    key: StoredValue<String>,
    refused: RwSignal<bool>,
}

fn storage() -> Option<Storage> {
    window().local_storage().ok().flatten()
}

impl SavedDraft {
    pub fn new(subject: &str) -> Self {
        let (user, workspace) = (use_session().user.get_untracked().name, use_workspace());
        let key = format!("draft/{user}/{}/{}/{subject}", workspace.name(), workspace.env());
        Self { key: StoredValue::new(key), refused: RwSignal::new(false) }
    }

    pub fn load<T: DeserializeOwned>(self) -> Option<T> {
        serde_json::from_str(&storage()?.get_item(&self.key.read_value()).ok()??).ok()
    }

    pub fn save(self, draft: &impl Serialize) {
        let json = super::json(draft);
        let saved = storage().is_some_and(|to| to.set_item(&self.key.read_value(), &json).is_ok());
        self.refused.set(!saved);
    }

    pub fn forget(self) {
        _ = storage().map(|storage| storage.remove_item(&self.key.read_value()));
    }

    /// Whether the browser's storage is full or switched off.
    pub fn is_refused(self) -> bool {
        self.refused.get()
    }
}
