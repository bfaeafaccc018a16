//! Telling a row's fault from the load's.

use tokio_postgres::{
    Error,
    error::{DbError, SqlState},
};

use super::shape::Shape;
use crate::{Refusal, postgres::errors};

pub const KEY_TAKEN: &str = "Its key is already in the table.";

/// The server's error, if the same statement may succeed with other rows.
pub fn of_rows(error: &Error) -> Option<&DbError> {
    let others = [
        SqlState::CARDINALITY_VIOLATION,
        SqlState::WITH_CHECK_OPTION_VIOLATION,
        SqlState::RAISE_EXCEPTION,
        SqlState::PROGRAM_LIMIT_EXCEEDED,
    ];
    error.as_db_error().filter(|error| {
        let code = error.code();
        // The input functions of some types, such as `tsquery`, report a syntax error.
        matches!(errors::class(code), "22" | "23")
            || others.contains(code)
            || (*code == SqlState::SYNTAX_ERROR && error.position().is_none())
    })
}

/// The server's own words hold values, so only its code and the names of objects are used.
pub fn refusal(error: &DbError, shape: &Shape, row: u64) -> Refusal {
    let column = error.column().and_then(|name| shape.position(name));
    let column = column.or_else(|| parameter(error).filter(|at| *at < shape.columns.len()));
    let constraint = error.constraint().unwrap_or_default();
    let reason = match *error.code() {
        SqlState::UNIQUE_VIOLATION => {
            format!("Its key is already in the table's index `{constraint}`.")
        }
        SqlState::FOREIGN_KEY_VIOLATION => format!("It breaks the foreign key `{constraint}`."),
        SqlState::NOT_NULL_VIOLATION => {
            let name = error.column().or(error.datatype()).unwrap_or_default();
            format!("It has no value for `{name}`, which is NOT NULL.")
        }
        _ if !constraint.is_empty() => format!("It breaks the constraint `{constraint}`."),
        SqlState::CHECK_VIOLATION => "No partition of the table takes it.".into(),
        SqlState::WITH_CHECK_OPTION_VIOLATION => "The view's condition leaves it out.".into(),
        SqlState::RAISE_EXCEPTION => "A trigger refused it.".into(),
        SqlState::CHARACTER_NOT_IN_REPERTOIRE | SqlState::UNTRANSLATABLE_CHARACTER => {
            "It has a NUL character, or one that the database's encoding lacks.".into()
        }
        SqlState::STRING_DATA_RIGHT_TRUNCATION | SqlState::PROGRAM_LIMIT_EXCEEDED => {
            "A value is too long for its column or for an index.".into()
        }
        ref code => match column {
            Some(at) => format!("The value is not a valid {}.", shape.columns[at].sized_type),
            None => format!("The server refused it with SQLSTATE {}.", errors::sqlstate(code)),
        },
    };
    Refusal { row, column, reason }
}

/// The position of the parameter that couldn't be read. In every language, the last line of the
/// context names it as `$1` does the first.
fn parameter(error: &DbError) -> Option<usize> {
    let (_, rest) = error.where_()?.lines().last()?.split_once('$')?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok()?.checked_sub(1)
}
