//! Reading from the API into signals.

use headrace_api::{Endpoint, Problem, ProblemKind, Result};
use leptos::{prelude::*, task::spawn_local};

use super::{call, page_data::preloaded};

/// The latest response to a request. Show it with `Loaded` or `Live`, or read it anywhere.
pub struct Loader<T> {
    data: RwSignal<Option<T>>,
    problem: RwSignal<Option<Problem>>,
    pending: RwSignal<bool>,
    refetches: RwSignal<u64>,
    /// Rises with each request, so that a late reply to an earlier one is dropped.
    turn: StoredValue<u64>,
}

impl<T> Clone for Loader<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Loader<T> {}

impl<T: Clone + Send + Sync + 'static> Loader<T> {
    /// Absent until the first response, and again once the request has changed.
    pub fn get(self) -> Option<T> {
        self.data.try_get().flatten()
    }

    pub fn get_untracked(self) -> Option<T> {
        self.data.try_get_untracked().flatten()
    }

    pub fn with<U>(self, read: impl FnOnce(&T) -> U) -> Option<U> {
        self.data.try_with(|data| data.as_ref().map(read)).flatten()
    }

    pub fn problem(self) -> Option<Problem> {
        self.problem.try_get().flatten()
    }

    pub fn pending(self) -> bool {
        self.pending.try_get().unwrap_or_default()
    }

    /// Asks again, and keeps the old data in view meanwhile.
    pub fn refetch(self) {
        self.refetches.try_update(|count| *count += 1);
    }

    /// Replaces the data, as with the response to a change.
    pub fn set(self, data: T) {
        self.accept(Ok(data));
    }

    pub(super) fn accept(self, reply: Result<T>) {
        self.pending.try_set(false);
        self.problem.try_set(reply.as_ref().err().cloned());
        match reply {
            Ok(data) => _ = self.data.try_set(Some(data)),
            // Only a passing fault leaves the old data true.
            Err(Problem { kind: ProblemKind::Unavailable | ProblemKind::Internal, .. }) => {}
            Err(_) => _ = self.data.try_set(None),
        }
    }

    /// Sends `request`, and hands its reply to `then` unless a later request has replaced it.
    pub(super) fn fetch<E>(self, request: E, then: impl FnOnce(Result<T>) + 'static)
    where
        E: Endpoint<Response = T>,
    {
        let turn = self.turn.get_value();
        spawn_local(async move {
            let reply = call(request).await;
            if self.turn.try_get_value() == Some(turn) {
                then(reply);
            }
        });
    }

    /// Starts from the page's data, and calls `start` in the browser for each new request and each
    /// refetch. Its last argument says whether the page came with the reply.
    pub(super) fn new<E>(
        request: impl Fn() -> Option<E> + Send + Sync + 'static,
        start: impl Fn(Self, E, bool) + 'static,
    ) -> Self
    where
        E: Endpoint<Response = T> + PartialEq,
    {
        let request = Memo::new(move |_| request());
        let first = request.get_untracked();
        let reply = first.as_ref().and_then(preloaded);
        let came_with_page = reply.is_some();
        let loader = Self {
            problem: RwSignal::new(reply.as_ref().and_then(|reply| reply.as_ref().err().cloned())),
            data: RwSignal::new(reply.and_then(Result::ok)),
            pending: RwSignal::new(first.is_some() && !came_with_page),
            refetches: RwSignal::new(0),
            turn: StoredValue::new(0),
        };
        Effect::new(move |previous: Option<Option<E>>| {
            loader.refetches.track();
            let request = request.get();
            loader.turn.update_value(|turn| *turn += 1);
            let changed = *previous.as_ref().unwrap_or(&first) != request;
            if changed {
                loader.data.set(None);
                loader.problem.set(None);
            }
            let answered = came_with_page && previous.is_none() && !changed;
            loader.pending.set(request.is_some() && !answered);
            if let Some(request) = request.clone() {
                untrack(|| start(loader, request, answered));
            }
            request
        });
        loader
    }
}

/// Loads a response, and again whenever the request changes.
///
/// A `GET` is answered before the page is sent; any other method only in the browser.
pub fn use_load<E: Endpoint + PartialEq>(
    request: impl Fn() -> E + Send + Sync + 'static,
) -> Loader<E::Response> {
    use_load_if(move || Some(request()))
}

/// As [`use_load`], but idle while there is no request.
pub fn use_load_if<E: Endpoint + PartialEq>(
    request: impl Fn() -> Option<E> + Send + Sync + 'static,
) -> Loader<E::Response> {
    Loader::new(request, |loader, request, answered| {
        if !answered {
            loader.fetch(request, move |reply| loader.accept(reply));
        }
    })
}
