//! The value behind a control.

use std::collections::BTreeSet;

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

    pub fn update(self, change: impl FnOnce(&mut T)) {
        let mut value = self.get_untracked();
        change(&mut value);
        self.set(value);
    }

    /// One field of this value: `group.field(|it| &mut it.name)`.
    pub fn field<P: Clone + Send + Sync>(self, field: fn(&mut T) -> &mut P) -> Bound<P> {
        Bound::new(
            move || field(&mut self.get()).clone(),
            move |value| self.update(|whole| *field(whole) = value),
        )
    }
}

impl<T: Clone + Default + PartialEq + Send + Sync> Bound<Vec<T>> {
    /// It is blank, and ignores changes, once the list is too short to have it.
    pub fn item(self, at: usize) -> Bound<T> {
        let item =
            Memo::new(move |_| self.value.with(|all| all.get(at).cloned().unwrap_or_default()));
        Bound::new(
            move || item.get(),
            move |value| self.update(|all| _ = all.get_mut(at).map(|item| *item = value)),
        )
    }
}

impl Bound<bool> {
    /// Whether an item is in a set.
    pub fn member<T: Copy + Ord + Send + Sync + 'static>(
        set: RwSignal<BTreeSet<T>>,
        item: T,
    ) -> Self {
        Self::new(
            move || set.read().contains(&item),
            move |on| _ = if on { set.write().insert(item) } else { set.write().remove(&item) },
        )
    }
}

impl<T: Clone + Send + Sync> From<RwSignal<T>> for Bound<T> {
    fn from(signal: RwSignal<T>) -> Self {
        Self { value: signal.into(), set: Callback::new(move |value| signal.set(value)) }
    }
}
