//! Functions of many rows: aggregates, which also work over a window, and those that need one.

mod adapted;
mod collect;
mod gather;
mod over;
mod own;
mod percentile;
mod pile;
mod sketch;
mod total;
mod window;

use std::sync::Arc;

pub(in crate::sql) use adapted::Adapted;
use arrow::{
    array::{Array, ArrayRef, AsArray, BinaryArray},
    buffer::NullBuffer,
    datatypes::DataType,
};
use datafusion::{
    common::utils::normalize_float_zero,
    functions_aggregate::{
        approx_distinct::approx_distinct_udaf,
        average::avg_udaf,
        bit_and_or_xor::{bit_and_udaf, bit_or_udaf, bit_xor_udaf},
        bool_and_or::{bool_and_udaf, bool_or_udaf},
        correlation::corr_udaf,
        count::count_udaf,
        covariance::{covar_pop_udaf, covar_samp_udaf},
        min_max::{max_udaf, min_udaf},
        stddev::{stddev_pop_udaf, stddev_udaf},
        sum::sum_udaf,
        variance::{var_pop_udaf, var_samp_udaf},
    },
    logical_expr::{AggregateUDF, Expr, Operator, cast, lit},
};
use headrace_api::{
    Problem, Result,
    problem::OrInternal,
    table::ColumnType::{self, BigInt, Binary, Decimal, Double},
};
pub(in crate::sql) use over::{Over, Rows};
pub(in crate::sql) use own::aggregate_origin;
pub(super) use window::WINDOWS;

use self::{
    own::{Method, own},
    percentile::Rule,
    total::Total,
};
use super::{Call, Function, MANY, function};
use crate::{
    nested::{self, Packing},
    sql::typing::Typed,
    types::arrow_type,
};

pub(super) const AGGREGATES: &[Function] = &[
    function("count", 1..=MANY, count),
    function("count_if", 1..=1, count_if),
    function("approx_distinct", 1..=1, approx_distinct),
    function("sum", 1..=1, sum),
    function("avg", 1..=1, avg),
    function("min", 1..=1, |call| extreme(call, min_udaf())),
    function("max", 1..=1, |call| extreme(call, max_udaf())),
    function("any_value", 1..=1, |call| extreme(call, min_udaf())),
    function("min_by", 2..=2, |call| by_key(call, min_udaf(), 1)),
    function("max_by", 2..=2, |call| by_key(call, max_udaf(), 1)),
    function("arg_min", 2..=2, |call| by_key(call, min_udaf(), 0)),
    function("arg_max", 2..=2, |call| by_key(call, max_udaf(), 0)),
    function("stddev", 1..=1, |call| on_doubles(call, stddev_pop_udaf())),
    function("stddev_pop", 1..=1, |call| on_doubles(call, stddev_pop_udaf())),
    function("stddev_samp", 1..=1, |call| on_doubles(call, stddev_udaf())),
    function("variance", 1..=1, |call| on_doubles(call, var_pop_udaf())),
    function("var_pop", 1..=1, |call| on_doubles(call, var_pop_udaf())),
    function("var_samp", 1..=1, |call| on_doubles(call, var_samp_udaf())),
    function("corr", 2..=2, |call| on_doubles(call, corr_udaf())),
    function("covar_pop", 2..=2, |call| on_doubles(call, covar_pop_udaf())),
    function("covar_samp", 2..=2, |call| on_doubles(call, covar_samp_udaf())),
    function("any", 1..=1, |call| on_conditions(call, bool_or_udaf())),
    function("bool_or", 1..=1, |call| on_conditions(call, bool_or_udaf())),
    function("bool_and", 1..=1, |call| on_conditions(call, bool_and_udaf())),
    function("bitwise_and_agg", 1..=1, |call| on_bits(call, bit_and_udaf())),
    function("bitwise_or_agg", 1..=1, |call| on_bits(call, bit_or_udaf())),
    function("bitwise_xor_agg", 1..=1, |call| on_bits(call, bit_xor_udaf())),
    function("median", 1..=1, percentile::median),
    function("percentile", 2..=2, |call| percentile::bind(call, Rule::Continuous)),
    function("percentile_cont", 1..=3, |call| percentile::bind(call, Rule::Continuous)),
    function("percentile_disc", 1..=3, |call| percentile::bind(call, Rule::Discrete)),
    function("percentile_approx", 2..=4, sketch::percentile),
    function("wm_concat", 2..=2, collect::wm_concat),
    function("collect_list", 1..=1, collect::list),
    function("collect_set", 1..=1, collect::set),
    function("map_agg", 2..=2, collect::map),
    function("multimap_agg", 2..=2, collect::multimap),
    function("map_union", 1..=1, collect::map_union),
    function("histogram", 1..=1, collect::histogram),
];

/// A value with a type, which for a bare NULL is STRING.
fn settled(call: &Call, value: Typed) -> Result<(Expr, ColumnType)> {
    let kind = value.kind.clone().unwrap_or_default();
    Ok((call.binder.cast(value, kind.clone())?, kind))
}

fn next_double(call: &mut Call) -> Result<Expr> {
    let (value, kind) = call.next_number()?;
    call.binder.cast(Typed::new(value, kind), Double)
}

fn count(mut call: Call) -> Result<Expr> {
    let values: Vec<_> = call.args.by_ref().collect();
    let counted = match <[Typed; 1]>::try_from(values) {
        // This is the form that the engine answers from a table's number of rows.
        Ok([value]) if value.literal().is_some_and(|it| !it.is_null()) => lit(1_i64),
        Ok([value]) if !call.is_distinct() => value.expr,
        Ok([value]) => countable(&call, value)?,
        Err(values) => packed(&call, values, MANY)?,
    };
    call.over_rows(count_udaf(), vec![counted])
}

/// The value in a form whose distinct values the engine counts well.
fn countable(call: &Call, value: Typed) -> Result<Expr> {
    match &value.kind {
        Some(kind) if !kind.is_nested() && !matches!(kind, ColumnType::Float | Double) => {
            Ok(value.expr)
        }
        _ => packed(call, vec![value], MANY),
    }
}

fn count_if(mut call: Call) -> Result<Expr> {
    let condition = call.next()?;
    let branch = (call.binder.condition(condition)?, Typed::new(lit(1_i64), BigInt));
    call.over_rows(count_udaf(), vec![call.binder.case(vec![branch], None)?])
}

fn approx_distinct(mut call: Call) -> Result<Expr> {
    if call.is_window() {
        call.set_distinct(true);
        return count(call);
    }
    let value = call.next()?;
    let value = countable(&call, value)?;
    call.set_distinct(false);
    Ok(cast(call.over_rows(approx_distinct_udaf(), vec![value])?, DataType::Int64))
}

fn sum(mut call: Call) -> Result<Expr> {
    let (value, kind) = call.next_number()?;
    Ok(total(&call, value, kind)?.expr)
}

fn total(call: &Call, value: Expr, kind: ColumnType) -> Result<Typed> {
    let (function, value, result) = match kind {
        Decimal { precision, scale } => {
            let result = Decimal { precision: (precision + 10).min(38), scale };
            // The engine's sum wraps around, which takes over 10^20 values as narrow as these.
            let is_narrow = precision <= 18;
            (if is_narrow { sum_udaf() } else { exact_sum(call, &result) }, value, result)
        }
        _ if kind.integer_range().is_some() => {
            (exact_sum(call, &BigInt), call.binder.cast(Typed::new(value, kind), BigInt)?, BigInt)
        }
        _ => (sum_udaf(), call.binder.cast(Typed::new(value, kind), Double)?, Double),
    };
    Ok(Typed::new(call.over_any_rows(function, vec![value])?, result))
}

fn exact_sum(call: &Call, result: &ColumnType) -> Arc<AggregateUDF> {
    let total = Total { result: result.clone(), at: call.binder.at };
    own("sum".into(), result, Method::Total(total))
}

fn avg(mut call: Call) -> Result<Expr> {
    let (value, kind) = call.next_number()?;
    if let Decimal { .. } = kind {
        let count = Typed::new(call.over_rows(count_udaf(), vec![value.clone()])?, BigInt);
        return call.binder.arithmetic(total(&call, value, kind)?, Operator::Divide, count);
    }
    let (function, taken) = match kind.integer_range() {
        Some(_) => {
            let mean = Total { result: Double, at: call.binder.at };
            (own("avg".into(), &Double, Method::Total(mean)), BigInt)
        }
        None => (avg_udaf(), Double),
    };
    call.over_any_rows(function, vec![call.binder.cast(Typed::new(value, kind), taken)?])
}

fn extreme(mut call: Call, function: Arc<AggregateUDF>) -> Result<Expr> {
    call.set_distinct(false);
    let value = call.next()?;
    if value.kind.as_ref().is_some_and(ColumnType::is_nested) {
        return last_of_extreme(&call, function, vec![value]);
    }
    call.over_rows(function, vec![settled(&call, value)?.0])
}

/// The other argument's value in the row whose argument at `key` is least or greatest.
fn by_key(mut call: Call, function: Arc<AggregateUDF>, key: usize) -> Result<Expr> {
    call.set_distinct(false);
    let mut values: Vec<_> = call.args.by_ref().collect();
    values.swap(0, key);
    last_of_extreme(&call, function, values)
}

/// Compares rows of values as bytes, for which the engine has fast accumulators that spill.
fn last_of_extreme(call: &Call, function: Arc<AggregateUDF>, values: Vec<Typed>) -> Result<Expr> {
    let kinds: Vec<_> = values.iter().map(|value| value.kind.clone().unwrap_or_default()).collect();
    let packing = Packing::ascending(kinds.iter().map(arrow_type));
    let extreme = call.over_rows(function, vec![packed(call, values, 1)?])?;
    let last = kinds.len() - 1;
    Ok(call.binder.sure_kernel("unpack", vec![extreme], kinds[last].clone(), move |arrays| {
        let rows = arrays[0].as_binary::<i32>();
        let (values, mut places) = (packing.unpack(rows.iter().flatten())?, 0..);
        Ok(nested::pick(&values[last], rows.iter().map(|row| row.and_then(|_| places.next()))))
    }))
}

/// Each row's values as one BINARY, which is NULL if any of the first `needed` is.
fn packed(call: &Call, values: Vec<Typed>, needed: usize) -> Result<Expr> {
    let settled = values.into_iter().map(|value| settled(call, value));
    let (args, kinds): (Vec<_>, Vec<_>) = settled.collect::<Result<_>>()?;
    let packing = Packing::ascending(kinds.iter().map(arrow_type));
    let needed = needed.min(args.len());
    Ok(call.binder.sure_kernel(format!("pack<{needed}>"), args, Binary, move |arrays| {
        let (keys, others) = arrays.split_at(needed);
        let nulls = keys.iter().fold(None, |all, it| NullBuffer::union(all.as_ref(), it.nulls()));
        let columns: Vec<_> =
            keys.iter().map(normalize_float_zero).chain(others.to_vec()).collect();
        let (offsets, bytes, _) =
            packing.pack(&columns)?.try_into_binary().or_internal()?.into_parts();
        Ok(Arc::new(BinaryArray::new(offsets, bytes, nulls)) as ArrayRef)
    }))
}

fn on_doubles(mut call: Call, function: Arc<AggregateUDF>) -> Result<Expr> {
    let args: Vec<_> =
        (0..call.args.len()).map(|_| next_double(&mut call)).collect::<Result<_>>()?;
    if args.len() > 1 && call.is_distinct() {
        return Err(Problem::invalid(format!("`{}` takes no DISTINCT.", call.name)));
    }
    call.over_any_rows(function, args)
}

fn on_conditions(mut call: Call, function: Arc<AggregateUDF>) -> Result<Expr> {
    call.set_distinct(false);
    let value = call.next()?;
    call.over_any_rows(function, vec![call.binder.condition(value)?])
}

fn on_bits(mut call: Call, function: Arc<AggregateUDF>) -> Result<Expr> {
    let value = call.next()?;
    call.over_any_rows(function, vec![call.binder.exactly(value, BigInt)?])
}
