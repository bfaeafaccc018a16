//! A loader's three states: skeleton, problem and data.

use leptos::prelude::*;

use super::ProblemBox;
use crate::client::Loader;

/// Shows the data, drawn anew when it changes: `<Loaded of=users let:users>…</Loaded>`.
#[component]
pub fn Loaded<T, F, V>(of: Loader<T>, children: F) -> impl IntoView
where
    T: Clone + PartialEq + Send + Sync + 'static,
    F: Fn(T) -> V + Send + Sync + 'static,
    V: IntoView + 'static,
{
    let data = Memo::new(move |_| of.get());
    (status(of), move || data.get().map(|data| untrack(|| children(data).into_any())))
}

/// As [`Loaded`], but draws its children once and hands them a signal, so that their state, focus
/// and scroll position outlive updates.
#[component]
pub fn Live<T, F, V>(of: Loader<T>, children: F) -> impl IntoView
where
    T: Clone + PartialEq + Send + Sync + 'static,
    F: Fn(Signal<T>) -> V + Send + Sync + 'static,
    V: IntoView + 'static,
{
    let ready = Memo::new(move |_| of.with(|_| ()).is_some());
    let content = move || {
        let first = ready.get().then(|| of.get_untracked())??;
        // The children may read once more while they are being taken down.
        let latest =
            Memo::new(move |last| of.get().unwrap_or_else(|| last.unwrap_or(&first).clone()));
        Some(untrack(|| children(latest.into()).into_any()))
    };
    (status(of), content)
}

fn status<T: Clone + Send + Sync + 'static>(of: Loader<T>) -> AnyView {
    let waiting = move || of.pending() && of.with(|_| ()).is_none() && of.problem().is_none();
    view! {
        <ProblemBox problem=Signal::derive(move || of.problem()) on_retry=move || of.refetch() />
        <Show when=waiting>
            <Skeleton />
        </Show>
    }
    .into_any()
}

/// Grey rows, which appear only if the wait lasts.
#[component]
pub fn Skeleton() -> impl IntoView {
    view! {
        <div class="skeleton" role="status" aria-label="Loading">
            <span></span>
            <span></span>
            <span></span>
        </div>
    }
}
