//! Changing something through the API.

use headrace_api::{Endpoint, Problem, Result};
use leptos::{prelude::*, task::spawn_local};

use super::call;

/// An endpoint that a button or a form calls, with the state of its latest call.
pub struct Operation<E: Endpoint> {
    pending: RwSignal<bool>,
    problem: RwSignal<Option<Problem>>,
    on_success: Callback<E::Response>,
}

impl<E: Endpoint> Clone for Operation<E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E: Endpoint> Copy for Operation<E> {}

/// `on_success` runs unless the calling component has gone by then.
pub fn use_action<E: Endpoint>(
    on_success: impl Fn(E::Response) + Send + Sync + 'static,
) -> Operation<E> {
    let on_success = Callback::new(on_success);
    Operation { pending: RwSignal::new(false), problem: RwSignal::new(None), on_success }
}

impl<E: Endpoint> Operation<E> {
    /// Does nothing while a call is under way, so a double click acts once.
    pub fn send(self, request: E) {
        if self.pending.get_untracked() {
            return;
        }
        self.pending.set(true);
        self.clear();
        spawn_local(async move {
            let reply = call(request).await;
            self.pending.try_set(false);
            match reply {
                Ok(response) => _ = untrack(|| self.on_success.try_run(response)),
                Err(problem) => self.fail(problem),
            }
        });
    }

    /// Sends a request that has passed the form's own checks, or else shows why it hasn't.
    pub fn try_send(self, request: Result<E>) {
        match request {
            Ok(request) => self.send(request),
            Err(problem) => self.fail(problem),
        }
    }

    pub fn pending(self) -> Signal<bool> {
        self.pending.into()
    }

    pub fn problem(self) -> Signal<Option<Problem>> {
        self.problem.into()
    }

    /// Shows a problem that was found without asking the server.
    pub fn fail(self, problem: Problem) {
        self.problem.try_set(Some(problem));
    }

    pub fn clear(self) {
        self.problem.try_set(None);
    }
}
