//! The value behind a control.

use leptos::prelude::*;

/// A value that a control shows and changes. An `RwSignal` converts into one.
pub struct Bound<T: Send + Sync + 'static> {
    value: Signal<T>,
    set: Callback<T>,
}

impl<T: Send + Sync> Clone for Bound<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Send + Sync> Copy for Bound<T> {}

impl<T: Clone + Send + Sync> Bound<T> {
    pub fn new(
        get: impl Fn() -> T + Send + Sync + 'static,
        set: impl Fn(T) + Send + Sync + 'static,
    ) -> Self {
        Self { value: Signal::derive(get), set: Callback::new(set) }
    }

    /// One part of a larger value: `Bound::part(form, |f| &f.host, |f| &mut f.host)`.
    pub fn part<W: Send + Sync + 'static>(
        whole: RwSignal<W>,
        get: fn(&W) -> &T,
        get_mut: fn(&mut W) -> &mut T,
    ) -> Self {
        Self::new(
            move || whole.with(|whole| get(whole).clone()),
            move |part| whole.update(|whole| *get_mut(whole) = part),
        )
    }

    pub fn get(self) -> T {
        self.value.get()
    }

    pub fn get_untracked(self) -> T {
        self.value.get_untracked()
    }

    pub fn set(self, value: T) {
        self.set.run(value);
    }
}

impl<T: Clone + Send + Sync> From<RwSignal<T>> for Bound<T> {
    fn from(signal: RwSignal<T>) -> Self {
        Self { value: signal.into(), set: Callback::new(move |value| signal.set(value)) }
    }
}
