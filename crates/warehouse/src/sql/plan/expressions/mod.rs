//! From an expression's syntax tree to the engine's expression, typed by MaxCompute's rules.

mod access;
mod call;
mod clauses;
mod literals;
mod operators;

use datafusion::{
    common::DFSchema,
    logical_expr::Expr,
    sql::sqlparser::ast::{self, Spanned},
};
use headrace_api::{Problem, Result, problem::Position};

pub(in crate::sql) use self::operators::escaped;
use crate::sql::{
    errors::near,
    syntax::{position, unsupported},
    typing::{Binder, Typed, check_size},
};

/// The stack that the engine needs to find the type of the deepest expression, which it does by plain
/// recursion, from wherever its other walks have got to.
const SPARE_STACK_BYTES: usize = 7 << 20;

/// Plans an expression that holds no subquery, over the columns of `schema`.
pub(in crate::sql) fn bind_expression(
    expr: ast::Expr,
    binder: Binder,
    schema: &DFSchema,
) -> Result<Typed> {
    recursive::set_stack_allocation_size(3 * SPARE_STACK_BYTES);
    recursive::set_minimum_stack_size(SPARE_STACK_BYTES);
    bind(expr, binder, schema)
}

#[recursive::recursive]
fn bind(expr: ast::Expr, binder: Binder, schema: &DFSchema) -> Result<Typed> {
    let at = start(&expr).unwrap_or(binder.at);
    let node = Node { binder: Binder { at, ..binder }, schema };
    let value = node.bind(expr).and_then(|value| check_size(&value.expr, 1).map(|()| value));
    value.map_err(near(at))
}

/// One node of the tree.
#[derive(Clone, Copy)]
struct Node<'a> {
    binder: Binder,
    schema: &'a DFSchema,
}

impl Node<'_> {
    fn operand(&self, expr: ast::Expr) -> Result<Typed> {
        bind(expr, self.binder, self.schema)
    }

    fn operands(&self, exprs: Vec<ast::Expr>) -> Result<Vec<Typed>> {
        exprs.into_iter().map(|expr| self.operand(expr)).collect()
    }

    fn condition(&self, expr: ast::Expr) -> Result<Expr> {
        self.binder.condition(self.operand(expr)?)
    }

    fn bind(&self, expr: ast::Expr) -> Result<Typed> {
        use ast::Expr::*;
        let binder = &self.binder;
        let not_if = |negated: bool, test: Expr| if negated { !test } else { test };
        let bound = match expr {
            Nested(inner) => return self.operand(*inner),
            Identifier(name) => return self.path(&[name]),
            CompoundIdentifier(names) => return self.path(&names),
            CompoundFieldAccess { root, access_chain } => return self.access(*root, access_chain),
            Value(value) => literals::value(binder, value.value)?,
            TypedString(literal) => {
                let text = self.operand(Value(literal.value))?;
                binder.exactly(text, literals::column_type(&literal.data_type)?)?
            }
            Cast { kind, expr, data_type, .. } => {
                let (value, to) = (self.operand(*expr)?, literals::column_type(&data_type)?);
                match kind {
                    ast::CastKind::TryCast => binder.lenient().written_cast(value, to)?,
                    _ => binder.written_cast(value, to)?,
                }
            }
            Function(call) => self.call(call)?,
            UnaryOp { op, expr } => self.unary(op, *expr)?,
            BinaryOp { left, op, right } => self.binary(*left, op, *right)?,
            Between { expr, negated, low, high } => {
                let value = self.operand(*expr)?;
                not_if(negated, binder.between(value, self.operand(*low)?, self.operand(*high)?)?)
            }
            InList { expr, list, negated } => match *expr {
                Tuple(row) => not_if(negated, self.in_rows(row, list)?),
                value => binder.in_list(self.operand(value)?, self.operands(list)?, negated)?,
            },
            Like { negated, any: false, expr, pattern, escape_char } => {
                self.like(*expr, *pattern, escape_char, negated)?
            }
            RLike { negated, expr, pattern, .. } => not_if(negated, self.rlike(*expr, *pattern)?),
            Case { operand, conditions, else_result, .. } => {
                self.case(operand, conditions, else_result)?
            }
            IsNull(value) => self.operand(*value)?.expr.is_null(),
            IsNotNull(value) => self.operand(*value)?.expr.is_not_null(),
            IsTrue(test) => self.condition(*test)?.is_true(),
            IsNotTrue(test) => self.condition(*test)?.is_not_true(),
            IsFalse(test) => self.condition(*test)?.is_false(),
            IsNotFalse(test) => self.condition(*test)?.is_not_false(),
            other => return Err(refusal(&other)),
        };
        Typed::of(bound, self.schema)
    }
}

fn refusal(expr: &ast::Expr) -> Problem {
    use ast::Expr::*;
    match expr {
        ILike { .. } => unsupported("ILIKE").fix("Write TOLOWER(text) LIKE 'pattern'."),
        Tuple(_) => unsupported("A row of values in this place")
            .fix("Compare it with another row by =, <> or IN."),
        Interval(_) => unsupported("An INTERVAL in this place")
            .fix("Add it to a date or a time, or subtract it from one."),
        Lambda(_) => unsupported("A lambda in this place")
            .fix("Give it to a function that takes one, such as TRANSFORM or FILTER."),
        Subquery(_) | InSubquery { .. } | Exists { .. } => {
            unsupported("A subquery in this place").fix("Use a join.")
        }
        Array(_) => unsupported("A list in square brackets").fix("Write ARRAY(1, 2)."),
        _ => unsupported("This kind of expression"),
    }
}

/// Where the first name or value stands. The parser keeps no place for an operator.
fn start(mut expr: &ast::Expr) -> Option<Position> {
    use ast::Expr::*;
    let span = loop {
        expr = match expr {
            Identifier(_) | CompoundIdentifier(_) | Value(_) | TypedString(_) => break expr.span(),
            Function(call) => break call.name.span(),
            Case { case_token, .. } => break case_token.0.span,
            Lambda(lambda) => break lambda.params.first()?.name.span,
            Interval(interval) => &interval.value,
            Tuple(row) => row.first()?,
            BinaryOp { left: first, .. }
            | CompoundFieldAccess { root: first, .. }
            | Cast { expr: first, .. }
            | UnaryOp { expr: first, .. }
            | Between { expr: first, .. }
            | InList { expr: first, .. }
            | Like { expr: first, .. }
            | ILike { expr: first, .. }
            | RLike { expr: first, .. }
            | Nested(first)
            | IsNull(first)
            | IsNotNull(first)
            | IsTrue(first)
            | IsNotTrue(first)
            | IsFalse(first)
            | IsNotFalse(first) => first,
            _ => return None,
        };
    };
    (span.start.line > 0).then(|| position(span.start))
}
