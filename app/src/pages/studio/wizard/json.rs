//! The job as script-mode JSON.
//!
//! Text that reads as a job goes into the draft. Any other text may hold a password, so it stays in
//! this page's memory: never in the draft, and never in the browser's storage.

use headrace_api::{
    Problem,
    sync::{ImportScript, Reader, SyncJob, script},
    words::count,
};
use leptos::prelude::*;

use super::form::JobForm;
use crate::{
    client::{Operation, use_action},
    editor::{CodeEditor, CodeText, Language},
    ui::{Button, Glyph, Notice, ProblemBox, Tone, Variant, toast, use_settled},
};

/// What the text came to when it was last read.
#[derive(Clone, PartialEq)]
enum Reading {
    /// The job is the text's. These are worth knowing about it.
    Applied(Vec<String>),
    Refused(Problem),
    /// It has connections written into it, which would become these data sources.
    NeedsImport(Vec<String>),
}

#[derive(Clone, Copy)]
pub struct Script {
    form: JobForm,
    code: CodeText,
    /// The last text that said what the job is, and that job.
    agreed: RwSignal<(String, SyncJob)>,
    /// The job as the form last left it.
    base: StoredValue<SyncJob>,
    reading: RwSignal<Reading>,
    import: Operation<ImportScript>,
}

impl Script {
    pub fn new(form: JobForm) -> Self {
        let (job, unapplied) = (form.job.get_untracked(), form.bench.unapplied);
        let rendered = script::render(&job);
        let left = unapplied.read_untracked().get(&form.node.get_value()).cloned();
        let code = CodeText::new(left.unwrap_or_else(|| rendered.clone()));
        let (agreed, base) = (RwSignal::new((rendered, job.clone())), StoredValue::new(job));
        let reading = RwSignal::new(Reading::Applied(Vec::new()));
        let show = move |job: SyncJob| {
            let text = script::render(&job);
            base.set_value(job.clone());
            agreed.set((text.clone(), job));
            code.text.set(text);
            reading.set(Reading::Applied(Vec::new()));
        };
        let import = use_action::<ImportScript>(move |job| {
            toast("Imported the job and its data sources.");
            form.sources.refetch();
            form.replace(job.clone());
            show(job);
        });
        let script = Self { form, code, agreed, base, reading, import };
        // The form, or a reload of the draft, has changed the job.
        Effect::new(move || {
            let job = form.job.get();
            if job != agreed.read_untracked().1 && !untrack(|| script.is_unapplied()) {
                show(job);
            }
        });
        let settled = use_settled(Memo::new(move |_| code.text.get()));
        Effect::new(move || {
            settled.track();
            untrack(|| script.apply());
        });
        Effect::new(move || {
            let (node, text) = (form.node.get_value(), code.text.get());
            if script.is_unapplied() {
                unapplied.write().insert(node, text);
            } else if unapplied.read_untracked().contains_key(&node) {
                unapplied.write().remove(&node);
            }
        });
        script
    }

    /// Whether the text has edits that the job doesn't have.
    pub fn is_unapplied(self) -> bool {
        *self.code.text.read() != self.agreed.read().0
    }

    /// Whether the text has been read, and could not be applied.
    pub fn is_held_up(self) -> bool {
        !matches!(*self.reading.read(), Reading::Applied(_))
    }

    /// Makes the job what the text says, and tells whether it now is.
    pub fn apply(self) -> bool {
        if !self.is_unapplied() {
            if self.is_held_up() {
                self.reading.set(Reading::Applied(Vec::new()));
            }
            return true;
        }
        let text = self.code.text.get();
        let reading = match script::parse_draft(&text, &self.form.params.get()) {
            Err(problem) => Reading::Refused(problem),
            Ok(read) if !read.inline_sources.is_empty() => Reading::NeedsImport(
                read.inline_sources.into_iter().map(|source| source.name).collect(),
            ),
            Ok(read) => match read.job.reader.check_no_secret() {
                Err(problem) => Reading::Refused(problem),
                Ok(()) => {
                    let job = remembering(read.job, &self.base.read_value());
                    self.agreed.set((text, job.clone()));
                    self.form.replace(job);
                    self.form.bench.unapplied.write().remove(&self.form.node.get_value());
                    Reading::Applied(read.notes)
                }
            },
        };
        self.import.clear();
        self.reading.set(reading);
        !self.is_held_up()
    }

    fn discard(self) {
        self.code.text.set(self.agreed.get().0);
        self.import.clear();
        self.apply();
    }
}

/// JSON leaves out the source's columns. They still hold while the job reads the same thing.
fn remembering(job: SyncJob, base: &SyncJob) -> SyncJob {
    fn object(reader: &Reader) -> (&str, Option<&str>, &str) {
        let object = match reader {
            Reader::Mysql(read) | Reader::Postgres(read) if read.has_query() => &read.query,
            _ => reader.object(),
        };
        (reader.label(), reader.source().map(|(name, _)| name), object)
    }
    if object(&job.reader) == object(&base.reader) {
        SyncJob { source_columns: base.source_columns.clone(), ..job }
    } else {
        job
    }
}

#[component]
pub fn JsonView(script: Script) -> impl IntoView {
    let Script { form, code, agreed, reading, import, .. } = script;
    // A job that is only half filled in is applied all the same.
    let shortfall = Memo::new(move |_| {
        let (text, job) = agreed.get();
        let unlocated = job.check().err().filter(|_| job != SyncJob::default())?;
        Some(script::parse(&text, &form.params.get()).err().unwrap_or(unlocated))
    });
    let problem = Signal::derive(move || match reading.get() {
        Reading::Refused(problem) => Some(problem),
        Reading::NeedsImport(_) => import.problem().get(),
        Reading::Applied(_) => shortfall.get(),
    });
    let discard =
        move || view! { <Button on:click=move |_| script.discard()>"Discard my edits"</Button> };
    let remark = |tone, glyph, text: String| view! { <Notice tone glyph text /> };
    let outcome = move || match reading.get() {
        Reading::Applied(notes) => {
            let shortfall = shortfall
                .get()
                .map(|problem| remark(Tone::Warn, Glyph::Warning, problem.to_string()));
            let notes = notes.into_iter().map(|note| remark(Tone::Neutral, Glyph::Info, note));
            shortfall.into_iter().chain(notes).collect_view().into_any()
        }
        Reading::Refused(problem) => view! {
            <div class="script-row">
                <ProblemBox problem=Some(problem) />
                {discard()}
            </div>
        }
        .into_any(),
        Reading::NeedsImport(names) => {
            let text = format!(
                "This job has connections written into it. Importing it creates {} in development \
                 (`{}`), where passwords are stored encrypted. Until then, none of it is saved.",
                count(names.len() as u64, "data source"),
                names.join("`, `"),
            );
            let send = move |_| {
                import.send(ImportScript {
                    workspace: form.bench.workspace.name(),
                    script: code.text.get(),
                });
            };
            view! {
                <ProblemBox problem=import.problem() />
                <div class="script-row">
                    {remark(Tone::Accent, Glyph::Key, text)} {discard()}
                    <Button variant=Variant::Primary busy=import.pending() on:click=send>
                        "Import"
                    </Button>
                </div>
            }
            .into_any()
        }
    };
    view! {
        <div class="script">
            <CodeEditor
                code
                language=Language::Json
                label="Job as JSON"
                read_only=!form.bench.editable
                problem
            />
            <div class="script-outcome">{outcome}</div>
        </div>
    }
}

#[cfg(test)]
mod tests {
    use headrace_api::{source::SourceColumn, sync::DatabaseReader, table::ColumnType};

    use super::*;

    #[test]
    fn the_source_s_columns_outlive_only_edits_that_keep_the_source() {
        let job = |table: &str, filter: &str, query: &str| {
            let (table, filter, query) = (table.into(), filter.into(), query.into());
            let reader =
                Reader::Mysql(DatabaseReader { table, filter, query, ..Default::default() });
            SyncJob { reader, ..SyncJob::default() }
        };
        let source_columns = vec![SourceColumn::new("id", "int", ColumnType::Int)];
        for (base, edited, kept) in [
            (job("a", "", ""), job("a", "id > 1", ""), 1),
            (job("a", "", ""), job("b", "", ""), 0),
            (job("", "", "SELECT 1"), job("", "", "SELECT 2"), 0),
        ] {
            let base = SyncJob { source_columns: source_columns.clone(), ..base };
            assert_eq!(remembering(edited, &base).source_columns.len(), kept);
        }
    }
}
