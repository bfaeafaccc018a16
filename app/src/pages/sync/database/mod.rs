//! The steps that define a whole-database sync, for a new one and for a node in Studio.

mod facts;
mod review;
mod rules;
mod table;

pub use facts::database_facts;
use headrace_api::{
    Problem, Result,
    database_sync::{DatabasePlan, DatabaseSync, PlanDatabaseSync, pattern_takes},
    params::Params,
    source::{ListSources, Source, SourceKind},
    stream::BrowseSource,
};
use leptos::prelude::*;

use super::{Choice, Picker, source::SourceField};
use crate::{
    client::{Loader, use_load, use_load_if},
    ui::{Bound, use_group, use_workspace},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum DatabaseStep {
    Source,
    Tables,
    Rules,
    Review,
}

impl DatabaseStep {
    pub const ALL: [Self; 4] = [Self::Source, Self::Tables, Self::Rules, Self::Review];

    pub fn label(self) -> &'static str {
        ["Source", "Tables", "Rules", "Review"][self as usize]
    }

    pub fn named(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|step| step.label().eq_ignore_ascii_case(word))
    }

    /// The one that holds the field which a problem names.
    pub fn of(problem: &Problem) -> Self {
        let mut path = problem.field.as_deref().unwrap_or_default().split('.');
        match (path.next().unwrap_or_default(), path.next()) {
            ("name" | "source", _) => Self::Source,
            ("tables", Some(_)) | ("", _) => Self::Review,
            ("tables" | "patterns" | "shards", _) => Self::Tables,
            _ => Self::Rules,
        }
    }
}

#[derive(Clone, Copy)]
pub struct DatabaseForm {
    pub sync: Bound<DatabaseSync>,
    pub checked: Memo<Result<DatabaseSync>>,
    pub picker: Picker,
    /// Idle unless the review is in view.
    plan: Loader<DatabasePlan>,
    sources: Loader<Vec<Source>>,
    has_shards: Memo<bool>,
}

impl DatabaseForm {
    pub fn new(sync: Bound<DatabaseSync>, params: Signal<Params>, in_review: Signal<bool>) -> Self {
        let workspace = use_workspace();
        let group = use_group();
        let env = workspace.env();
        let source = Memo::new(move |_| sync.get().source);
        let catalog = use_load_if(move || {
            let source = Some(source.get()).filter(|name| !name.is_empty())?;
            Some(BrowseSource {
                workspace: workspace.name(),
                env,
                source,
                settings: Default::default(),
                group: group.get(),
            })
        });
        let choice = Bound::new(
            move || Choice::of_sync(&sync.get()),
            move |choice: Choice| sync.update(|sync| choice.put_in_sync(sync)),
        );
        let checked = Memo::new(move |_| sync.get().checked());
        let plan = use_load_if(move || {
            let sync = in_review.get().then(|| checked.get().ok())??;
            Some(PlanDatabaseSync {
                workspace: workspace.name(),
                env,
                sync,
                params: params.get(),
                group: group.get(),
            })
        });
        let sources = use_load(move || ListSources { workspace: workspace.name() });
        let picker = Picker::new(source, catalog, choice, pattern_takes);
        Self { sync, checked, picker, plan, sources, has_shards: picker.can_shard(sources) }
    }

    /// Whether the review has found nothing that has to be mended first.
    pub fn is_accepted(self) -> bool {
        !self.plan.pending()
            && self.plan.with(|it| it.all_refusals().next().is_none()) == Some(true)
    }

    /// `problem` is what the surrounding `Fields` shows.
    pub fn view(
        self,
        step: DatabaseStep,
        problem: Signal<Option<Problem>>,
        wants_shards: bool,
    ) -> AnyView {
        match step {
            DatabaseStep::Source => {
                let takes = Callback::new(move |source: Source| match source.kind {
                    SourceKind::Mysql | SourceKind::Postgres => true,
                    SourceKind::Connector => !wants_shards,
                    SourceKind::S3 | SourceKind::HttpFile => false,
                });
                view! {
                    <SourceField
                        sources=self.sources
                        takes
                        value=self.sync.field(|it| &mut it.source)
                        catalog=self.picker.catalog
                    />
                }
                .into_any()
            }
            DatabaseStep::Tables => self.picker.view(problem, self.has_shards.into(), wants_shards),
            DatabaseStep::Rules => rules::view(self),
            DatabaseStep::Review => review::view(self),
        }
    }
}
