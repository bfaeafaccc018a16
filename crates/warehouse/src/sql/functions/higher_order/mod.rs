//! Functions that take a lambda.

mod arrays;
mod maps;

use arrow::array::{ArrayRef, UInt32Array};
use datafusion::logical_expr::Expr;
use headrace_api::{Problem, Result, table::ColumnType};

use super::{Call, Function, function};
use crate::{
    nested::{self, Spans},
    sql::typing::{Binder, Body, Lambda, Step, Traits, Typed},
};

pub(super) const FUNCTIONS: &[Function] = &[
    function("transform", 2..=2, without_lambda),
    function("filter", 2..=2, without_lambda),
    function("any_match", 2..=2, without_lambda),
    function("all_match", 2..=2, without_lambda),
    function("array_reduce", 3..=4, without_lambda),
    function("array_sort", 2..=2, without_lambda),
    function("zip_with", 3..=3, without_lambda),
    function("map_filter", 2..=2, without_lambda),
    function("transform_keys", 2..=2, without_lambda),
    function("transform_values", 2..=2, without_lambda),
    function("map_zip_with", 3..=3, without_lambda),
];

pub(in crate::sql) fn takes_lambdas(name: &str) -> bool {
    FUNCTIONS.iter().any(|function| function.name == name)
}

pub(in crate::sql) fn bind(
    name: &'static str,
    binder: Binder,
    values: Vec<Typed>,
    lambdas: &[Lambda],
) -> Result<Expr> {
    let step = Step::WithLambdas { name: name.into(), lambdas: lambdas.len() };
    let _noted = binder.note(step, &values);
    let call = Higher { name, binder };
    match (name, values.as_slice(), lambdas) {
        ("transform", [array], [lambda]) => call.transform(array, lambda),
        ("filter", [array], [lambda]) => call.filter(array, lambda),
        ("any_match", [array], [lambda]) => call.matches(array, lambda, true),
        ("all_match", [array], [lambda]) => call.matches(array, lambda, false),
        ("array_reduce", [array, start], [step, finish @ ..]) => {
            call.reduce(array, start, step, finish.first())
        }
        ("array_sort", [array], [lambda]) => call.sort(array, lambda),
        ("zip_with", [left, right], [lambda]) => call.zip(left, right, lambda),
        ("map_filter", [map], [lambda]) => call.map_filter(map, lambda),
        ("transform_keys", [map], [lambda]) => call.transform_keys(map, lambda),
        ("transform_values", [map], [lambda]) => call.transform_values(map, lambda),
        ("map_zip_with", [left, right], [lambda]) => call.map_zip(left, right, lambda),
        _ => Err(misshapen(name)),
    }
}

fn without_lambda(call: Call) -> Result<Expr> {
    Err(misshapen(call.name))
}

fn misshapen(name: &str) -> Problem {
    let args = match name {
        "array_reduce" => "list, 0, (total, x) -> total + x, total -> total",
        "array_sort" => "list, (x, y) -> SIGN(x - y)",
        "zip_with" => "first, second, (x, y) -> x + y",
        "map_zip_with" => "first, second, (key, x, y) -> x + y",
        "map_filter" | "transform_keys" | "transform_values" => "map, (key, value) -> …",
        _ => "list, x -> …",
    };
    Problem::invalid(format!("`{name}` needs its values, and then a lambda."))
        .fix(format!("Write it like {}({args}).", name.to_uppercase()))
}

/// A call of one of these functions.
struct Higher {
    name: &'static str,
    binder: Binder,
}

/// A lambda's body with the columns that it reads in one batch.
struct Applied<'a> {
    body: &'a Body,
    captured: &'a [ArrayRef],
}

impl Applied<'_> {
    /// Runs for each element of `spans`.
    fn each(&self, spans: &Spans, parameters: &[&ArrayRef]) -> Result<ArrayRef> {
        let rows =
            spans.iter().zip(0..).flat_map(|(span, row)| span.unwrap_or(0..0).map(move |_| row));
        self.at(&UInt32Array::from_iter_values(rows), parameters)
    }

    /// Runs for each of `rows`.
    fn at(&self, rows: &UInt32Array, parameters: &[&ArrayRef]) -> Result<ArrayRef> {
        self.body.run(parameters, self.captured, rows)
    }
}

impl Higher {
    /// A call of `apply`, which gets the arrays of `values`, and `bodies` ready to run.
    fn kernel(
        &self,
        values: Vec<Expr>,
        bodies: Vec<Body>,
        result: &ColumnType,
        apply: impl Fn(&[ArrayRef], &[Applied]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Expr {
        let prints: Vec<_> = bodies.iter().map(|body| format!("{:x}", body.fingerprint)).collect();
        let name = format!("{}<{}>", self.name, prints.join(","));
        let traits =
            Traits { is_random: bodies.iter().any(|it| it.is_random), ..Traits::default() };
        let (count, mut args) = (values.len(), values);
        args.extend(bodies.iter().flat_map(|body| body.captures.clone()));
        self.binder.kernel_with(traits, name, args, result, move |arrays| {
            let (values, mut rest) = arrays.split_at(count);
            let applied = bodies.iter().map(|body| {
                let captured = rest.split_off(..body.captures.len()).unwrap_or_default();
                Applied { body, captured }
            });
            let result = apply(values, &applied.collect::<Vec<_>>())?;
            nested::check_size(&result)?;
            Ok(result)
        })
    }

    fn predicate(&self, lambda: &Lambda, kinds: &[&ColumnType]) -> Result<Body> {
        lambda.body(kinds, |value| self.binder.condition(value))
    }

    /// The argument as `like`, if it is a bare NULL, and otherwise as it is.
    fn or_typed_null(&self, value: &Typed, like: ColumnType) -> Result<(Expr, ColumnType)> {
        let kind = value.kind.clone().unwrap_or(like);
        Ok((self.binder.cast(value.clone(), kind.clone())?, kind))
    }

    fn wrong_type(&self, wanted: &str, given: &ColumnType) -> Problem {
        Problem::invalid(format!("`{}` takes {wanted}, not {given}.", self.name))
    }
}

fn as_given(value: Typed) -> Result<Expr> {
    Ok(value.expr)
}
