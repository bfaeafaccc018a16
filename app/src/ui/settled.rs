//! Waiting for typing to pause.

use std::time::Duration;

use leptos::prelude::*;

const PAUSE: Duration = Duration::from_millis(400);

/// Follows `typed` once it has stayed the same for a moment.
pub fn use_settled<T: Clone + PartialEq + Send + Sync + 'static>(typed: Memo<T>) -> Signal<T> {
    let settled = RwSignal::new(typed.get_untracked());
    Effect::new(move || {
        let value = typed.get();
        let timer = set_timeout_with_handle(move || settled.set(value), PAUSE);
        on_cleanup(move || timer.iter().for_each(TimeoutHandle::clear));
    });
    settled.into()
}
