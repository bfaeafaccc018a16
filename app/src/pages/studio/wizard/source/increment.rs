//! Which of the source's rows a run reads.

use headrace_api::{
    cursor::Scale,
    sync::{
        ChangedFiles, CursorRule, DEFAULT_OVERLAP_NUMBERS, DEFAULT_OVERLAP_SECONDS,
        DEFAULT_WINDOW_START, FileType, FilesRule, FirstRun, Increment, NewRows, Reader, SyncJob,
        Target, WindowRule, WriteMode,
    },
};
use leptos::prelude::*;

use crate::{
    pages::{
        catalog::Cursors,
        studio::wizard::{
            controls::{Advanced, TextField, as_text},
            form::JobForm,
            words::{labelled, named_options},
        },
    },
    ui::{Bound, Field, Select, TextInput},
};

#[derive(Clone, Copy, PartialEq)]
enum Rows {
    All,
    Cursor,
    Window,
    Files,
}

impl Rows {
    fn of(job: &SyncJob) -> Self {
        match job.increment.as_ref().map(|increment| &increment.rule) {
            None => Self::All,
            Some(NewRows::Cursor(_)) => Self::Cursor,
            Some(NewRows::Window(_)) => Self::Window,
            Some(NewRows::Files(_)) => Self::Files,
        }
    }

    fn label(self) -> &'static str {
        match self {
            Self::All => "All rows, each run",
            Self::Cursor => "New and changed rows, by a cursor column",
            Self::Window => "The rows of a time window",
            Self::Files => "Files that were not loaded before",
        }
    }

    fn help(self) -> &'static str {
        match self {
            Self::All => "Each run reads the whole source.",
            Self::Cursor => "Each run goes on where the last one ended. Deleted rows stay.",
            Self::Window => "Each run reads the span that its business date or parameters name.",
            Self::Files => "A file is known by its path.",
        }
    }

    /// Keeps what the rules share, and leaves a write mode that would lose earlier rows.
    fn apply(self, job: &mut SyncJob) {
        if self == Self::of(job) {
            return;
        }
        let before = job.increment.take();
        let column = before.as_ref().and_then(Increment::column).unwrap_or_default().to_owned();
        let rule = match self {
            Self::All => return,
            Self::Cursor => NewRows::Cursor(CursorRule { column, overlap: None }),
            Self::Window => NewRows::Window(WindowRule { column, ..WindowRule::default() }),
            Self::Files => NewRows::Files(FilesRule::default()),
        };
        let (first_run, name) = before.map(|it| (it.first_run, it.name)).unwrap_or_default();
        job.increment = Some(Increment { rule, first_run, name });
        if let Target::Warehouse(target) = &mut job.writer.target
            && target.mode == WriteMode::Overwrite
            && (self != Self::Window || target.partition.is_empty())
        {
            target.mode = if self == Self::Files { WriteMode::Append } else { WriteMode::Merge };
        }
    }
}

#[component]
pub fn IncrementFields(form: JobForm) -> impl IntoView {
    let chosen = Memo::new(move |_| Rows::of(&form.job.read()));
    let rows =
        Bound::new(move || chosen.get(), move |rows: Rows| form.change(|job| rows.apply(job)));
    let options = Memo::new(move |_| {
        let has_files = matches!(&form.job.read().reader, Reader::File(it) if it.format.file_type != FileType::Delta);
        let mut all = vec![Rows::All, Rows::Cursor, Rows::Window];
        all.extend((has_files || chosen.get() == Rows::Files).then_some(Rows::Files));
        labelled(&all, Rows::label)
    });
    let details = move || {
        let chosen = chosen.get();
        untrack(|| {
            let own = match chosen {
                Rows::All => return None,
                Rows::Cursor => cursor_fields(form),
                Rows::Window => window_fields(form),
                Rows::Files => file_fields(form),
            };
            Some((own, shared_fields(form, chosen)))
        })
    };
    view! {
        <Field
            label="Which rows"
            name="increment.rule"
            help=Signal::derive(move || chosen.get().help().to_owned())
        >
            <Select value=rows options />
        </Field>
        {details}
    }
    .into_any()
}

/// The source's columns that can tell new rows, with their scales.
fn candidates(form: JobForm) -> Vec<(String, Scale)> {
    let columns = form.preview.columns.get().unwrap_or_default().into_iter();
    let mut found: Vec<_> =
        columns.filter_map(|it| Some((it.name, Scale::of(&it.column_type)?))).collect();
    found.sort_by_key(|(_, scale)| (*scale == Scale::Text, *scale == Scale::Number));
    found
}

fn column_field(form: JobForm, label: &'static str, column: Bound<String>) -> AnyView {
    let names = Memo::new(move |_| {
        named_options(candidates(form).into_iter().map(|(name, _)| name).collect(), column.get())
    });
    view! {
        <Field
            label
            name="increment.rule.column"
            help="A date, a time or a whole number, such as `updated_at`. An index on it helps."
        >
            <Select value=column options=names />
        </Field>
    }
    .into_any()
}

fn cursor_fields(form: JobForm) -> AnyView {
    let rule = form.bind(|job| match &mut job.increment.as_mut()?.rule {
        NewRows::Cursor(rule) => Some(rule),
        _ => None,
    });
    let column = rule.field(|rule| &mut rule.column);
    let overlap = as_text(
        rule.field(|rule| &mut rule.overlap),
        |overlap| overlap.map(|it| it.to_string()).unwrap_or_default(),
        |text| if text.trim().is_empty() { Some(None) } else { text.trim().parse().ok().map(Some) },
    );
    let counts = Memo::new(move |_| candidates(form).contains(&(column.get(), Scale::Number)));
    let label = Signal::derive(move || {
        format!("Overlap in {}", if counts.get() { "numbers" } else { "seconds" })
    });
    let placeholder = Signal::derive(move || {
        if counts.get() { DEFAULT_OVERLAP_NUMBERS } else { DEFAULT_OVERLAP_SECONDS }.to_string()
    });
    view! {
        {column_field(form, "Cursor column", column)}
        <Field
            label
            name="increment.rule.overlap"
            help="How far back each run looks for rows that were committed late. None is doubled."
        >
            <TextInput value=overlap placeholder attr:inputmode="numeric" />
        </Field>
    }
    .into_any()
}

fn window_fields(form: JobForm) -> AnyView {
    let rule = form.bind(|job| match &mut job.increment.as_mut()?.rule {
        NewRows::Window(rule) => Some(rule),
        _ => None,
    });
    let (from, to) = (rule.field(|rule| &mut rule.from), rule.field(|rule| &mut rule.to));
    view! {
        {column_field(form, "Time column", rule.field(|rule| &mut rule.column))}
        <TextField
            label="Window from"
            name="increment.rule.from"
            value=from
            placeholder=DEFAULT_WINDOW_START
            help="Such as `${bizdate}`, or a parameter that gives `2027-01-31 10:00:00`."
        />
        <TextField
            label="Window up to"
            name="increment.rule.to"
            value=to
            placeholder="A day later"
            help="The first value that is left to the next window."
        />
    }
    .into_any()
}

fn file_fields(form: JobForm) -> AnyView {
    let changed = form.bind(|job| match &mut job.increment.as_mut()?.rule {
        NewRows::Files(rule) => Some(&mut rule.changed),
        _ => None,
    });
    let options = labelled(ChangedFiles::ALL, |changed| match changed {
        ChangedFiles::IfMerging => "Is merged again, and fails an append",
        ChangedFiles::Load => "Is loaded again",
        ChangedFiles::Skip => "Is left out",
    });
    view! {
        <Field label="A file that has changed" name="increment.rule.changed">
            <Select value=changed options />
        </Field>
    }
    .into_any()
}

fn shared_fields(form: JobForm, rows: Rows) -> AnyView {
    let first_run = form.bind(|job| Some(&mut job.increment.as_mut()?.first_run));
    let name = form.bind(|job| Some(&mut job.increment.as_mut()?.name));
    let later = if rows == Rows::Window { "Loads only its window" } else { "Loads nothing yet" };
    let options = vec![
        (FirstRun::Everything, "Loads everything so far".to_owned()),
        (FirstRun::ChangesOnly, later.to_owned()),
    ];
    let table = Memo::new(move |_| form.target.table.get().map(|it| it.name).unwrap_or_default());
    let is_named = !name.get_untracked().is_empty();
    view! {
        <Field label="The first run" name="increment.first_run">
            <Select value=first_run options />
        </Field>
        <Cursors table />
        <Advanced title="Cursor name" is_set=is_named>
            <TextField
                label="Name"
                name="increment.name"
                value=name
                help="Needed if two jobs read the same source table into the same target, or to append to another job's rows."
            />
        </Advanced>
    }
    .into_any()
}
