//! Functions on text. Positions count characters, from 1.

use datafusion::{
    functions::{crypto, string, unicode},
    logical_expr::{Expr, ScalarUDF},
};
use headrace_api::{
    Problem, Result,
    table::ColumnType::{self, BigInt},
};

use super::{Call, Function, MANY, function};
use crate::sql::typing::{Output, Row};

const TEXT: ColumnType = ColumnType::String;

pub(super) const FUNCTIONS: &[Function] = &[
    function("concat", 1..=MANY, |call| {
        each(call, &[TEXT], |row| Ok(row.texts().collect::<String>()))
    }),
    function("concat_ws", 2..=MANY, |call| each(call, &[TEXT], concat_ws)),
    function("length", 1..=1, |call| {
        each(call, &[TEXT], |row| Ok(row.text(0).chars().count() as i64))
    }),
    function("lengthb", 1..=1, |call| each(call, &[TEXT], |row| Ok(row.text(0).len() as i64))),
    function("substr", 2..=3, |call| each(call, &[TEXT, BigInt], substr)),
    function("substring", 2..=3, |call| each(call, &[TEXT, BigInt], substr)),
    function("instr", 2..=4, |call| each(call, &[TEXT, TEXT, BigInt], instr)),
    function("split_part", 3..=4, |call| each(call, &[TEXT, TEXT, BigInt], split_part)),
    function("lower", 1..=1, |call| stock(call, &string::lower())),
    function("tolower", 1..=1, |call| stock(call, &string::lower())),
    function("upper", 1..=1, |call| stock(call, &string::upper())),
    function("toupper", 1..=1, |call| stock(call, &string::upper())),
    function("trim", 1..=2, |call| stock(call, &string::btrim())),
    function("ltrim", 1..=2, |call| stock(call, &string::ltrim())),
    function("rtrim", 1..=2, |call| stock(call, &string::rtrim())),
    function("replace", 3..=3, |call| stock(call, &string::replace())),
    function("reverse", 1..=1, |call| stock(call, &unicode::reverse())),
    function("md5", 1..=1, |call| stock(call, &crypto::md5())),
];

/// One of the engine's own functions, which gives the same answers.
fn stock(mut call: Call, function: &ScalarUDF) -> Result<Expr> {
    Ok(function.call(call.rest_as(&[TEXT])?))
}

fn each<T: Output + 'static>(
    mut call: Call,
    kinds: &[ColumnType],
    apply: fn(&Row) -> Result<T>,
) -> Result<Expr> {
    let args = call.rest_as(kinds)?;
    Ok(call.binder.per_row(call.name, args, move |row| apply(row).map(Some)))
}

fn concat_ws(row: &Row) -> Result<String> {
    Ok(row.texts().skip(1).collect::<Vec<_>>().join(row.text(0)))
}

fn substr(row: &Row) -> Result<String> {
    let (text, length) = (row.text(0), row.integer_or(2, i64::MAX).max(0));
    let skipped = match row.integer(1) {
        start @ 0.. => Some((start - 1).max(0) as usize),
        start => text.chars().count().checked_sub(start.unsigned_abs() as usize),
    };
    Ok(text.chars().skip(skipped.unwrap_or(usize::MAX)).take(length as usize).collect())
}

fn instr(row: &Row) -> Result<i64> {
    let (text, wanted) = (row.text(0), row.text(1));
    let (start, nth) =
        (positive(row.integer_or(2, 1), "instr")?, positive(row.integer_or(3, 1), "instr")?);
    let places = text.char_indices().zip(1..).skip(start - 1);
    let found = places.filter(|((offset, _), _)| text[*offset..].starts_with(wanted)).nth(nth - 1);
    Ok(found.map_or(0, |(_, position)| position))
}

fn split_part(row: &Row) -> Result<String> {
    let (text, separator) = (row.text(0), row.text(1));
    let from = positive(row.integer(2), "split_part")?;
    let to = positive(row.integer_or(3, from as i64), "split_part")?;
    if separator.is_empty() {
        return Ok(text.into());
    }
    Ok(text.split(separator).take(to).skip(from - 1).collect::<Vec<_>>().join(separator))
}

fn positive(number: i64, function: &str) -> Result<usize> {
    usize::try_from(number).ok().filter(|number| *number > 0).ok_or_else(|| {
        Problem::invalid(format!("`{function}` counts from 1, and was given less."))
            .row_data(number.to_string())
    })
}
