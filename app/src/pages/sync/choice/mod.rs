//! Choosing a database's tables: one by one, by pattern, or as groups of shards.

mod patterns;
mod rules;
mod tables;

use std::collections::HashMap;

use headrace_api::{
    Problem,
    shards::propose,
    source::{Source, SourceKind},
    stream::{SourceCatalog, SourceTable},
    words::{count, grouped},
};
use leptos::prelude::*;
pub use rules::{Choice, takes_within};
use rules::{Reason, Takes};

use super::shards::ShardGroups;
use crate::{
    client::Loader,
    ui::{Bound, Button, Glyph, Icon, Live, Prose, Tabs},
};

#[derive(Clone, Copy)]
pub struct Picker {
    pub choice: Memo<Choice>,
    pub catalog: Loader<SourceCatalog>,
    /// The data source's own database, once it is known.
    pub own: Memo<String>,
    source: Memo<String>,
    reasons: Memo<HashMap<SourceTable, Reason>>,
    takes: Takes,
    store: Bound<Choice>,
}

impl Picker {
    pub fn new(
        source: Memo<String>,
        catalog: Loader<SourceCatalog>,
        store: Bound<Choice>,
        takes: Takes,
    ) -> Self {
        let choice = Memo::new(move |_| store.get());
        let own = Memo::new(move |_| catalog.with(|it| it.own.clone()).unwrap_or_default());
        let reasons = Memo::new(move |_| {
            catalog.with(|it| choice.read().reasons(&source.read(), it, takes)).unwrap_or_default()
        });
        Self { choice, catalog, own, source, reasons, takes, store }
    }

    /// `change` also gets the data source's own database.
    pub fn edit(self, change: impl FnOnce(&mut Choice, &str)) {
        let own = self.own.get_untracked();
        self.store.update(|choice| change(choice, &own));
    }

    pub fn leave_out(self, table: &SourceTable) {
        self.edit(|choice, own| choice.leave_out(own, table, self.takes));
    }

    /// How many tables the warehouse would get, as far as the source is known.
    pub fn total(self) -> u64 {
        let matched = self.reasons.read().values().filter(|it| **it == Reason::Matched).count();
        self.choice.with(|it| it.tables.len() + it.shards.len() + matched) as u64
    }

    /// Whether the data source is of a kind that can have shards.
    pub fn can_shard(self, sources: Loader<Vec<Source>>) -> Memo<bool> {
        let is_it = move |it: &Source| {
            it.name == *self.source.read()
                && matches!(it.kind, SourceKind::Mysql | SourceKind::Postgres)
        };
        Memo::new(move |_| sources.with(|all| all.iter().any(is_it)) == Some(true))
    }

    /// `problem` is the form's. Shards are offered where `has_shards` holds.
    pub fn view(
        self,
        problem: Signal<Option<Problem>>,
        has_shards: Signal<bool>,
        starts_on_shards: bool,
    ) -> AnyView {
        let only_shards = self.choice.with_untracked(|it| {
            it.tables.is_empty() && it.patterns.is_empty() && !it.shards.is_empty()
        });
        let on_shards = RwSignal::new(starts_on_shards || only_shards);
        // A field with a problem must not lie behind the other tab.
        Effect::new(move |_| {
            let field = problem.get()?.field.filter(|field| field.contains('.'))?;
            on_shards.set(field.starts_with("shards"));
            Some(())
        });
        let shows_shards = Memo::new(move |_| on_shards.get() && has_shards.get());
        let groups = Bound::new(
            move || self.choice.read().shards.clone(),
            move |groups| self.edit(|choice, _| choice.shards = groups),
        );
        let body = move || match shows_shards.get() {
            true => view! { <ShardGroups source=self.source groups /> }.into_any(),
            false => {
                let content = move |catalog| self.by_name(catalog, on_shards, has_shards);
                view! { <Live of=self.catalog children=content /> }.into_any()
            }
        };
        let tabs = move || {
            let options = vec![(false, "Tables".to_owned()), (true, "Shards".to_owned())];
            view! { <Tabs<bool> label="Ways to choose" value=on_shards options /> }
        };
        view! { <div class="stack">{move || has_shards.get().then(tabs)} {body}</div> }.into_any()
    }

    fn by_name(
        self,
        catalog: Signal<SourceCatalog>,
        on_shards: RwSignal<bool>,
        has_shards: Signal<bool>,
    ) -> AnyView {
        let databases = Memo::new(move |_| {
            let catalog = catalog.read();
            let mut names: Vec<_> = catalog.tables.iter().map(|it| &it.name.database).collect();
            names.dedup();
            names.retain(|name| **name != catalog.own);
            let own = Some(&catalog.own).filter(|own| !own.is_empty());
            own.into_iter().chain(names).cloned().collect::<Vec<_>>()
        });
        let hint =
            Memo::new(move |_| self.shard_hint(&catalog.read()).filter(|_| has_shards.get()));
        let hint_view = move |text: String| {
            view! {
                <div class="notice shard-hint" data-tone="accent">
                    <Icon glyph=Glyph::Sparkle />
                    <p class="spacer">
                        <Prose text />
                    </p>
                    <Button small=true on:click=move |_| on_shards.set(true)>
                        "Show the shards"
                    </Button>
                </div>
            }
        };
        view! {
            {move || hint.get().map(hint_view)}
            <div class="stream-choice">
                {tables::view(self, catalog, databases)} {patterns::view(self, catalog, databases)}
            </div>
        }
        .into_any()
    }

    /// Says which of the chosen tables could be merged.
    fn shard_hint(self, catalog: &SourceCatalog) -> Option<String> {
        let reasons = self.reasons.read();
        let is_whole = |name| matches!(reasons.get(name), Some(Reason::Named | Reason::Matched));
        let tables = catalog.tables.iter().filter(|it| is_whole(&it.name)).cloned().collect();
        let chosen = SourceCatalog { own: catalog.own.clone(), tables };
        let proposed = propose(&[(self.source.get(), chosen)]);
        let example = proposed.first()?.sets.first()?;
        Some(match proposed.len() as u64 - 1 {
            0 => format!("The tables `{example}` look like shards, which can become one table."),
            more => format!(
                "The tables `{example}` and {} more look like shards, which can become {} tables.",
                count(more, "group"),
                grouped(more + 1)
            ),
        })
    }
}
