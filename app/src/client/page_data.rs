//! The replies that a page was rendered from.
//!
//! The server renders a page, fetches what its loaders found missing, and renders again until
//! nothing is. The replies travel with the HTML, and hydration reads the same ones. They are keyed
//! by request, so it doesn't matter in which order, or how deep inside each other, loaders are made.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use headrace_api::{
    Endpoint, ProblemKind, Result, Timestamp,
    endpoint::{Method, decode_reply},
};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use crate::shell::Preferences;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reply {
    pub status: u16,
    pub body: String,
}

/// All that the server's rendering depended on, besides the URL.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct PageData {
    pub rendered_at: Timestamp,
    pub preferences: Preferences,
    /// By path and query string.
    pub replies: BTreeMap<String, Reply>,
}

impl PageData {
    /// The id of the element that carries the data to the browser.
    pub const ELEMENT: &str = "page-data";

    /// JSON that no user's text can break out of a `<script>` element from.
    pub fn to_script(&self) -> String {
        serde_json::to_string(self).expect("page data is JSON").replace('<', "\\u003c")
    }

    /// Reads the data in the browser's document.
    pub fn from_document() -> Option<Self> {
        let element = document().get_element_by_id(Self::ELEMENT)?;
        serde_json::from_str(&element.text_content()?).ok()
    }
}

/// The context through which loaders read [`PageData`].
#[derive(Clone)]
pub struct Preload(Arc<Mutex<State>>);

struct State {
    data: PageData,
    missing: BTreeSet<String>,
    refusal: Option<ProblemKind>,
    finished: bool,
}

impl Preload {
    pub fn new(data: PageData) -> Self {
        let state = State { data, missing: BTreeSet::new(), refusal: None, finished: false };
        Self(Arc::new(Mutex::new(state)))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn read<T>(&self, read: impl FnOnce(&PageData) -> T) -> T {
        read(&self.state().data)
    }

    /// The `GET` requests that loaders have asked for in vain.
    pub fn missing(&self) -> BTreeSet<String> {
        self.state().missing.clone()
    }

    /// Why the page that was asked for is not the one shown.
    pub fn refusal(&self) -> Option<ProblemKind> {
        self.state().refusal
    }

    /// Ends hydration. From now on loaders ask the server.
    pub fn finish(&self) {
        let mut state = self.state();
        state.data.replies.clear();
        state.finished = true;
    }
}

/// Whether the component being made belongs to the page as the server sent it.
pub fn is_hydrating() -> bool {
    use_context::<Preload>().is_some_and(|preload| !preload.state().finished)
}

/// Gives the page the HTTP status of this kind of problem.
pub fn refuse_page(kind: ProblemKind) {
    expect_context::<Preload>().state().refusal = Some(kind);
}

pub(super) fn preloaded<E: Endpoint>(request: &E) -> Option<Result<E::Response>> {
    let preload = use_context::<Preload>()?;
    let mut state = preload.state();
    if state.finished || E::METHOD != Method::Get {
        return None;
    }
    let target = request.encode().target;
    let reply = state.data.replies.get(&target);
    let reply = reply.map(|reply| decode_reply(reply.status, reply.body.as_bytes()));
    if reply.is_none() {
        state.missing.insert(target);
    }
    reply
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_end_the_script_that_carries_it() {
        let body = "</script><!-- <script>".to_owned();
        let replies = [("/api/me".into(), Reply { status: 200, body: body.clone() })].into();
        let script = PageData { replies, ..PageData::default() }.to_script();
        assert!(!script.contains('<'));
        assert_eq!(
            serde_json::from_str::<PageData>(&script).unwrap().replies["/api/me"].body,
            body
        );
    }
}
