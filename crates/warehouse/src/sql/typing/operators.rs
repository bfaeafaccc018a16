//! Operators, and the other constructs whose operands must agree in type.

use std::sync::Arc;

use datafusion::{
    common::DFSchema,
    logical_expr::{
        Between, BinaryExpr, Case, Expr, Like, LogicalPlanBuilder, Operator, binary_expr,
        expr::{InList, InSubquery},
    },
};
use headrace_api::{
    Problem, Result,
    table::ColumnType::{self, BigInt},
};

use super::{Binder, Typed};
use crate::sql::errors::Planned;

impl Binder {
    /// Converts the operands of what the engine planned from the syntax alone.
    pub fn operator(&self, expr: Expr, schema: &DFSchema) -> Result<Expr> {
        let typed = |expr: Box<Expr>| Typed::of(*expr, schema);
        let text = |expr| self.cast(typed(expr)?, ColumnType::String).map(Box::new);
        Ok(match expr {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                self.binary(typed(left)?, op, typed(right)?)?
            }
            Expr::Between(Between { expr, negated, low, high }) => {
                let value = typed(expr)?;
                let from = self.binary(value.clone(), Operator::GtEq, typed(low)?)?;
                let within = from.and(self.binary(value, Operator::LtEq, typed(high)?)?);
                if negated { !within } else { within }
            }
            Expr::InList(InList { expr, list, negated }) => {
                let values = [*expr].into_iter().chain(list).map(|expr| Typed::of(expr, schema));
                let mut list = self.comparable(values.collect::<Result<_>>()?)?;
                list.remove(0).in_list(list, negated)
            }
            Expr::InSubquery(test) => self.in_subquery(test, schema)?,
            Expr::Like(like) => {
                Expr::Like(Like { expr: text(like.expr)?, pattern: text(like.pattern)?, ..like })
            }
            Expr::Case(Case { expr, when_then_expr, else_expr }) => {
                let subject = expr.map(typed).transpose()?;
                let branch = |(when, then)| {
                    let condition = match &subject {
                        Some(subject) => {
                            self.binary(subject.clone(), Operator::Eq, typed(when)?)?
                        }
                        None => self.condition(typed(when)?)?,
                    };
                    Ok((condition, typed(then)?))
                };
                let branches = when_then_expr.into_iter().map(branch).collect::<Result<_>>()?;
                self.case(branches, else_expr.map(typed).transpose()?)?
            }
            other => other,
        })
    }

    pub fn binary(&self, left: Typed, op: Operator, right: Typed) -> Result<Expr> {
        use Operator::*;
        Ok(match op {
            Plus | Minus | Multiply | Divide | IntegerDivide | Modulo => {
                self.arithmetic(left, op, right)?
            }
            StringConcat => binary_expr(
                self.cast(left, ColumnType::String)?,
                op,
                self.cast(right, ColumnType::String)?,
            ),
            BitwiseAnd | BitwiseOr | BitwiseXor => {
                binary_expr(self.exactly(left, BigInt)?, op, self.exactly(right, BigInt)?)
            }
            _ => {
                let [left, right] = self.comparable_pair(left, right)?;
                binary_expr(left, op, right)
            }
        })
    }

    pub fn case(&self, branches: Vec<(Expr, Typed)>, otherwise: Option<Typed>) -> Result<Expr> {
        let (conditions, mut values): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
        values.extend(otherwise);
        let mut values = self.merge(values)?.into_iter().map(Box::new);
        let branches = conditions.into_iter().map(Box::new).zip(&mut values).collect();
        Ok(Expr::Case(Case::new(None, branches, values.next())))
    }

    fn comparable_pair(&self, left: Typed, right: Typed) -> Result<[Expr; 2]> {
        self.comparable(vec![left, right])?
            .try_into()
            .map_err(|_| Problem::internal("a pair is two values"))
    }

    fn in_subquery(&self, test: InSubquery, schema: &DFSchema) -> Result<Expr> {
        let InSubquery { expr, mut subquery, negated } = test;
        let inner = subquery.subquery.schema();
        let column = Expr::from(inner.qualified_field(0));
        let candidate = Typed::of(column.clone(), inner)?;
        let [value, candidate] = self.comparable_pair(Typed::of(*expr, schema)?, candidate)?;
        if candidate != column {
            let converted = LogicalPlanBuilder::from(subquery.subquery).project([candidate]);
            subquery.subquery = Arc::new(converted.and_then(LogicalPlanBuilder::build).planned()?);
        }
        Ok(Expr::InSubquery(InSubquery::new(Box::new(value), subquery, negated)))
    }
}
