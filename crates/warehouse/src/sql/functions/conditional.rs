//! Functions that choose among their arguments.

use datafusion::{
    common::ScalarValue,
    functions::core,
    logical_expr::{BinaryExpr, Case, Expr, Operator, lit},
};
use headrace_api::Result;

use super::{Call, Function, MANY, function};
use crate::sql::typing::Typed;

pub(super) const FUNCTIONS: &[Function] = &[
    function("if", 3..=3, if_else),
    function("nvl", 2..=2, coalesce),
    function("coalesce", 1..=MANY, coalesce),
    function("nullif", 2..=2, nullif),
    function("decode", 3..=MANY, decode),
    function("greatest", 1..=MANY, |call| {
        Ok(core::greatest().call(call.binder.comparable(call.args.collect())?))
    }),
    function("least", 1..=MANY, least),
];

fn if_else(mut call: Call) -> Result<Expr> {
    let (condition, then, otherwise) = (call.next()?, call.next()?, call.next()?);
    call.binder.case(vec![(call.binder.condition(condition)?, then)], Some(otherwise))
}

fn coalesce(call: Call) -> Result<Expr> {
    Ok(core::coalesce().call(call.binder.merge(call.args.collect())?))
}

fn nullif(mut call: Call) -> Result<Expr> {
    let (value, other) = (call.next()?, call.next()?);
    let same = call.binder.binary(value.clone(), Operator::Eq, other)?;
    match same {
        // The CASE below repeats the value, which in nested calls would double the plan each time.
        Expr::BinaryExpr(BinaryExpr { left, right, .. }) if *left == value.expr => {
            Ok(core::nullif().call(vec![*left, *right]))
        }
        _ => call.binder.case(vec![(same, null())], Some(value)),
    }
}

fn decode(mut call: Call) -> Result<Expr> {
    let subject = call.next()?;
    let mut branches = Vec::new();
    while call.args.len() >= 2 {
        let (key, value) = (call.next()?, call.next()?);
        branches
            .push((call.binder.binary(subject.clone(), Operator::IsNotDistinctFrom, key)?, value));
    }
    call.binder.case(branches, call.args.next())
}

/// NULL is the least of all values, where the engine would pass over it.
fn least(call: Call) -> Result<Expr> {
    let values = call.binder.comparable(call.args.collect())?;
    let known =
        values.iter().fold(lit(true), |known, value| known.and(value.clone().is_not_null()));
    let branch = (Box::new(known), Box::new(core::least().call(values)));
    Ok(Expr::Case(Case::new(None, vec![branch], None)))
}

fn null() -> Typed {
    Typed { expr: lit(ScalarValue::Null), kind: None }
}
