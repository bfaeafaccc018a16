//! `+ - * / DIV %`. Overflow is an error, and so is division by zero unless the modes are lenient.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, AsArray},
    datatypes::{ArrowPrimitiveType, Decimal128Type, Float64Type, Int64Type},
};
use datafusion::{
    common::ScalarValue,
    logical_expr::{
        Expr,
        Operator::{self, Divide, IntegerDivide, Minus, Multiply, Plus},
        lit,
    },
};
use headrace_api::{
    Problem, Result,
    table::{
        Column,
        ColumnType::{self, BigInt, Double, Float, Int, TinyInt},
    },
};

use super::{
    Binder, Step, Traits, Typed,
    decimal::{Calculation, Digits, Shortcut},
    pairwise::{Fault, pairwise},
    recipe::Sign,
    rules::is_integer,
};
use crate::{convert, types::arrow_type};

impl Binder {
    pub fn arithmetic(&self, left: Typed, op: Operator, right: Typed) -> Result<Expr> {
        let _noted = self.note(Step::Arithmetic(Sign::of(op)), [&left, &right]);
        let narrow = self.narrow_result(&left, op, &right);
        let digits = Digits::of_operand(&left).zip(Digits::of_operand(&right));
        let is_small = |side: &Typed| side.kind.as_ref().is_some_and(|kind| kind.fits_in(&Int));
        let are_small = [&left, &right].into_iter().all(|side| {
            let constant = side.literal().and_then(whole_constant);
            is_small(side) || constant.is_some_and(|number| i32::try_from(number).is_ok())
        });
        let ((left, a), (right, b)) = (self.number(left)?, self.number(right)?);
        let are_whole = a == BigInt && b == BigInt;
        let (left, right) = (Typed::new(left, a), Typed::new(right, b));
        let value = match digits {
            _ if are_whole && op != Divide => {
                self.on_integers(op, [left.expr, right.expr], are_small)
            }
            Some((a, b)) if !are_whole => {
                let args =
                    [self.exactly(left, a.column_type())?, self.exactly(right, b.column_type())?];
                self.on_decimals(op, args, Calculation::new(a, op, b, self.modes))
            }
            _ => self.on_doubles(op, [self.cast(left, Double)?, self.cast(right, Double)?]),
        };
        Ok(match narrow {
            Some(kind) if value.kind.as_ref() != Some(&kind) => self.narrowed(value.expr, op, kind),
            _ => value.expr,
        })
    }

    /// `+x` or `-x`.
    pub fn signed(&self, op: Operator, value: Typed) -> Result<Expr> {
        let _noted = self.note(Step::Signed(Sign::of(op)), [&value]);
        let zero = Typed::new(lit(0_i8), TinyInt);
        match value.kind.clone() {
            // Its digits stay as they are, where a difference would gain one.
            Some(kind @ ColumnType::Decimal { .. }) if op == Minus => {
                let layout = arrow_type(&kind);
                Ok(self.sure_kernel("negative", vec![value.expr], kind, move |arrays| {
                    let values = arrays[0].as_primitive::<Decimal128Type>();
                    let negated = values.unary::<_, Decimal128Type>(i128::wrapping_neg);
                    Ok(Arc::new(negated.with_data_type(layout.clone())))
                }))
            }
            Some(ColumnType::Decimal { .. }) => Ok(value.expr),
            _ => self.arithmetic(zero, op, value),
        }
    }

    /// The result's type where it may be narrower than the one in which it is computed.
    fn narrow_result(&self, left: &Typed, op: Operator, right: &Typed) -> Option<ColumnType> {
        match op {
            IntegerDivide => return Some(BigInt),
            _ if op == Divide || !self.modes.odps2 => return None,
            _ => {}
        }
        let (a, b) = (left.kind.as_ref().or(right.kind.as_ref())?, right.kind.as_ref());
        match (a, b.unwrap_or(a)) {
            (a, b) if is_integer(a) && is_integer(b) => {
                Some(if a.fits_in(b) { b } else { a }.clone())
            }
            (Float, other) | (other, Float) if *other == Float || is_integer(other) => Some(Float),
            _ => None,
        }
    }

    fn narrowed(&self, value: Expr, op: Operator, kind: ColumnType) -> Expr {
        let (column, zone) = (Column::new("", kind.clone()), self.zone);
        self.kernel(format!("as<{kind}>"), vec![value], kind, move |arrays| {
            convert::cast(&arrays[0], &column, zone).map_err(|_| overflow(op, &column.column_type))
        })
    }

    /// `are_small` tells that both operands fit in 32 bits.
    fn on_integers(&self, op: Operator, args: [Expr; 2], are_small: bool) -> Typed {
        let is_sure = match op {
            Plus | Minus | Multiply => are_small,
            _ => args[1].as_literal().and_then(whole_constant).is_some_and(|divisor| divisor > 0),
        };
        let careful = move |a: i64, b: i64| match op {
            Plus => a.checked_add(b).ok_or(Fault::Overflow),
            Minus => a.checked_sub(b).ok_or(Fault::Overflow),
            Multiply => a.checked_mul(b).ok_or(Fault::Overflow),
            _ if b == 0 => Err(Fault::ByZero),
            IntegerDivide => a.checked_div(b).ok_or(Fault::Overflow),
            _ => Ok(a.wrapping_rem(b)),
        };
        let call = Operation { binder: *self, op, args, result: BigInt, is_sure };
        match op {
            Plus => call.bind::<Int64Type>(i64::overflowing_add, careful),
            Minus => call.bind::<Int64Type>(i64::overflowing_sub, careful),
            Multiply => call.bind::<Int64Type>(i64::overflowing_mul, careful),
            IntegerDivide => call.bind::<Int64Type>(|a, b| (a / b.max(1), b < 1), careful),
            _ => call.bind::<Int64Type>(|a, b| (a % b.max(1), b < 1), careful),
        }
    }

    fn on_doubles(&self, op: Operator, args: [Expr; 2]) -> Typed {
        let constant = |arg: &Expr| match arg.as_literal() {
            Some(&ScalarValue::Float64(Some(number))) => Some(number.abs()),
            _ => None,
        };
        let either = constant(&args[1]).or_else(|| constant(&args[0]));
        let is_sure = match op {
            // Anything less is lost in the rounding of the greatest DOUBLE.
            Plus | Minus => either.is_some_and(|size| size < 1e290),
            Multiply => either.is_some_and(|size| size <= 1.0),
            _ => constant(&args[1]).is_some_and(|size| size >= 1.0),
        };
        let may_be_infinite = self.modes.hive;
        let careful = move |a: f64, b: f64| {
            let result = match op {
                Plus => a + b,
                Minus => a - b,
                Multiply => a * b,
                _ if b == 0.0 => return Err(Fault::ByZero),
                Divide | IntegerDivide => a / b,
                _ => a % b,
            };
            match result {
                // The processor's own NaN has a sign, by which it would sort apart from others.
                _ if result.is_nan() => Ok(f64::NAN),
                _ if result.is_finite() || may_be_infinite => Ok(result),
                _ if a.is_finite() && b.is_finite() => Err(Fault::Overflow),
                _ => Ok(result),
            }
        };
        let checked = |result: f64| (result, !result.is_finite());
        let call = Operation { binder: *self, op, args, result: Double, is_sure };
        match op {
            Plus => call.bind::<Float64Type>(move |a, b| checked(a + b), careful),
            Minus => call.bind::<Float64Type>(move |a, b| checked(a - b), careful),
            Multiply => call.bind::<Float64Type>(move |a, b| checked(a * b), careful),
            Divide | IntegerDivide => call.bind::<Float64Type>(move |a, b| checked(a / b), careful),
            _ => call.bind::<Float64Type>(move |a, b| checked(a % b), careful),
        }
    }

    fn on_decimals(&self, op: Operator, args: [Expr; 2], calculation: Calculation) -> Typed {
        let cannot_be_zero = matches!(op, Plus | Minus | Multiply)
            || matches!(args[1].as_literal(), Some(ScalarValue::Decimal128(Some(1..), ..)));
        let (result, is_sure) =
            (calculation.result.column_type(), calculation.has_room() && cannot_be_zero);
        let call = Operation { binder: *self, op, args, result, is_sure };
        let careful = move |a, b| calculation.apply(a, b);
        let low = |value: i128| i128::from(value as i64);
        let are_wide = move |a: i128, b: i128| (low(a) != a) | (low(b) != b);
        match calculation.shortcut() {
            Shortcut::Aligned(bound) => {
                // A sum that wraps lands beyond 38 digits too.
                let checked = move |sum: i128| (sum, sum.unsigned_abs() >= bound);
                match op {
                    Plus => {
                        call.bind::<Decimal128Type>(move |a, b| checked(a.wrapping_add(b)), careful)
                    }
                    _ => {
                        call.bind::<Decimal128Type>(move |a, b| checked(a.wrapping_sub(b)), careful)
                    }
                }
            }
            Shortcut::Scaled(x, y) => call.bind::<Decimal128Type>(
                move |a, b| (low(a) * i128::from(x) + low(b) * i128::from(y), are_wide(a, b)),
                careful,
            ),
            Shortcut::Product => {
                call.bind::<Decimal128Type>(move |a, b| (low(a) * low(b), are_wide(a, b)), careful)
            }
            Shortcut::None => call.bind::<Decimal128Type>(|_, _| (0, true), careful),
        }
    }
}

fn whole_constant(value: &ScalarValue) -> Option<i64> {
    if let ScalarValue::Int64(number) = value { *number } else { None }
}

/// An operator whose operands have been given one kind of number.
struct Operation {
    binder: Binder,
    op: Operator,
    args: [Expr; 2],
    result: ColumnType,
    is_sure: bool,
}

impl Operation {
    /// See [`pairwise`] for the two functions.
    fn bind<T: ArrowPrimitiveType>(
        self,
        quick: impl Fn(T::Native, T::Native) -> (T::Native, bool) + Send + Sync + 'static,
        careful: impl Fn(T::Native, T::Native) -> Result<T::Native, Fault> + Send + Sync + 'static,
    ) -> Typed {
        let Self { binder, op, args, result, is_sure } = self;
        let is_lenient = binder.modes.lenient();
        let careful = move |a, b| match careful(a, b) {
            Err(Fault::ByZero) if is_lenient => Ok(None),
            outcome => outcome.map(Some),
        };
        let (kind, layout) = (result.clone(), arrow_type(&result));
        let body = move |arrays: &[ArrayRef]| {
            let (left, right) = (arrays[0].as_primitive::<T>(), arrays[1].as_primitive::<T>());
            match pairwise(left, right, &quick, &careful) {
                Ok(values) => Ok(Arc::new(values.with_data_type(layout.clone())) as ArrayRef),
                Err(Fault::ByZero) => Err(Problem::invalid("Division by zero.")
                    .fix("Write NULLIF(divisor, 0) to get NULL there.")),
                Err(Fault::Overflow) => Err(overflow(op, &kind)),
            }
        };
        let traits = Traits { is_sure, takes_constants: true, ..Traits::default() };
        Typed::new(binder.kernel_with(traits, words(op).0, args.into(), &result, body), result)
    }
}

/// What an operator does, and what comes of it.
fn words(op: Operator) -> (&'static str, &'static str) {
    match op {
        Plus => ("add", "sum"),
        Minus => ("subtract", "difference"),
        Multiply => ("multiply", "product"),
        Divide => ("divide", "quotient"),
        IntegerDivide => ("div", "quotient"),
        _ => ("modulo", "remainder"),
    }
}

fn overflow(op: Operator, kind: &ColumnType) -> Problem {
    let fix = match kind {
        Double => "Scale the operands down first.",
        Float => "CAST an operand to DOUBLE.",
        _ if kind.fits_in(&Int) => "CAST an operand to BIGINT.",
        _ => "CAST an operand to a wider DECIMAL, or to DOUBLE.",
    };
    Problem::invalid(format!("A {} is out of range for {kind}.", words(op).1)).fix(fix)
}
