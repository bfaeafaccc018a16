//! What the wizard's steps share.

use headrace_api::{
    Env, Problem, Result,
    connector::{Connector, FormField},
    source::{ListSources, Source, SourceKind},
    stream::{BrowseSource, ListStreams, Selection, SourceTable, StreamDefinition, StreamSummary},
};
use leptos::prelude::*;

use super::draft::{Draft, Step};
use crate::{
    client::{Loader, use_load, use_load_if},
    editor::SavedDraft,
    pages::sync::{Answers, Choice, Picker, takes_within},
    ui::{
        Bound, UrlState, WorkspaceContext, provide_group, use_connectors, use_settled,
        use_url_state, use_workspace,
    },
};

#[derive(Clone, Copy)]
pub struct Form {
    pub workspace: WorkspaceContext,
    pub is_new: bool,
    pub draft: RwSignal<Draft>,
    pub checked: Memo<Result<StreamDefinition>>,
    pub step: Memo<Step>,
    pub picker: Picker,
    pub sources: Loader<Vec<Source>>,
    connectors: Loader<Vec<Connector>>,
    /// The tables that would be captured, in the order of their names at the source.
    pub selections: Memo<Vec<Selection>>,
    /// Whether the user has tried to go past a problem.
    insisted: RwSignal<bool>,
    saved: SavedDraft,
    url: UrlState,
}

impl Form {
    pub fn new(start: Draft, answers: Answers) -> Self {
        let (workspace, url, is_new) = (use_workspace(), use_url_state(), start.revision.is_none());
        // A draft that other answers have begun would overrule these.
        let origin = if answers == Answers::default() { String::new() } else { answers.query() };
        let saved = SavedDraft::new(&format!("stream/{}{origin}", start.name));
        let draft = RwSignal::new(start.clone());
        let group = provide_group(Bound::part(
            draft,
            |it| &it.definition.group,
            |it| &mut it.definition.group,
        ));
        let others = use_load(move || ListStreams { workspace: workspace.name(), env: Env::Dev });
        let checked = Memo::new(move |_| {
            let draft = draft.read();
            let name = draft.name.trim();
            let is_taken =
                |all: &Vec<StreamSummary>| all.iter().any(|it| it.name.eq_ignore_ascii_case(name));
            if is_new && others.with(is_taken) == Some(true) {
                return Err(
                    Problem::conflict(format!("There is a stream `{name}` already.")).field("name")
                );
            }
            draft.checked()
        });
        let in_url = url.value::<String>("step");
        let step = Memo::new(move |_| {
            let wanted = in_url.get().unwrap_or_default();
            let found = Step::ALL.into_iter().find(|it| it.label().eq_ignore_ascii_case(&wanted));
            found.unwrap_or(Step::Source)
        });
        let source = Memo::new(move |_| draft.read().definition.source.clone());
        let settings = use_settled(Memo::new(move |_| draft.read().definition.settings.clone()));
        let catalog = use_load_if(move || {
            let (source, settings) =
                (Some(source.get()).filter(|it| !it.is_empty())?, settings.get());
            Some(BrowseSource {
                workspace: workspace.name(),
                env: Env::Dev,
                source,
                settings,
                group: group.get(),
            })
        });
        let choice = Bound::new(
            move || Choice::of_stream(&draft.read().definition),
            move |choice: Choice| choice.put_in_stream(&mut draft.write().definition),
        );
        let picker = Picker::new(source, catalog, choice, takes_within);
        let known: Memo<Vec<SourceTable>> = Memo::new(move |_| {
            catalog
                .with(|all| all.tables.iter().map(|it| it.name.clone()).collect())
                .unwrap_or_default()
        });
        let selections = Memo::new(move |_| {
            let mut all = draft.read().definition.select(&picker.own.read(), &known.read());
            all.sort_by(|a, b| a.from.cmp(&b.from));
            all
        });
        let insisted = RwSignal::new(false);
        let form = Self {
            workspace,
            is_new,
            draft,
            checked,
            step,
            picker,
            sources: use_load(move || ListSources { workspace: workspace.name() }),
            connectors: use_connectors(),
            selections,
            insisted,
            saved,
            url,
        };
        Effect::new(move |before: Option<()>| {
            if before.is_none() {
                let kept = saved.load::<Draft>().filter(|it| it.revision == start.revision);
                kept.into_iter().for_each(|kept| draft.set(kept));
                untrack(|| form.turn_back_from(step.get()));
            }
            draft.with(|now| if *now == start { saved.forget() } else { saved.save(now) });
        });
        form
    }

    /// Shows the step that has a problem, if it comes before `goal`.
    fn turn_back_from(self, goal: Step) -> bool {
        let faulty = self.checked.read().as_ref().err().map(Step::of).filter(|step| *step < goal);
        self.insisted.set(faulty.is_some());
        faulty
            .inspect(|step| self.url.replace([("step", Some(step.label().to_lowercase()))]))
            .is_some()
    }

    pub fn go(self, goal: Step) {
        if !self.turn_back_from(goal) {
            self.url.push([("step", Some(goal.label().to_lowercase()))]);
        }
    }

    /// That of the step in view, or on the last step of any.
    pub fn problem(self) -> Signal<Option<Problem>> {
        Signal::derive(move || {
            let (problem, step) = (self.checked.read().as_ref().err()?.clone(), self.step.get());
            (step == Step::Precheck || self.insisted.get() && Step::of(&problem) == step)
                .then_some(problem)
        })
    }

    pub fn source(self, name: &str) -> Option<Source> {
        self.sources
            .with(|all| all.iter().find(|it| it.name.eq_ignore_ascii_case(name)).cloned())?
    }

    /// What a data source asks in order to be followed or delivered to. Absent if it can't be.
    pub fn settings_of(
        self,
        source: &Source,
        role: fn(&Connector) -> &Option<Vec<FormField>>,
    ) -> Option<Vec<FormField>> {
        match source.kind {
            SourceKind::Mysql | SourceKind::Postgres => Some(Vec::new()),
            _ => self.connectors.with(|all| role(source.connector(all)?).clone())?,
        }
    }

    pub fn selection(self, table: &SourceTable) -> Option<Selection> {
        let all = self.selections.read();
        all.binary_search_by(|it| it.from.cmp(table)).ok().map(|at| all[at].clone())
    }

    /// The stream that a precheck is about, unless it is new.
    pub fn existing(self) -> Option<String> {
        (!self.is_new).then(|| self.draft.read_untracked().name.clone())
    }

    pub fn forget(self) {
        self.saved.forget();
    }
}
