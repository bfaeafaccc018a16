//! Operators, and the other constructs whose operands must agree in type.

use std::{iter, sync::Arc};

use arrow::compute::{
    and_kleene,
    kernels::cmp::{gt_eq, lt_eq},
};
use datafusion::{
    common::ScalarValue,
    logical_expr::{Case, Expr, Operator, binary_expr, lit},
};
use headrace_api::{
    Problem, Result,
    problem::OrInternal,
    table::ColumnType::{self, BigInt, Boolean},
};

use super::{Binder, Operand, Step, Typed, check_size};

impl Binder {
    pub fn binary(&self, left: Typed, op: Operator, right: Typed) -> Result<Expr> {
        use Operator::*;
        let [left, right] = match op {
            Plus | Minus | Multiply | Divide | IntegerDivide | Modulo => {
                return self.arithmetic(left, op, right);
            }
            And | Or => [self.condition(left)?, self.condition(right)?],
            StringConcat => {
                [self.cast(left, ColumnType::String)?, self.cast(right, ColumnType::String)?]
            }
            BitwiseAnd | BitwiseOr | BitwiseXor => {
                [self.exactly(left, BigInt)?, self.exactly(right, BigInt)?]
            }
            _ => self.comparable_pair(left, right)?,
        };
        Ok(binary_expr(left, op, right))
    }

    pub fn comparable_pair(&self, left: Typed, right: Typed) -> Result<[Expr; 2]> {
        self.comparable(vec![left, right])?
            .try_into()
            .map_err(|_| Problem::internal("a pair is two values"))
    }

    pub fn between(&self, value: Typed, low: Typed, high: Typed) -> Result<Expr> {
        if value.expr.is_volatile() {
            let random = Operand { is_random: true, ..(&value).into() };
            let _noted = self.note(Step::Between, [random, (&low).into(), (&high).into()]);
            // Both bounds must meet the same random value.
            let args = self.comparable(vec![value, low, high])?;
            return Ok(self.sure_kernel("between", args, Boolean, |arrays| {
                let from = gt_eq(&arrays[0], &arrays[1]).or_internal()?;
                let to = lt_eq(&arrays[0], &arrays[2]).or_internal()?;
                Ok(Arc::new(and_kleene(&from, &to).or_internal()?))
            }));
        }
        let from = self.binary(value.clone(), Operator::GtEq, low)?;
        Ok(from.and(self.binary(value, Operator::LtEq, high)?))
    }

    pub fn in_list(&self, value: Typed, list: Vec<Typed>, negated: bool) -> Result<Expr> {
        if value.kind.as_ref().is_some_and(ColumnType::is_nested) {
            let found = self.in_rows(&[value], list.into_iter().map(|it| vec![it]).collect())?;
            return Ok(if negated { !found } else { found });
        }
        let mut list = self.comparable(iter::once(value).chain(list).collect())?;
        let value = list.remove(0);
        // The engine's set of constants tells the two zeros apart, and its `=` doesn't.
        let twin = |item: &Expr| match item.as_literal()? {
            ScalarValue::Float64(Some(zero)) if *zero == 0.0 => Some(lit(-zero)),
            _ => None,
        };
        list.extend(list.iter().find_map(twin));
        Ok(value.in_list(list, negated))
    }

    /// Whether `row` equals one of `rows`.
    pub fn in_rows(&self, row: &[Typed], rows: Vec<Vec<Typed>>) -> Result<Expr> {
        row.iter().try_for_each(|value| check_size(&value.expr, rows.len() * row.len()))?;
        let equals = |other: Vec<Typed>| {
            if other.len() != row.len() {
                let (own, other) = (row.len(), other.len());
                return Err(Problem::invalid(format!(
                    "A row of {own} values is compared with one of {other}."
                )));
            }
            let pairs = iter::zip(row, other).map(|(a, b)| self.binary(a.clone(), Operator::Eq, b));
            Ok(joined(pairs.collect::<Result<_>>()?, Operator::And))
        };
        Ok(joined(rows.into_iter().map(equals).collect::<Result<_>>()?, Operator::Or))
    }

    pub fn case(&self, branches: Vec<(Expr, Typed)>, otherwise: Option<Typed>) -> Result<Expr> {
        self.case_on(None, branches, otherwise)
    }

    /// A CASE that compares `subject` with each branch's key, by `op`.
    pub fn switch(
        &self,
        subject: Typed,
        op: Operator,
        branches: Vec<(Typed, Typed)>,
        otherwise: Option<Typed>,
    ) -> Result<Expr> {
        if subject.expr.is_volatile() {
            // Every key must meet the same random value.
            let (keys, values): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
            let mut keys = self.comparable(iter::once(subject).chain(keys).collect())?.into_iter();
            return self.case_on(keys.next(), keys.zip(values).collect(), otherwise);
        }
        check_size(&subject.expr, branches.len())?;
        let branch = |(key, value)| Ok((self.binary(subject.clone(), op, key)?, value));
        self.case(branches.into_iter().map(branch).collect::<Result<_>>()?, otherwise)
    }

    fn case_on(
        &self,
        subject: Option<Expr>,
        branches: Vec<(Expr, Typed)>,
        otherwise: Option<Typed>,
    ) -> Result<Expr> {
        let (conditions, mut values): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
        values.extend(otherwise);
        let mut values = self.merge(values)?.into_iter().map(Box::new);
        let branches = conditions.into_iter().map(Box::new).zip(&mut values).collect();
        Ok(Expr::Case(Case::new(subject.map(Box::new), branches, values.next())))
    }
}

/// Joins conditions by AND or OR, in a tree that stays shallow however many they are.
fn joined(mut parts: Vec<Expr>, op: Operator) -> Expr {
    if parts.len() < 2 {
        return parts.pop().unwrap_or_else(|| lit(op == Operator::And));
    }
    let later = parts.split_off(parts.len() / 2);
    binary_expr(joined(parts, op), op, joined(later, op))
}
