//! Which of a source's rows are new to a run.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{FileType, Reader, SyncJob, WriteMode, missing};
use crate::{
    Problem, Result,
    params::{Params, expand_text},
    words::{grouped, keywords},
};

pub const DEFAULT_OVERLAP_SECONDS: u64 = 600;
/// For a cursor column of whole numbers.
pub const DEFAULT_OVERLAP_NUMBERS: u64 = 1000;
pub const MAX_OVERLAP: u64 = 1_000_000_000_000;
pub const DEFAULT_WINDOW_START: &str = "${bizdate}";
const MAX_NAME_CHARS: usize = 200;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Increment {
    pub rule: NewRows,
    #[serde(default)]
    pub first_run: FirstRun,
    /// The cursor's name among those of the target table. Unless set, that of what the job reads.
    #[serde(default)]
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "by", rename_all = "lowercase")]
pub enum NewRows {
    /// Those beyond the greatest value that earlier runs have read.
    Cursor(CursorRule),
    /// Those of a span of time that the run's parameters name.
    Window(WindowRule),
    /// Those of the files that no earlier run has loaded.
    Files(FilesRule),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CursorRule {
    /// The source's column: a date, a time or a whole number.
    pub column: String,
    /// How far back each run looks for late commits: seconds, or numbers for a column of those.
    /// Unless set, 600 seconds or 1,000 numbers.
    pub overlap: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WindowRule {
    /// The source's column: a date, a time or a whole number.
    pub column: String,
    /// The first value inside the window. Unless set, `${bizdate}`.
    pub from: String,
    /// The first value after it. Unless set, a day after `from`.
    pub to: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FilesRule {
    pub changed: ChangedFiles,
}

keywords! {
    #[derive(Default)]
    FirstRun as "a kind of first run" {
        /// It loads all that is there.
        #[default]
        Everything = "everything",
        /// It loads only its window, or else just notes where the source stands.
        ChangesOnly = "changes-only",
    }
}

keywords! {
    /// What becomes of a file that has changed since it was loaded.
    #[derive(Default)]
    ChangedFiles as "a rule for changed files" {
        /// A merge loads it again. An append fails, since it could double rows.
        #[default]
        IfMerging = "if-merging",
        Load = "load",
        Skip = "skip",
    }
}

impl Increment {
    pub fn new(rule: NewRows) -> Self {
        Self { rule, first_run: FirstRun::default(), name: String::new() }
    }

    /// The source's column that tells new rows, unless files do.
    pub fn column(&self) -> Option<&str> {
        match &self.rule {
            NewRows::Cursor(CursorRule { column, .. })
            | NewRows::Window(WindowRule { column, .. }) => Some(column.trim()),
            NewRows::Files(_) => None,
        }
    }

    pub(super) fn expand(&mut self, params: &Params) -> Result<()> {
        self.name = expand_text(&self.name, params)?;
        if let NewRows::Window(WindowRule { from, to, .. }) = &mut self.rule {
            let start = if from.trim().is_empty() { DEFAULT_WINDOW_START } else { from.as_str() };
            *from = expand_text(start, params)?;
            *to = expand_text(to, params)?;
        }
        Ok(())
    }

    pub(super) fn check(&self, job: &SyncJob) -> Result<()> {
        if self.column() == Some("") {
            return missing("column that tells new rows", "increment.rule.column");
        }
        if self.name.chars().count() > MAX_NAME_CHARS {
            let message = format!("A cursor's name has at most {MAX_NAME_CHARS} characters.");
            return Err(Problem::invalid(message).field("increment.name"));
        }
        self.check_reader(&job.reader)?;
        let is_window = matches!(self.rule, NewRows::Window(_));
        match job.writer.target.warehouse().map(|target| target.mode) {
            None if !is_window || self.first_run == FirstRun::Everything => Err(Problem::invalid(
                "A cursor commits with the rows, which only a warehouse table can do.",
            )
            .fix("Write to the warehouse, or use a time window whose first run is `changes-only`.")
            .field("increment.rule")),
            Some(WriteMode::Overwrite) if !is_window => Err(Problem::invalid(
                "Each run reads only new rows, so an overwrite would lose the earlier ones.",
            )
            .fix("Merge by key (`\"writeMode\": \"merge\"`), or append (`\"truncate\": false`).")
            .field("writer.target.mode")),
            _ => Ok(()),
        }
    }

    fn check_reader(&self, reader: &Reader) -> Result<()> {
        let refuse = |message: &str, fix: &str| {
            Err(Problem::invalid(message).fix(fix).field("increment.rule"))
        };
        match (&self.rule, reader) {
            (_, Reader::Stream(_)) => {
                refuse("Generated rows are new each time.", "Remove the increment.")
            }
            (NewRows::Files(_), Reader::File(file)) if file.format.file_type == FileType::Delta => {
                refuse(
                    "A Delta table's new files may hold old rows.",
                    "Use a cursor column or a time window.",
                )
            }
            (NewRows::Files(_), Reader::File(_)) => Ok(()),
            (NewRows::Files(_), _) => {
                refuse("The job reads no files.", "Use a cursor column or a time window.")
            }
            (NewRows::Cursor(rule), _) if rule.overlap > Some(MAX_OVERLAP) => {
                let message = format!("The overlap is at most {}.", grouped(MAX_OVERLAP));
                Err(Problem::invalid(message).field("increment.rule.overlap"))
            }
            _ => Ok(()),
        }
    }
}

impl SyncJob {
    /// The name of the cursor that the job keeps on its target table, if it keeps one.
    pub fn cursor_name(&self) -> Option<String> {
        let (increment, target) = (self.increment.as_ref()?, self.writer.target.warehouse()?);
        let stands_alone = matches!(increment.rule, NewRows::Window(_))
            && increment.first_run == FirstRun::ChangesOnly
            && target.mode != WriteMode::Append;
        if stands_alone {
            return None;
        }
        if !increment.name.trim().is_empty() {
            return Some(increment.name.trim().into());
        }
        let source = match (&self.reader, self.reader.source()) {
            (_, Some((name, _))) => name,
            (Reader::File(file), None) => file.store.as_str(),
            _ => "warehouse",
        };
        // Files are known by their paths, whichever pattern has found them.
        let object = match (&self.reader, &increment.rule) {
            (Reader::File(file), NewRows::Files(_)) if file.format.sheet.is_empty() => "files",
            (Reader::File(file), NewRows::Files(_)) => &file.format.sheet,
            (reader, _) => reader.object(),
        };
        Some(format!("{source}.{}", object.trim()))
    }

    /// Whether running it twice writes its rows twice, given that it appends.
    pub fn repeats_rows(&self) -> bool {
        self.cursor_name().is_none()
    }
}
