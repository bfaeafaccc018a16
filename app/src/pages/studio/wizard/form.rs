//! The job in the wizard, with what is known about its source and its target.

mod upkeep;

use headrace_api::{
    Problem,
    params::Params,
    source::{ListSources, Source},
    sync::{Drift, PreviewSync, Reader, SyncJob},
};
use leptos::prelude::*;

use self::upkeep::{Upkeep, subject_of};
use super::{
    Step, findings,
    pairs::{Pair, Sides, TargetColumn},
    preview::SourcePreview,
    target::{Shape, TargetInfo},
};
use crate::{
    client::{Loader, use_load},
    pages::studio::{edit::Edit, workbench::Bench},
    ui::{Bound, use_group},
};

#[derive(Clone, Copy)]
pub struct JobForm {
    pub bench: Bench,
    pub node: StoredValue<String>,
    pub job: Memo<SyncJob>,
    pub params: Memo<Params>,
    pub group: Bound<Option<String>>,
    pub sources: Loader<Vec<Source>>,
    pub preview: SourcePreview,
    pub target: TargetInfo,
    pub sides: Memo<Sides>,
    /// Whether the dialog that creates the target table is open.
    pub creating: RwSignal<bool>,
    upkeep: StoredValue<Upkeep>,
    /// Whether the job has been able to run, so that a change to it deserves a second look.
    was_whole: StoredValue<bool>,
    /// The steps whose Next has been pressed. Before that, an empty field is no fault.
    confirmed: RwSignal<Vec<Step>>,
    /// Why this very job failed in the run on show.
    failure: RwSignal<Option<Problem>>,
}

impl JobForm {
    pub fn new(bench: Bench, node: String, params: Memo<Params>) -> Self {
        let (workspace, node) = (bench.workspace, StoredValue::new(node));
        let job = Memo::new(move |last: Option<&SyncJob>| {
            let current =
                bench.draft.node(&node.read_value()).and_then(|node| node.task.sync_job().cloned());
            current.or_else(|| last.cloned()).unwrap_or_default()
        });
        let preview = SourcePreview::new(bench, job, params);
        let target = TargetInfo::new(bench, job, params);
        let sides = Memo::new(move |_| sides_of(&job.get(), preview, target));
        let form = Self {
            bench,
            node,
            job,
            params,
            group: use_group(),
            sources: use_load(move || ListSources { workspace: workspace.name() }),
            preview,
            target,
            sides,
            creating: RwSignal::new(false),
            upkeep: StoredValue::new(Upkeep::None),
            was_whole: StoredValue::new(job.read_untracked().check().is_ok()),
            confirmed: RwSignal::default(),
            failure: RwSignal::new(untrack(|| last_failure(bench, &node.read_value()))),
        };
        Effect::new(move || {
            let sides = sides.get();
            untrack(|| form.keep_up(&sides));
        });
        Effect::new(move || {
            if let Some(format) = preview.take_proposal() {
                untrack(|| {
                    form.change(|job| {
                        if let Reader::File(reader) = &mut job.reader {
                            reader.format = format;
                        }
                    })
                });
            }
        });
        form
    }

    fn save(self, job: SyncJob) {
        if self.bench.editable && job != self.job.get_untracked() {
            self.failure.set(None);
            self.bench.edit(Edit::Configure { node: self.node.get_value(), job: Box::new(job) });
        }
    }

    /// Takes a whole job as it is, mapping included.
    pub fn replace(self, job: SyncJob) {
        self.upkeep.set_value(Upkeep::None);
        self.preview.stop_proposing();
        self.was_whole.set_value(job.check().is_ok());
        self.bench.mark_reviewed(&self.node.read_value(), true);
        self.save(job);
    }

    pub fn change(self, change: impl FnOnce(&mut SyncJob)) {
        let before = self.job.get_untracked();
        let mut job = before.clone();
        change(&mut job);
        if subject_of(&job) != subject_of(&before) {
            self.carry_mapping(&before, &mut job);
        }
        self.save(job);
    }

    /// Stores a mapping that the user has chosen or accepted.
    pub fn accept_pairs(self, pairs: &[Pair]) {
        self.replace(mapped(&self.sides.get_untracked(), pairs, &self.job.get_untracked(), true));
    }

    /// Leaves a target column out of the mapping, if it is listed there.
    pub fn unpair(self, target: &str) {
        let (sides, job) = (self.sides.get_untracked(), self.job.get_untracked());
        if job.writer.listed().any(|name| name.to_lowercase() == target) {
            self.save(mapped(&sides, &sides.with(sides.pairs_of(&job), target, None), &job, false));
        }
    }

    /// Takes the job with its steps changed.
    pub fn take_steps(self, mut job: SyncJob) {
        let sides = untrack(|| sides_of(&job, self.preview, self.target));
        sides.serve_steps(&self.job.get_untracked().steps, &mut job);
        self.save(job);
    }

    /// Binds a control to a part of the job. `part` gives none while the job has no such part.
    pub fn bind<T>(self, part: fn(&mut SyncJob) -> Option<&mut T>) -> Bound<T>
    where
        T: Clone + Default + PartialEq + Send + Sync,
    {
        let value = Memo::new(move |_| part(&mut self.job.get()).cloned().unwrap_or_default());
        Bound::new(
            move || value.get(),
            move |value| self.change(|job| _ = part(job).map(|part| *part = value)),
        )
    }

    /// The request that takes the first rows through a job.
    pub fn trial_of(self, job: SyncJob) -> PreviewSync {
        let (workspace, env) = (self.bench.workspace.name(), self.bench.workspace.env());
        let params = self.params.get();
        PreviewSync {
            workspace,
            env,
            job,
            params,
            files: None,
            inline_sources: Vec::new(),
            group: self.group.get(),
        }
    }

    /// Whether the source's columns differ from those that the mapping was made for.
    pub fn has_drifted(self) -> bool {
        let now = self.preview.columns.get();
        now.is_some_and(|now| !Drift::between(&self.job.read().source_columns, &now).is_empty())
    }

    pub fn needs_review(self) -> bool {
        self.bench.unreviewed.read().contains(&self.node.read_value())
    }

    pub fn go(self, step: Step) {
        self.bench.url.replace([("configure", Some(step.to_string()))]);
    }

    /// Whether the user may go on from a step. If not, its problem now shows.
    pub fn confirm(self, step: Step) -> bool {
        self.confirmed.write().push(step);
        let (is_sound, sides) = (self.problem(step).is_none(), self.sides.get());
        if step == Step::Mapping && is_sound && self.bench.editable {
            // Columns that are only assumed must not replace a job's "all of them".
            if sides.assumed || sides.target.is_empty() {
                self.bench.mark_reviewed(&self.node.read_value(), true);
            } else {
                self.accept_pairs(&sides.pairs_of(&self.job.get()));
            }
        }
        is_sound || !self.bench.editable
    }

    /// What is wrong with the fields of a step.
    pub fn problem(self, step: Step) -> Option<Problem> {
        let job = self.job.get();
        let in_step = |problem: &Problem| Step::of(problem) == Some(step);
        let own = match step {
            Step::Destination => self.target.check(&job, &self.params.get()).err(),
            Step::Mapping => findings::check_mapping(&self.sides.get(), &job).err(),
            Step::Source | Step::Settings | Step::Check => None,
        };
        let of_writer = || job.writer.check().err().map(|problem| problem.within("writer"));
        job.check().err().filter(in_step).or_else(|| of_writer().filter(in_step)).or(own)
    }

    /// The problem that a step shows: its own once confirmed, or else the server's or the run's.
    pub fn problem_shown(self, step: Step) -> Option<Problem> {
        let own = self.confirmed.read().contains(&step).then(|| self.problem(step)).flatten();
        let others = [self.preview.problem.get(), self.target.problem(), self.failure.get()];
        own.or_else(|| others.into_iter().flatten().find(|problem| Step::of(problem) == Some(step)))
    }

    /// For a step's `Fields`, which may move the focus whenever this changes.
    pub fn problem_signal(self, step: Step) -> Memo<Option<Problem>> {
        Memo::new(move |_| self.problem_shown(step))
    }
}

fn sides_of(job: &SyncJob, preview: SourcePreview, target: TargetInfo) -> Sides {
    let levels = match &job.reader {
        Reader::Warehouse(reader) => {
            target.definition(&reader.table).unwrap_or_default().partition_columns
        }
        _ => Vec::new(),
    };
    let partitions = levels.into_iter().map(|level| level.name).collect();
    let target = match target.shape.get() {
        Shape::Any => None,
        Shape::Columns(columns) => Some(columns),
        Shape::Unknown => Some(job.writer.listed().map(TargetColumn::untyped).collect()),
    };
    Sides { partitions, ..Sides::new(job, preview.columns.get(), target) }
}

/// The job with these pairs and, if they are `checked` against the source, its columns of today.
pub fn mapped(sides: &Sides, pairs: &[Pair], before: &SyncJob, checked: bool) -> SyncJob {
    let mut job = before.clone();
    sides.store(pairs, before, &mut job);
    if checked && !sides.assumed {
        job.source_columns.clone_from(&sides.source);
    }
    job
}

fn last_failure(bench: Bench, node: &str) -> Option<Problem> {
    let saved_at = bench.saved.with(|workflow| workflow.updated_at)?;
    let is_of_this_job = bench.run.with(|run| run.summary.started_at >= saved_at)?;
    bench.node_run(node)?.problem.filter(|_| is_of_this_job)
}
