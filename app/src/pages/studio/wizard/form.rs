//! The job in the wizard, with what is known about its source and its target.

use headrace_api::{
    Problem, Result,
    params::Params,
    source::{ListSources, Source},
    sync::{Reader, SyncJob},
    table::{ListTables, TableDefinition, TablePair},
};
use leptos::prelude::*;

use super::{
    Step, findings,
    pairs::{Pair, Sides},
    preview::{SourcePreview, rows_of},
};
use crate::{
    client::{Loader, use_load},
    pages::studio::{edit::Edit, workbench::Bench},
    ui::Bound,
};

#[derive(Clone, Copy)]
pub struct JobForm {
    pub bench: Bench,
    node: StoredValue<String>,
    pub job: Memo<SyncJob>,
    pub params: Memo<Params>,
    pub sources: Loader<Vec<Source>>,
    pub tables: Loader<Vec<TablePair>>,
    pub target: Memo<Option<TableDefinition>>,
    pub preview: SourcePreview,
    /// Absent until there is a target.
    pub sides: Memo<Option<Sides>>,
    /// The steps whose Next has been pressed. Before that, an empty field is no fault.
    confirmed: RwSignal<Vec<Step>>,
    /// Why this very job failed in the run on show.
    failure: RwSignal<Option<Problem>>,
}

impl JobForm {
    pub fn new(bench: Bench, node: String) -> Self {
        let (workspace, node) = (bench.workspace, StoredValue::new(node));
        let job = Memo::new(move |last: Option<&SyncJob>| {
            let current =
                bench.draft.node(&node.read_value()).and_then(|node| node.task.sync_job().cloned());
            current.or_else(|| last.cloned()).unwrap_or_default()
        });
        let params = Memo::new(move |_| bench.params().unwrap_or_default());
        let tables = use_load(move || ListTables { workspace: workspace.name() });
        let target = Memo::new(move |_| {
            let name = job.read().writer.table.to_lowercase();
            let table =
                tables.with(|all| all.iter().find(|table| table.name == name)?.dev.clone())??;
            Some(table.definition)
        });
        let preview = SourcePreview::new(bench, job, params);
        let kind = Memo::new(move |_| job.read().reader.kind());
        let sides = Memo::new(move |_| {
            let target = target.get()?.columns;
            Some(match preview.columns.get().filter(|(of_kind, _)| *of_kind == kind.get()) {
                Some((kind, source)) => Sides { kind, source, target, assumed: false },
                None => {
                    kind.track();
                    Sides::assumed(&job.read_untracked().reader, target)
                }
            })
        });
        let form = Self {
            bench,
            node,
            job,
            params,
            sources: use_load(move || ListSources { workspace: workspace.name() }),
            tables,
            target,
            preview,
            sides,
            confirmed: RwSignal::default(),
            failure: RwSignal::new(untrack(|| last_failure(bench, &node.read_value()))),
        };
        form.keep_mapping_current();
        form
    }

    pub fn change(self, change: impl FnOnce(&mut SyncJob)) {
        let mut job = self.job.get_untracked();
        change(&mut job);
        if self.bench.editable && job != *self.job.read_untracked() {
            self.failure.set(None);
            self.bench.edit(Edit::Configure { node: self.node.get_value(), job: Box::new(job) });
        }
    }

    /// Binds a control to a part of the job. `part` gives none while the job has no such part.
    pub fn bind<T>(self, part: fn(&mut SyncJob) -> Option<&mut T>) -> Bound<T>
    where
        T: Clone + Default + Send + Sync,
    {
        Bound::new(
            move || part(&mut self.job.get()).cloned().unwrap_or_default(),
            move |value| {
                self.change(|job| part(job).into_iter().for_each(|part| part.clone_from(&value)))
            },
        )
    }

    pub fn pairs(self) -> Vec<Pair> {
        self.sides.read().as_ref().map(|sides| sides.pairs_of(&self.job.read())).unwrap_or_default()
    }

    /// Stores a mapping that the user has chosen or accepted.
    pub fn accept_pairs(self, mut pairs: Vec<Pair>) {
        let Some(sides) = self.sides.get_untracked() else { return };
        pairs.retain(|pair| sides.has_target(&pair.target));
        self.change(|job| sides.store(&pairs, job));
        self.bench.unreviewed.write().retain(|node| *node != *self.node.read_value());
    }

    pub fn needs_review(self) -> bool {
        self.bench.unreviewed.read().contains(&self.node.read_value())
    }

    /// Once the user has changed the source or the target, the mapping follows their columns and
    /// asks for a review. Merely opening the wizard changes nothing.
    fn keep_mapping_current(self) {
        let subject = Memo::new(move |_| subject_of(&self.job.read()));
        let touched = StoredValue::new(false);
        Effect::new(move |last: Option<((Reader, String), Option<Sides>)>| {
            let (subject, sides) = (subject.get(), self.sides.get());
            let Some((old_subject, old_sides)) = last else { return (subject, sides) };
            untrack(|| {
                if old_subject != subject {
                    touched.set_value(true);
                    let was_whole = old_subject.0.check().is_ok() && !old_subject.1.is_empty();
                    if was_whole && !self.needs_review() {
                        self.bench.unreviewed.write().push(self.node.get_value());
                    }
                }
                if let (true, Some(sides)) = (touched.get_value(), &sides) {
                    self.change(|job| sides.remap(job, old_sides.as_ref()));
                }
            });
            (subject, sides)
        });
    }

    pub fn go(self, step: Step) {
        self.bench.url.replace([("configure", Some(step.to_string()))]);
    }

    /// Whether the user may go on from a step. If not, its problem now shows.
    pub fn confirm(self, step: Step) -> bool {
        self.confirmed.write().push(step);
        let is_sound = self.problem(step).is_none();
        // Columns that are only assumed must not replace a job's "all of them".
        let is_known =
            self.sides.read().as_ref().is_some_and(|sides| !sides.assumed || self.needs_review());
        if step == Step::Mapping && is_sound && is_known {
            self.accept_pairs(self.pairs());
        }
        is_sound || !self.bench.editable
    }

    /// What is wrong with the fields of a step.
    pub fn problem(self, step: Step) -> Option<Problem> {
        let job = self.job.get();
        let own = match step {
            Step::Source => job.reader.check().map_err(|problem| problem.within("reader")),
            Step::Destination => self.check_destination(&job),
            Step::Mapping => self
                .sides
                .read()
                .as_ref()
                .map_or(Ok(()), |sides| findings::check_mapping(sides, &job)),
            Step::Settings | Step::Check => Ok(()),
        };
        own.err().or_else(|| job.check().err().filter(|problem| Step::of(problem) == Some(step)))
    }

    fn check_destination(self, job: &SyncJob) -> Result<()> {
        let name = &job.writer.table;
        match &*self.target.read() {
            Some(table) => findings::check_partition(&job.writer, table, &self.params.read()),
            None if name.is_empty() => {
                Err(Problem::invalid("No target table is chosen.").field("writer.table"))
            }
            None if name.contains("${") || self.tables.with(|_| ()).is_none() => Ok(()),
            None => Err(Problem::not_found("table in development named", name)
                .fix("Choose another, or create it in the catalog.")
                .field("writer.table")),
        }
    }

    /// The problem that a step shows: its own once confirmed, or else the source's or the run's.
    pub fn problem_shown(self, step: Step) -> Option<Problem> {
        let own = self.problem(step).filter(|_| self.confirmed.read().contains(&step));
        let in_step = |problem: &Problem| Step::of(problem) == Some(step);
        own.or_else(|| self.preview.problem.get().filter(in_step))
            .or_else(|| self.failure.get().filter(in_step))
    }

    /// For a step's `Fields`, which move the focus whenever this changes.
    pub fn problem_signal(self, step: Step) -> Memo<Option<Problem>> {
        Memo::new(move |_| self.problem_shown(step))
    }
}

/// What a mapping is made for: the rows' source, whichever rows are chosen, and the target.
fn subject_of(job: &SyncJob) -> (Reader, String) {
    let mut reader = rows_of(&job.reader);
    match &mut reader {
        Reader::Mysql(reader) => reader.filter.clear(),
        Reader::HttpFile(reader) => reader.format.null_text = None,
    }
    (reader, job.writer.table.clone())
}

fn last_failure(bench: Bench, node: &str) -> Option<Problem> {
    let saved_at = bench.saved.with(|workflow| workflow.updated_at)?;
    let is_of_this_job = bench.run.with(|run| run.summary.started_at >= saved_at)?;
    bench.node_run(node)?.problem.filter(|_| is_of_this_job)
}
