//! What the wizard's steps share.

use headrace_api::{
    Problem,
    database_sync::DatabaseSync,
    names::check_title,
    params::{BIZDATE, Params},
    schedule::{Schedule, TimeOfDay},
    workflow::{CreateWorkflow, ListWorkflows, Node, Task, WorkflowSettings},
};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Answers, Means, When};
use crate::{
    client::use_load,
    editor::SavedDraft,
    pages::sync::{DatabaseForm, DatabaseStep},
    ui::{Bound, UrlState, WorkspaceContext, provide_group, use_url_state, use_workspace},
};

pub const NODE: &str = "load";

/// Absent for the questions.
pub type Step = Option<DatabaseStep>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    /// Those that `sync` was shaped by.
    answers: Answers,
    /// The workflow's. Empty for the one that is suggested.
    pub name: String,
    pub schedule: Option<Schedule>,
    sync: DatabaseSync,
    group: Option<String>,
}

pub fn nightly() -> Schedule {
    Schedule::Day { at: TimeOfDay::new(0, 30).unwrap_or_default() }
}

impl Draft {
    fn new(answers: Answers) -> Self {
        let mut sync = DatabaseSync::default();
        answers.choice().put_in_sync(&mut sync);
        answers.rows.apply(&mut sync);
        Self { answers, name: String::new(), schedule: Some(nightly()), sync, group: None }
    }

    /// Keeps all that the changed answers have no bearing on.
    fn follow(&mut self, answers: Answers) {
        if answers.means() != Means::DatabaseNode {
            return;
        }
        if answers.what != self.answers.what {
            answers.choice().put_in_sync(&mut self.sync);
        }
        if answers.rows != self.answers.rows {
            answers.rows.apply(&mut self.sync);
        }
        self.answers = answers;
    }
}

#[derive(Clone, Copy)]
pub struct Form {
    pub workspace: WorkspaceContext,
    pub url: UrlState,
    pub answers: Memo<Answers>,
    pub draft: RwSignal<Draft>,
    pub database: DatabaseForm,
    pub steps: Memo<Vec<Step>>,
    pub step: Memo<Step>,
    /// The workflow's name unless one is typed.
    pub suggested: Memo<String>,
    /// That of the earliest step that has one.
    pub fault: Memo<Option<Problem>>,
    /// Whether the user has tried to go past it.
    pub insisted: RwSignal<bool>,
    pub saved: SavedDraft,
}

impl Form {
    pub fn new() -> Self {
        let (workspace, url) = (use_workspace(), use_url_state());
        let (answers, in_url) = (Answers::in_url(url), url.value::<String>("step"));
        let steps = Memo::new(move |_| {
            let own = match answers.get().means() {
                Means::Stream => &[][..],
                Means::SyncNode => &DatabaseStep::ALL[..1],
                Means::DatabaseNode => &DatabaseStep::ALL[..],
            };
            [None].into_iter().chain(own.iter().copied().map(Some)).collect::<Vec<Step>>()
        });
        let step = Memo::new(move |_| {
            DatabaseStep::named(&in_url.get()?).filter(|it| steps.read().contains(&Some(*it)))
        });
        let draft = RwSignal::new(Draft::new(answers.get_untracked()));
        provide_group(Bound::part(draft, |it| &it.group, |it| &mut it.group));
        let database = DatabaseForm::new(
            Bound::part(draft, |it| &it.sync, |it| &mut it.sync),
            Signal::stored(Params::from([(BIZDATE.into(), workspace.get().bizdate)])),
            Signal::derive(move || step.get() == Some(DatabaseStep::Review)),
        );
        let workflows = use_load(move || ListWorkflows { workspace: workspace.name() });
        let is_taken = move |name: &str| {
            workflows.with(|all| all.iter().any(|it| it.name.eq_ignore_ascii_case(name)))
                == Some(true)
        };
        let has_source = move || answers.get().means() == Means::DatabaseNode;
        let suggested = Memo::new(move |_| {
            let source =
                Some(draft.read().sync.source.clone()).filter(|it| has_source() && !it.is_empty());
            let stem = source.map_or("sync".into(), |source| format!("sync_{source}"));
            let mut names = [stem.clone()].into_iter().chain((2..).map(|n| format!("{stem}_{n}")));
            names.find(|name| !is_taken(name)).unwrap_or_default()
        });
        let fault = Memo::new(move |_| {
            let name = draft.read().name.trim().to_owned();
            let of_name = match name.as_str() {
                "" => None,
                name if is_taken(name) => {
                    Some(Problem::conflict(format!("There is a workflow `{name}` already.")))
                }
                name => check_title("workflow", name).err(),
            };
            let of_sync = || database.checked.get().err().filter(|_| has_source());
            of_name.map(|it| it.field("name")).or_else(of_sync)
        });
        let (insisted, saved) = (RwSignal::new(false), SavedDraft::new("new-sync"));
        let form = Self {
            workspace,
            url,
            answers,
            draft,
            database,
            steps,
            step,
            suggested,
            fault,
            insisted,
            saved,
        };
        Effect::new(move |before: Option<()>| {
            let answers = answers.get();
            let mut now = before
                .is_none()
                .then(|| saved.load())
                .flatten()
                .unwrap_or_else(|| draft.get_untracked());
            now.follow(answers);
            draft.set(now);
            if before.is_none() {
                untrack(|| form.turn_back_from(step.get()));
            }
        });
        Effect::watch(move || draft.get(), move |now, _, _| saved.save(now), false);
        form
    }

    /// Shows the step that has a problem, if it comes before `goal`.
    fn turn_back_from(self, goal: Step) -> bool {
        let faulty = self.fault.read().as_ref().map(DatabaseStep::of).filter(|it| Some(*it) < goal);
        self.insisted.set(faulty.is_some());
        faulty.inspect(|it| self.url.replace([("step", Some(it.label().to_lowercase()))])).is_some()
    }

    pub fn go(self, goal: Step) {
        if !self.turn_back_from(goal) {
            self.url.push([("step", goal.map(|it| it.label().to_lowercase()))]);
        }
    }

    /// That of the step in view, or in the review of any.
    pub fn problem(self) -> Signal<Option<Problem>> {
        Signal::derive(move || {
            let (problem, step) = (self.fault.get()?, self.step.get()?);
            let is_due = self.insisted.get() && DatabaseStep::of(&problem) == step;
            (is_due || step == DatabaseStep::Review).then_some(problem)
        })
    }

    /// Absent while there is a fault, which then shows.
    pub fn request(self) -> Option<CreateWorkflow> {
        if self.fault.get().is_some() {
            self.insisted.set(true);
            return None;
        }
        let (answers, Draft { name, schedule, group, .. }) = (self.answers.get(), self.draft.get());
        let task = match answers.means() {
            Means::DatabaseNode => {
                Task::DatabaseSync { sync: self.database.checked.get().ok()?.into() }
            }
            Means::SyncNode | Means::Stream => Task::Sync { job: answers.job().into() },
        };
        let schedule = schedule.filter(|_| answers.when == When::Batch);
        let mut node = Node::new(NODE, task, Vec::new());
        node.settings.group = group;
        Some(CreateWorkflow {
            workspace: self.workspace.name(),
            name: if name.trim().is_empty() { self.suggested.get() } else { name.trim().into() },
            description: String::new(),
            settings: WorkflowSettings { schedule, ..WorkflowSettings::default() },
            nodes: vec![node],
        })
    }
}
