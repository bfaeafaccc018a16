//! Between the engine's errors and ours. No message shows a row's value or a path on the server.

use std::{error::Error, io, iter};

use arrow::error::ArrowError;
use datafusion::{common::SchemaError, error::DataFusionError};
use headrace_api::{Problem, ProblemKind, Result, Uuid, problem::Position, words::grouped};
use parquet::errors::ParquetError;

use crate::{depot::store_failed, text::shortened};

/// Wraps a problem so that it comes out of the engine as it went in.
pub(super) fn carry(problem: Problem) -> DataFusionError {
    DataFusionError::External(Box::new(problem))
}

/// Gives a problem a position, unless it has a closer one.
pub(super) fn near(at: Position) -> impl Fn(Problem) -> Problem {
    move |problem| if problem.position.is_some() { problem } else { problem.at(at) }
}

pub(super) trait Planned<T> {
    fn planned(self) -> Result<T>;
}

impl<T> Planned<T> for Result<T, DataFusionError> {
    fn planned(self) -> Result<T> {
        self.map_err(|error| problem(&error))
    }
}

/// For the errors of a running query, which may have met its limit on memory.
pub(super) trait Ran<T> {
    fn ran(self, memory_limit: u64) -> Result<T>;
}

impl<T> Ran<T> for Result<T, DataFusionError> {
    fn ran(self, memory_limit: u64) -> Result<T> {
        self.map_err(|error| match error.find_root() {
            DataFusionError::ResourcesExhausted(cause) if cause.contains("disk space") => {
                Problem::new(ProblemKind::TooLarge, "The query has used up its scratch space.")
                    .fix("Filter its tables further, or sort and group fewer columns.")
            }
            DataFusionError::ResourcesExhausted(_) => {
                out_of_memory(&format!("a job's limit of {} MiB", grouped(memory_limit >> 20)))
            }
            _ => problem(&error),
        })
    }
}

fn out_of_memory(limit: &str) -> Problem {
    Problem::new(ProblemKind::TooLarge, format!("The query needs more memory than {limit}."))
        .fix("Filter its tables further, select fewer columns, or raise the server's --job-memory.")
}

pub(super) fn problem(error: &DataFusionError) -> Problem {
    let error = error.iter().next().unwrap_or(error);
    if let Some(carried) = causes(error).find_map(|cause| cause.downcast_ref::<Problem>()) {
        return carried.clone();
    }
    let problem = match error.find_root() {
        DataFusionError::SchemaError(error, _) => wrong_name(error),
        DataFusionError::Plan(text) if text.starts_with("Plan: [") => {
            Problem::invalid("The engine can't put this query's steps in order.")
                .fix("Store its inner part in a table, and sort that.")
        }
        DataFusionError::Plan(text) | DataFusionError::NotImplemented(text) => {
            let diagnosed = error.diagnostic().map(|diagnostic| &diagnostic.message);
            Problem::invalid(format!(
                "The query can't be planned: {}",
                sentence(diagnosed.unwrap_or(text))
            ))
        }
        DataFusionError::ResourcesExhausted(_) => out_of_memory("a job may use"),
        DataFusionError::Execution(text) if text.contains("more than one row") => several_rows(),
        DataFusionError::ObjectStore(_)
        | DataFusionError::ParquetError(_)
        | DataFusionError::IoError(_) => file_fault(error),
        DataFusionError::ArrowError(cause, _)
            if matches!(**cause, ArrowError::IoError(..) | ArrowError::ParquetError(_)) =>
        {
            file_fault(error)
        }
        // The engine's words may quote values.
        other => Problem::invalid("The engine can't compute this query.")
            .row_data(sentence(&other.message())),
    };
    match error.diagnostic().and_then(|diagnostic| diagnostic.span) {
        Some(span) if problem.position.is_none() => problem.at(position(span)),
        _ => problem,
    }
}

/// The problem, if the query would meet it wherever it ran.
pub(super) fn of_the_query(error: &DataFusionError) -> Option<Problem> {
    let is_carried = causes(error).any(|cause| cause.is::<Problem>());
    Some(problem(error)).filter(|problem| is_carried || *problem == several_rows())
}

pub(super) fn is_out_of_memory(error: &DataFusionError) -> bool {
    matches!(error.find_root(), DataFusionError::ResourcesExhausted(_))
}

pub(super) fn several_rows() -> Problem {
    Problem::invalid("A subquery that stands for one value gives more than one row.")
        .fix("Filter it further, aggregate it, or test with IN.")
}

fn causes(error: &DataFusionError) -> impl Iterator<Item = &(dyn Error + 'static)> {
    iter::successors(Some(error as &dyn Error), |&error| error.source())
}

fn file_fault(error: &DataFusionError) -> Problem {
    if let Some(cause) = causes(error).find_map(store_fault) {
        return store_failed("read a table's file", cause);
    }
    let io = causes(error).find_map(|cause| cause.downcast_ref::<io::Error>());
    let cause = io.map_or("damaged or missing".into(), |io| io.kind().to_string());
    Problem::internal(format!("a file in the data directory can't be used ({cause})."))
        .fix("Check the directory's free space, and that nothing else changes its files.")
}

fn store_fault(error: &(dyn Error + 'static)) -> Option<String> {
    let Some(ParquetError::General(text)) = error.downcast_ref() else {
        return error.downcast_ref().filter(|it| is_remote(it)).map(ToString::to_string);
    };
    // Of a footer's failure the engine keeps only the words. In a store, a key is `<table>/<name>`.
    let (key, cause) = text.strip_prefix("Failed to fetch metadata for file ")?.split_once(": ")?;
    key.rsplit_once('/')?.0.parse::<Uuid>().is_ok().then(|| cause.into())
}

/// The engine reads the data directory as an object store too.
fn is_remote(error: &object_store::Error) -> bool {
    match error {
        object_store::Error::Generic { store, .. } => *store != "LocalFileSystem",
        other => !other.source().is_some_and(|cause| cause.is::<io::Error>()),
    }
}

fn wrong_name(error: &SchemaError) -> Problem {
    let (problem, column) = match error {
        SchemaError::FieldNotFound { field, valid_fields } => {
            let names = valid_fields.iter().map(|valid| match field.relation {
                Some(_) => valid.flat_name(),
                None => valid.name.clone(),
            });
            let names: Vec<_> = names.collect();
            let name = shortened(&field.flat_name());
            let problem = Problem::invalid(format!("There is no column `{name}`."));
            (problem.suggest(&name, names.iter().map(String::as_str)), field)
        }
        SchemaError::AmbiguousReference { field } => {
            let problem =
                Problem::invalid(format!("More than one column is named `{}`.", field.name));
            (problem.fix("Put its table's name or alias before it."), field)
        }
        SchemaError::DuplicateQualifiedField { name, .. }
        | SchemaError::DuplicateUnqualifiedField { name } => {
            return Problem::invalid(format!("Two columns are both named `{}`.", shortened(name)))
                .fix("Give the tables, or the columns, different aliases.");
        }
    };
    match column.spans().first() {
        Some(span) => problem.at(position(span)),
        None => problem,
    }
}

fn position(span: datafusion::common::Span) -> Position {
    Position { line: span.start.line as u32, column: span.start.column as u32 }
}

fn sentence(text: &str) -> String {
    format!("{}.", shortened(text.lines().next().unwrap_or_default().trim_end_matches(['.', ' '])))
}
