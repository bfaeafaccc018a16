//! Which type two values meet in.

use std::{mem::discriminant, sync::Arc};

use arrow::array::{Array as _, AsArray, StringArray};
use datafusion::{
    common::ScalarValue,
    logical_expr::{Expr, lit},
};
use headrace_api::{
    Problem, Result,
    table::{
        Column,
        ColumnType::{self, *},
        StructField,
    },
};

use super::{Binder, Step, Typed, casts::Detail, decimal::Digits};

type Rule = fn(&ColumnType, &ColumnType) -> Option<ColumnType>;

pub(super) fn is_integer(kind: &ColumnType) -> bool {
    kind.integer_range().is_some()
}

pub(super) fn is_number(kind: &ColumnType) -> bool {
    is_integer(kind) || matches!(kind, Float | Double | Decimal { .. })
}

pub(super) fn is_time(kind: &ColumnType) -> bool {
    matches!(kind, Date | DateTime | Timestamp)
}

pub(super) fn can_convert(from: &ColumnType, to: &ColumnType) -> bool {
    let is_quantity = |kind| is_number(kind) || *kind == Boolean;
    match (from, to) {
        (_, Json) => true,
        _ if from.is_nested() || to.is_nested() => {
            // A part that is always NULL has the type STRING, whatever it stands for.
            let part: Rule =
                |from, to| (from.is_text() || can_convert(from, to)).then(|| to.clone());
            part_by_part(from, to, part).is_some()
        }
        _ => {
            from == to
                || (from.is_text() || to.is_text())
                || (is_quantity(from) && is_quantity(to))
                || (is_time(from) && is_time(to))
        }
    }
}

/// Whether the engine's own cast does the conversion, with the same result and no way to fail.
pub(super) fn widens(from: &ColumnType, to: &ColumnType) -> bool {
    is_number(from) && is_number(to) && from.fits_in(to)
}

/// Whether it is a constant such as `ARRAY()`, which holds nothing that would tell its type.
fn is_blank(value: &Typed) -> bool {
    match value.literal() {
        Some(ScalarValue::List(list)) => {
            list.value(0).logical_null_count() == list.value_length(0) as usize
        }
        Some(ScalarValue::Map(map)) => map.value_length(0) == 0,
        _ => false,
    }
}

pub(super) fn is_blank_for(value: &Typed, kind: &ColumnType) -> bool {
    is_blank(value)
        && value.kind.as_ref().is_some_and(|own| discriminant(own) == discriminant(kind))
}

/// Applies a rule inside two nested types of one shape. Fields go by position, and keep `a`'s names.
fn part_by_part(a: &ColumnType, b: &ColumnType, rule: Rule) -> Option<ColumnType> {
    Some(match (a, b) {
        (Array(a), Array(b)) => ColumnType::array(rule(a, b)?),
        (Map(a_key, a), Map(b_key, b)) => ColumnType::map(rule(a_key, b_key)?, rule(a, b)?),
        (Struct(a), Struct(b)) if a.len() == b.len() => {
            let field = |(a, b): (&StructField, &StructField)| {
                Some(StructField { name: a.name.clone(), kind: rule(&a.kind, &b.kind)? })
            };
            Struct(a.iter().zip(b.iter()).map(field).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

/// The type that holds both, where they are both numbers or both times.
fn wider(a: &ColumnType, b: &ColumnType) -> Option<ColumnType> {
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Timestamp, other) | (other, Timestamp) if is_time(other) => Timestamp,
        _ if is_time(a) && is_time(b) => DateTime,
        _ if !is_number(a) || !is_number(b) => return None,
        _ if is_integer(a) && is_integer(b) => if a.fits_in(b) { b } else { a }.clone(),
        _ => Digits::of(a).zip(Digits::of(b)).map_or(Double, |(a, b)| a.max(b).column_type()),
    })
}

/// The type in which to compare. Text is read as the other side's kind of value, and with whole
/// numbers as a DECIMAL, where MaxCompute's DOUBLE would confuse long ids.
fn compared(a: &ColumnType, b: &ColumnType) -> Option<ColumnType> {
    let with_text = |other: &ColumnType| match other {
        Float => Double,
        Date => DateTime,
        _ => Digits::of(other).map_or(other.clone(), |digits| digits.with_room().column_type()),
    };
    match (a, b) {
        // The order of its entries means nothing.
        (Map(..), _) | (_, Map(..)) => None,
        _ if a.is_nested() || b.is_nested() => part_by_part(a, b, compared),
        (text, other) | (other, text) if text.is_text() => Some(with_text(other)),
        _ => wider(a, b),
    }
}

/// The type in which to compare values of which one is to be the result.
fn ranked(a: &ColumnType, b: &ColumnType) -> Option<ColumnType> {
    match (a, b) {
        (text, other) | (other, text) if text.is_text() && is_integer(other) => Some(Double),
        _ => compared(a, b),
    }
}

/// The type of a column or a CASE that takes values of both.
fn merged(a: &ColumnType, b: &ColumnType) -> Option<ColumnType> {
    match (a, b) {
        _ if a.is_nested() || b.is_nested() => part_by_part(a, b, merged),
        _ if a.is_text() || b.is_text() => Some(String),
        _ => wider(a, b),
    }
}

fn common(
    kinds: impl IntoIterator<Item = Option<ColumnType>>,
    rule: Rule,
    verb: &str,
) -> Result<Option<ColumnType>> {
    kinds.into_iter().flatten().try_fold(None, |so_far: Option<ColumnType>, next| {
        let so_far = so_far.as_ref().unwrap_or(&next);
        rule(so_far, &next).map(Some).ok_or_else(|| {
            let fix = match so_far {
                Map(..) => "Compare the values of single keys.",
                _ => "CAST one to the other's type.",
            };
            Problem::invalid(format!("{so_far} and {next} can't be {verb}.")).fix(fix)
        })
    })
}

/// The common type of values, in which a blank constant has a say only if no other value does.
fn common_to(values: &[Typed], rule: Rule, verb: &str) -> Result<Option<ColumnType>> {
    let kinds =
        |blank| values.iter().filter(move |it| is_blank(it) == blank).map(|it| it.kind.clone());
    match common(kinds(false), rule, verb)? {
        None => common(kinds(true), rule, verb),
        kind => Ok(kind),
    }
}

impl Binder {
    /// The one type for alternatives, such as the branches of a CASE or the sides of a UNION.
    pub fn merged_kind(
        kinds: impl IntoIterator<Item = Option<ColumnType>>,
    ) -> Result<Option<ColumnType>> {
        common(kinds, merged, "mixed")
    }

    /// Like [`Self::merged_kind`], but a constant such as `ARRAY()` takes the others' type.
    pub fn merged_kind_of(values: &[Typed]) -> Result<Option<ColumnType>> {
        common_to(values, merged, "mixed")
    }

    /// Converts alternatives to their one type.
    pub fn merge(&self, values: Vec<Typed>) -> Result<Vec<Expr>> {
        let kind = Self::merged_kind_of(&values)?;
        values.into_iter().map(|value| self.meet(value, kind.clone())).collect()
    }

    /// Converts values so that they can be compared with one another.
    pub fn comparable(&self, values: Vec<Typed>) -> Result<Vec<Expr>> {
        let kind = common_to(&values, compared, "compared")?;
        if let Some(exprs) = self.in_the_columns_type(&values) {
            return Ok(exprs);
        }
        let has = |test: fn(&ColumnType) -> bool| {
            values.iter().filter(|value| value.kind.as_ref().is_some_and(test)).count()
        };
        let is_text_among_integers = has(ColumnType::is_text) == 1
            && has(is_integer) > 0
            && has(is_integer) == has(is_number);
        let convert = |value: Typed| match &value.kind {
            Some(own) if own.is_text() && is_text_among_integers => {
                self.meet(self.within_reach(value), kind.clone())
            }
            _ => self.meet(value, kind.clone()),
        };
        values.into_iter().map(convert).collect()
    }

    /// Converts values of which the greatest or the least is to be picked, and tells their type.
    pub fn rankable(&self, values: Vec<Typed>) -> Result<(Vec<Expr>, Option<ColumnType>)> {
        let kind = common_to(&values, ranked, "compared")?;
        let exprs = values.into_iter().map(|value| self.meet(value, kind.clone()));
        Ok((exprs.collect::<Result<_>>()?, kind))
    }

    /// Converts to a type that [`Self::merge`] or [`Self::comparable`] chose.
    pub fn meet(&self, value: Typed, kind: Option<ColumnType>) -> Result<Expr> {
        match kind {
            None => Ok(value.expr),
            Some(kind) if kind == Double || kind.is_nested() => self.cast(value, kind),
            Some(kind) if value.kind.as_ref().is_some_and(ColumnType::is_text) => {
                self.convert(value, Column::new("", kind), Detail::Keep, self.on_bad_value())
            }
            Some(kind) => self.exactly(value, kind),
        }
    }

    /// Brings text for a number beyond every BIGINT down to one that a DECIMAL holds, and that
    /// compares with them all in the same way.
    pub(super) fn within_reach(&self, text: Typed) -> Typed {
        let _noted = self.note(Step::WithinReach, [&text]);
        let near = self.sure_kernel("within_reach", vec![text.expr], String, |arrays| {
            let texts = arrays[0].as_string::<i32>();
            let stand_in = |text: &str| {
                let may_be_huge = text.len() > 19 || text.bytes().any(|it| it | 0x20 == b'e');
                match may_be_huge.then(|| text.trim_ascii().parse::<f64>().ok())?? {
                    1e19.. => Some("1e19"),
                    ..=-1e19 => Some("-1e19"),
                    _ => None,
                }
            };
            if texts.iter().flatten().all(|text| stand_in(text).is_none()) {
                return Ok(arrays[0].clone());
            }
            let near = texts.iter().map(|text| text.map(|text| stand_in(text).unwrap_or(text)));
            Ok(Arc::new(near.collect::<StringArray>()))
        });
        Typed::new(near, String)
    }

    /// Gives literals the type of what they are compared with, if that changes none of them. The
    /// column then stays bare, and the scan can skip data by it.
    fn in_the_columns_type(&self, values: &[Typed]) -> Option<Vec<Expr>> {
        let kind = values.iter().find(|value| value.literal().is_none())?.kind.as_ref()?;
        let fitted = |value: &Typed| {
            if value.kind.as_ref() == Some(kind) {
                return Some(value.expr.clone());
            }
            let constant = match value.literal()? {
                // A DOUBLE is sure of 15 digits, so `0.06 + 0.01` stands for 0.07.
                ScalarValue::Float64(Some(number)) if matches!(kind, Decimal { .. }) => {
                    let short: f64 = format!("{number:.14e}").parse().ok()?;
                    let is_noise = (short - number).abs() <= number.abs() * f64::EPSILON;
                    Typed::new(lit(if is_noise { short } else { *number }), Double)
                }
                _ => value.clone(),
            };
            self.exactly(constant, kind.clone()).ok().filter(|expr| expr.as_literal().is_some())
        };
        let is_open = !kind.is_text() && !kind.is_nested() && *kind != Float;
        is_open.then(|| values.iter().map(fitted).collect())?
    }

    /// Makes an operand of arithmetic a BIGINT, a DECIMAL or a DOUBLE.
    pub fn number(&self, value: Typed) -> Result<(Expr, ColumnType)> {
        let kind = match value.kind.as_ref().unwrap_or(&BigInt) {
            kind if is_integer(kind) => BigInt,
            kind @ Decimal { .. } => kind.clone(),
            kind if is_number(kind) || kind.is_text() => Double,
            kind => {
                let fix = match kind {
                    Boolean => "Write IF(condition, 1, 0).",
                    Binary => "CAST it to STRING first.",
                    _ if kind.is_nested() => "Pick one of its parts.",
                    _ => "Use DATEADD or DATEDIFF.",
                };
                return Err(needed("A number", kind).fix(fix));
            }
        };
        Ok((self.cast(value, kind.clone())?, kind))
    }

    pub fn condition(&self, value: Typed) -> Result<Expr> {
        match &value.kind {
            None | Some(Boolean) => self.cast(value, Boolean),
            Some(kind) => Err(needed("A condition", kind).fix("Compare the value with something.")),
        }
    }
}

/// Refuses a value for its type.
pub(super) fn needed(what: &str, kind: &ColumnType) -> Problem {
    let article = if matches!(kind, Int | Array(_)) { "an" } else { "a" };
    Problem::invalid(format!("{what} is needed here, not {article} {kind}."))
}
