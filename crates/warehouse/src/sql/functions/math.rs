//! Functions on numbers.

use datafusion::{
    functions::math,
    logical_expr::{Expr, Operator, lit},
};
use headrace_api::{
    Problem, Result,
    table::ColumnType::{BigInt, Boolean, Decimal, Double},
};

use super::{Call, Function, function};
use crate::sql::typing::{Row, Typed};

pub(super) const FUNCTIONS: &[Function] = &[
    function("abs", 1..=1, abs),
    function("ceil", 1..=1, |call| to_whole(call, Operator::Gt, Operator::Plus)),
    function("floor", 1..=1, |call| to_whole(call, Operator::Lt, Operator::Minus)),
    function("round", 1..=2, round),
    function("pow", 2..=2, |call| real(call, |row| row.double(0).powf(row.double(1)))),
    function("sqrt", 1..=1, |call| real(call, |row| row.double(0).sqrt())),
    function("exp", 1..=1, |call| real(call, |row| row.double(0).exp())),
    function("ln", 1..=1, |call| real(call, |row| row.double(0).ln())),
    function("log", 2..=2, |call| real(call, |row| row.double(1).log(row.double(0)))),
    function("rand", 0..=0, |_| Ok(math::random().call(Vec::new()))),
];

fn real(mut call: Call, apply: fn(&Row) -> f64) -> Result<Expr> {
    let (name, args) = (call.name, call.rest_as(&[Double])?);
    Ok(call.binder.per_row(name, args, move |row| match apply(row) {
        value if value.is_finite() => Ok(Some(value)),
        _ => Err(Problem::invalid(format!("`{name}` has no finite result for a value."))
            .fix("Guard the call with IF.")
            .row_data(format!("{:?}", row.double(0)))),
    }))
}

fn abs(mut call: Call) -> Result<Expr> {
    match call.next_number()? {
        (value, BigInt) => Ok(call.binder.per_row("abs", vec![value], |row| {
            let overflow = || Problem::invalid("An absolute value is out of range for BIGINT.");
            row.integer(0).checked_abs().map(Some).ok_or_else(overflow)
        })),
        (value, _) => Ok(math::abs().call(vec![value])),
    }
}

/// Drops the decimals, then takes one `step` if the value lies `beyond` what is left.
fn to_whole(mut call: Call, beyond: Operator, step: Operator) -> Result<Expr> {
    let (value, kind) = call.next_number()?;
    let (binder, value) = (call.binder, Typed::new(value, kind));
    let whole = Typed::new(binder.cast(value.clone(), BigInt)?, BigInt);
    let has_rest = binder.binary(value, beyond, whole.clone())?;
    let steps = binder.cast(Typed::new(has_rest, Boolean), BigInt)?;
    binder.arithmetic(whole, step, Typed::new(steps, BigInt))
}

/// Rounds half away from zero, going by the decimal digits that a DOUBLE is written with.
fn round(mut call: Call) -> Result<Expr> {
    let (value, kind) = call.next_number()?;
    let (binder, value) = (call.binder, Typed::new(value, kind));
    let decimals = call.constant_integer_or("the number of decimals", 0)?;
    let decimals =
        u8::try_from(decimals).ok().filter(|decimals| *decimals <= 18).ok_or_else(|| {
            Problem::invalid("`round` takes 0 to 18 decimals.")
                .fix("To round to hundreds, write ROUND(x / 100) * 100.")
        })?;
    match kind {
        Decimal { precision, scale } if decimals < scale => binder
            .cast(value, Decimal { precision: precision - scale + 1 + decimals, scale: decimals }),
        Double => {
            // From here on a DOUBLE has no decimals, and NaN and Infinity are here too.
            let is_large = math::abs().call(vec![value.expr.clone()]).gt_eq(lit(1e16));
            let rounded = Decimal { precision: 17 + decimals, scale: decimals };
            let rounded = Typed::new(binder.cast(value.clone(), rounded)?, rounded);
            binder.case(vec![(is_large, value)], Some(rounded))
        }
        _ => Ok(value.expr),
    }
}
